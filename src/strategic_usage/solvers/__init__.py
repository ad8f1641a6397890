"""Numerical routines: arrays in, arrays out, and nothing about markets."""
