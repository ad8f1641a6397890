"""Clocks and printing for the benchmarks."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMAND = [str(Path(sys.executable).with_name("strategic-usage"))]


def seconds(work, repeats=3, warm=True):
    """The median, after one call that pays for imports and compilation."""
    if warm:
        work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def command_seconds(arguments, repeats=3, warm=True, env=None):
    """Each call runs in a new, empty folder."""

    def call():
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(list(map(str, arguments)), check=True, capture_output=True, cwd=folder, env=env)

    return seconds(call, repeats, warm)


def alone(code):
    """Run code in a new process, and return the numbers that it prints, then its peak memory in bytes."""
    peak = "print(1024 * int(next(l for l in open('/proc/self/status') if 'VmHWM' in l).split()[1]))"
    done = subprocess.run(
        [sys.executable, "-c", f"{code}\n{peak}"],
        check=True,
        stdout=subprocess.PIPE,
        cwd=Path(__file__).parent,
    )
    return [float(word) for word in done.stdout.split()]


def show(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells):
    print()
    show(*cells)
    show(*["---"] * len(cells))


def clock(time):
    return f"{time:.3g} s" if time >= 1 else f"{time * 1000:.3g} ms"


def target(value, bound, unit, *, least=False):
    met = value >= bound if least else value <= bound
    return f"{'≥' if least else '≤'} {bound:g}{unit}{'' if met else ': missed'}"
