"""`strategic-usage report`."""

from pathlib import Path
from typing import Annotated

import typer

import strategic_usage as su
from strategic_usage.cli.terminal import notice


def report(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Write report.html again from stored results."""
    notice(f"Wrote {su.write_report(folder)}")
