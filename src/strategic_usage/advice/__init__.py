"""Advice on how long to keep records: replays of a lender's table, and a reading of them."""
