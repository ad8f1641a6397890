"""The population, and the protocols that the parts of a market meet."""
