"""How users choose and arrive, and what services remember."""
