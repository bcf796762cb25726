"""From a timeline to a model and its held-out predictions."""
