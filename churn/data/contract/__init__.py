"""What a month's extract must have in common with those before it."""
