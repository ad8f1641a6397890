"""Advice on how to retrain: a `book`, `replays` of it, the `evidence`, an `inquiry` and its `memo`."""
