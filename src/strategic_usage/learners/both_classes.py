"""What every learner that weighs good users against bad ones needs before it can train."""

from strategic_usage.core.answers import Fit
from strategic_usage.core.arrays import Floats, Indices
from strategic_usage.core.errors import InputError
from strategic_usage.solvers.jit import jit


@jit
def has_both_classes(y: Floats, rows: Indices) -> bool:
    for row in rows:  # noqa: SIM110 (Numba does not compile generators in `any`)
        if y[row] != y[rows[0]]:
            return True
    return False


def kept(last: Fit | None) -> Fit:
    """The answer of a learner that cannot train: the fit that it has."""
    if last is None:
        raise InputError("This learner needs both good and bad users to start from.")
    return last
