"""Advice: a sweep with a fixed design, and a reading of its result."""
