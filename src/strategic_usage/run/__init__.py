"""Playing a market to its end, and the record of what happened."""
