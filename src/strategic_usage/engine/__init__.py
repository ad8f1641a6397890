"""Services, markets, the round and how a run ends."""
