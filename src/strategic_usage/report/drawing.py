"""Charts as files.

The renderer runs in a process of its own, because it aborts when it cannot reserve the address space that it
wants, as under `ulimit -v`.
"""

import json
import subprocess
import sys
from collections.abc import Sequence

import vl_convert

from strategic_usage.core.errors import DrawingError
from strategic_usage.report.charts import Chart

_RENDERER = """
import json, sys, vl_convert
json.dump([vl_convert.vegalite_to_svg(spec) for spec in json.load(sys.stdin)], sys.stdout)
"""
_PNG_SCALE = 2


def to_svg(charts: Sequence[Chart]) -> list[str]:
    specs = json.dumps([chart.to_dict(validate=False) for chart in charts])
    # -P: a json.py in the working folder is not the library.
    command = [sys.executable, "-P", "-c", _RENDERER]
    ended = subprocess.run(command, input=specs, capture_output=True, text=True, errors="replace")
    if ended.returncode == 0:
        return json.loads(ended.stdout)
    if "out of memory" in ended.stderr:
        raise DrawingError("the renderer could not reserve memory, as happens under any `ulimit -v`")
    last_words = ended.stderr.strip().rpartition("\n")[2]
    raise DrawingError(f"the renderer ended with status {ended.returncode}: {last_words}")


def in_every_format(svg: str) -> dict[str, bytes]:
    """By suffix."""
    return {
        "svg": svg.encode(),
        "png": vl_convert.svg_to_png(svg, _PNG_SCALE),
        "pdf": vl_convert.svg_to_pdf(svg),
    }
