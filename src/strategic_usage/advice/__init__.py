"""Advice on how to retrain: a lender's `book`, `replays` of it, the `evidence`, an `inquiry` and its `memo`."""
