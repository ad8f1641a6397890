"""Strategic usage."""
