"""Sweeps, the workers that play them, and stored results."""
