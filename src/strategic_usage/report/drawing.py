"""Charts as files.

The renderer runs in a process of its own, because it aborts when it cannot reserve the address space that it
wants, as under `ulimit -v`.
"""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from subprocess import PIPE, Popen
from typing import TYPE_CHECKING

import vl_convert

from strategic_usage.core.errors import DrawingError

if TYPE_CHECKING:
    from strategic_usage.report.charts import Chart

ToSvg = Callable[[Sequence["Chart"]], list[str]]

# The empty chart loads the renderer's libraries while it waits for the real ones.
_RENDERER = """
import json, sys, vl_convert
vl_convert.vegalite_to_svg({"mark": "text", "data": {"values": [{}]}})
json.dump([vl_convert.vegalite_to_svg(spec) for spec in json.load(sys.stdin)], sys.stdout)
"""
_PNG_SCALE = 2


@contextmanager
def renderer() -> Iterator[ToSvg]:
    """A function, to call once, that draws charts as SVG. It gets ready while the caller does other work."""
    command = [
        sys.executable,
        "-P",
        "-c",
        _RENDERER,
    ]  # -P: a json.py in the working folder is not the library.
    with Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, text=True, errors="replace") as process:
        try:
            yield partial(_to_svg, process)
        finally:
            process.kill()


def _to_svg(process: Popen[str], charts: Sequence["Chart"]) -> list[str]:
    drawn, complaints = process.communicate(json.dumps([chart.to_dict(validate=False) for chart in charts]))
    if process.returncode == 0:
        return json.loads(drawn)
    if "out of memory" in complaints:
        raise DrawingError("the renderer could not reserve its address space, as happens under `ulimit -v`")
    last_words = complaints.strip().rpartition("\n")[2]
    raise DrawingError(f"the renderer ended with status {process.returncode}: {last_words}")


def in_every_format(svg: str) -> dict[str, bytes]:
    """By suffix."""
    return {
        "svg": svg.encode(),
        "png": vl_convert.svg_to_png(svg, _PNG_SCALE),
        "pdf": vl_convert.svg_to_pdf(svg),
    }
