"""Score eight cuts at a time, where the rows or the cuts are few."""
