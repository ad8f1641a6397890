"""Putting a second core to work in the first demo after installing.

Numba compiles one function at a time in a process. So while the demo compiles the hard-margin solver, another
process compiles the rest of its loops, and the demo then finds those in the cache. No result depends on it.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from subprocess import DEVNULL, Popen

import numpy as np

import strategic_usage as su
from strategic_usage.solvers import active_set
from strategic_usage.solvers.compiling import on_compiling
from strategic_usage.solvers.hard_margin import NO_OFFSET


@contextmanager
def compiling_on_two_cores(announce: Callable[[], None]) -> Iterator[None]:
    """If anything in this block needs compiling, call `announce` and start the other process."""

    def start() -> None:
        announce()
        command = [sys.executable, "-P", "-m", __name__]
        ending.callback(ending.enter_context(Popen(command, stdin=DEVNULL, stderr=DEVNULL)).kill)

    with ExitStack() as ending, on_compiling(start):
        yield


def use_all_but_the_solver() -> None:
    """In the order in which the demo needs them."""
    people, kernel = su.separable(20), su.RBF(1)
    su.KernelModel(kernel, people.x, people.y, 0.0).decision_function(people.x)
    rows = active_set.gather(people.x, people.y, NO_OFFSET, np.zeros(2), np.arange(2))
    geometry = active_set.Geometry(kernel.formula, 1.0, True, 1.0)
    active_set.admit_all(geometry, active_set.empty_set(2, 2), 0, rows)
    never = su.Schedule(first=9)
    service = su.Service(su.HardMargin(), start=su.LinearModel([1, 1]), schedule=never)
    for gaming in None, su.Gaming(0.1):
        su.simulate(su.Market(people, [service], gaming=gaming), 3)


if __name__ == "__main__":
    use_all_but_the_solver()
