"""What a workspace holds, and where. No other package knows its paths."""
