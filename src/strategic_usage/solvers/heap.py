"""The former home of `keep_freed_memory`."""

from strategic_usage.solvers.gathering import keep_freed_memory

__all__ = ["keep_freed_memory"]
