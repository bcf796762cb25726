"""How good a model is, from rows that it never saw."""
