"""Hunting for small markets that behave in a given way."""
