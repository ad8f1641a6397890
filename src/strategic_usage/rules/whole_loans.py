"""The user rule for decisions: an applicant takes one whole loan, from the first service that approves."""

import math
from dataclasses import dataclass

import numpy as np

from strategic_usage.core.answers import Choice
from strategic_usage.core.arrays import Floats, Mask
from strategic_usage.core.context import Context, Valuation
from strategic_usage.core.errors import check_number
from strategic_usage.core.parts import Users
from strategic_usage.solvers.jit import jit

MOST_COPIES = 1000


@dataclass(frozen=True)
class WholeLoans(Users):
    """Each applicant tries the services in some order, and borrows from the first that approves.

    Usage counts loans. First choices are dealt out in proportion to the services' sizes, as evenly as
    `copies` allows, and the rest of each order is random. The orders depend on the seed alone.

    Args:
        copies: How many like applicants a row stands for; a fraction is a chance. With 1, the table
            is the whole market. With 1 / our share of the market, it is our own book.
    """

    copies: float = 1

    def __post_init__(self) -> None:
        check_number("The number of copies", self.copies, 0, MOST_COPIES, above=True)

    @property
    def valuation(self) -> Valuation:
        return Valuation(2.0, "binary", by_size=True)

    @property
    def audits_are_loans(self) -> bool:
        return True

    def choose(self, scores: Floats, last: Choice | None, context: Context) -> Choice:
        approved = np.ascontiguousarray(context.setup.approves(scores).T)
        services, users = approved.shape
        if services == 1 and self.copies % 1 == 0:  # There is nothing to draw.
            return Choice(np.where(approved.T, float(self.copies), 0.0), approved.T)
        # Along a line, each service has a stretch for its size, and a row's copies stand 1 apart.
        sizes = np.cumsum(context.setup.sizes)
        ends, rng = sizes / sizes[-1] * self.copies, context.rng("first choices")
        places, usage = (rng.permutation(users) + rng.random()) / users, np.zeros((services, users))
        for copy in range(math.ceil(self.copies)):
            _lend(approved, ends, places + copy, rng.random((users, services)), usage)
        return Choice(usage.T, approved.T)

    def welfare(self, scores: Floats, usage: Floats, context: Context) -> Floats:
        """A loan is worth what approval is to a `BestResponse` user with binary utility."""
        return usage.sum(axis=1) / (2 * self.copies)


@jit
def _lend(approved: Mask, ends: Floats, places: Floats, turns: Floats, usage: Floats) -> None:
    """One copy of each row tries the service at its place first, and then the others by lowest turn."""
    services, users = approved.shape
    for i in range(users):
        if places[i] >= ends[services - 1]:  # With a fraction of a copy, only some rows have the last.
            continue
        first = 0
        while places[i] >= ends[first]:
            first += 1
        lender, earliest = -1, np.inf
        for j in range(services):
            turn = -1.0 if j == first else turns[i, j]
            if approved[j, i] and turn < earliest:
                lender, earliest = j, turn
        if lender >= 0:
            usage[lender, i] += 1
