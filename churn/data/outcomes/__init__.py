"""Who has left, and when that became known."""
