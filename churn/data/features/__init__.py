"""From typed columns and their history to what the model reads."""
