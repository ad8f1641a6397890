"""How services fit their models."""
