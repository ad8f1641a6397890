from strategic_usage.cli.output import finish

__all__ = ["finish"]
