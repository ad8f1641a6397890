from strategic_usage.cli.output import notice, print_json, progress, say, show

__all__ = ["notice", "print_json", "progress", "say", "show"]
