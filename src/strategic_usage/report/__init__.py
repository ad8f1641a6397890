"""Frames in, charts and pages out."""
