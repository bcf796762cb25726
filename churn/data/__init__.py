"""From files to typed rows, outcomes and features."""
