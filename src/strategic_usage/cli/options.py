"""The options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

File = Annotated[Path, typer.Argument(metavar="FILE", help="A table: CSV or other text, Excel or Parquet.")]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Store the results and report.html in this folder.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]
Seed = Annotated[int, typer.Option(metavar="S", help="Decides every random draw.")]
Jobs = Annotated[int | None, typer.Option(metavar="N", help="How many cores to use; all by default.")]
Dask = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")]
