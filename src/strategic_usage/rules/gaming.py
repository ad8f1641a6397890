"""Users who change their features: gaming and mimicry.

A user maximises V(top utility) − (κ/2)·‖move‖², where V(u) = (1 − 1/q)·u^(q/(q−1)). The cheapest way to a
score z at one linear service is along its movable weights w, and costs (c/2)·(z − s)² with c = κ/‖w‖². So
the best move is the best of each service's best z.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from strategic_usage.core.arrays import Floats, Indices, Mask
from strategic_usage.core.errors import InputError, check_choice, check_count, check_number
from strategic_usage.core.parts import Context, Dynamics, Model, Setup
from strategic_usage.core.roster import Offers, Past, Roster
from strategic_usage.rules.users import full_score, utility_of
from strategic_usage.solvers.jit import jit, jit_inner

_NEWTON_STEPS, _NEWTON_ERROR = 100, 1e-14
_LINEAR = "linear models, as the built-in logistic learner and the linear hard margin give"


@dataclass(frozen=True)
class Gaming(Dynamics):
    """Each user presents the features that serve them best, given what changing them costs.

    It needs linear models and plain numbers as features; `Mimicry` works with anything. Every round's move
    starts from the user's true features.

    Args:
        cost: κ. Moving a distance d costs κ·d²/2.
        columns: What can be changed: names of the table's columns, or features' indices. All by default.
        who: Who changes them: "bad" users, "good" ones or "all".
    """

    cost: float = 1.0
    columns: Sequence[str | int] | None = None
    who: Literal["bad", "good", "all"] = "bad"

    def __post_init__(self) -> None:
        if self.cost != math.inf:
            check_number("The cost of gaming", self.cost, 0, above=True)
        check_choice("kind of user", self.who, ("bad", "good", "all"))

    @property
    def settled(self) -> bool:
        return True  # The same models get the same moves.

    def check(self, setup: Setup) -> None:
        if any(learner.linear is False for learner in setup.learners):
            raise _refusal(_LINEAR)
        if not setup.population.origin.linear:
            raise _refusal('plain numbers, so read the table with prepare="standard"')
        if setup.valuation is None or setup.valuation.utility == "linear":
            raise _refusal("users with one utility, capped or binary")
        if any(rate is not None for rate in setup.approval_rates):
            raise _refusal("cut-offs that users can know, which an approval rate is not")
        setup.population.features_of(self.columns)

    def move(self, roster: Roster, last: Past | None, context: Context) -> Roster:
        if self.cost == math.inf:
            return roster
        movable = context.population.features_of(self.columns)
        directions = np.zeros((len(context.fits), roster.x.shape[1]))
        directions[:, movable] = [_weights(fit.model)[movable] for fit in context.fits]
        offers = context.offers(roster)
        users = np.flatnonzero(roster.y * {"bad": -1, "good": 1, "all": 0}[self.who] >= 0)
        barred = np.zeros(offers.own.T.shape, bool)
        # A gate, such as a register, may decline the new features too. That user then aims elsewhere.
        while True:
            x, movers, service, effort = self._moves(roster.x, users, directions, offers, barred, context)
            if not len(movers):
                return roster
            if offers.final is offers.own:
                break
            stopped = ~context.setup.approves(context.offers(replace(roster, x=x)).final[movers, service])
            if not stopped.any():
                break
            barred[service[stopped], movers[stopped]] = True
        disguised = np.zeros(len(roster), bool)
        disguised[movers] = ~context.setup.approves(offers.final.max(axis=1)[movers])
        return _with_changes(roster, x, disguised, effort)

    def _moves(
        self, x: Floats, users: Indices, directions: Floats, offers: Offers, barred: Mask, context: Context
    ) -> tuple[Floats, Indices, Indices, Floats]:
        """What everyone presents, who has moved, where each of those aims, and what it costs each user."""
        assert context.setup.valuation is not None
        q, utility, *_ = context.setup.valuation
        squares, tolerance = (directions**2).sum(axis=1), context.tolerance
        service, rise, effort = _best_moves(
            users,
            offers.own.T,
            offers.final.T,
            barred,
            squares / self.cost,
            1 / (q - 1),
            tolerance,
            full_score(utility, tolerance),
        )
        movers = rise.nonzero()[0]
        presented, chosen = x.copy(), service[movers]
        _shift(presented, movers, rise[movers] / squares[chosen], directions, chosen)
        return presented, movers, chosen, effort


def _with_changes(roster: Roster, x: Floats, disguised: Mask, effort: Floats | None = None) -> Roster:
    """The roster with these features. Disguises and costs add to those that earlier parts have left."""
    if roster.disguised is not None:
        disguised = disguised | roster.disguised
    if roster.effort is not None:
        effort = roster.effort if effort is None else effort + roster.effort
    return replace(roster, x=x, disguised=disguised, effort=effort)


def _weights(model: Model) -> Floats:
    """Other models have `weights` too, as an ensemble does, so the ones that count come with a `bias`."""
    if not (hasattr(model, "weights") and hasattr(model, "bias")) or getattr(model, "feature_map", None):
        raise _refusal(_LINEAR)
    return model.weights


def _refusal(need: str) -> InputError:
    return InputError(f"Gaming needs {need}. Mimicry works with any model and any table.")


@jit
def _shift(x: Floats, movers: Indices, lengths: Floats, directions: Floats, chosen: Indices) -> None:
    for i in range(len(movers)):
        for k in range(x.shape[1]):
            x[movers[i], k] += lengths[i] * directions[chosen[i], k]


@jit
def _best_moves(
    users: Indices,
    own: Floats,
    final: Floats,
    barred: Mask,
    ease: Floats,
    power: float,
    tolerance: float,
    full: float,
) -> tuple[Indices, Floats, Floats]:
    """For each user: the service to aim at, the rise in its score, and the cost. Scores are services × users.

    Nobody aims where they are `barred`. `ease` is 1/c for each service, and `power` is 1/(q − 1).
    """
    services, everyone = own.shape
    service, rise, effort = np.zeros(everyone, np.int64), np.zeros(everyone), np.zeros(everyone)
    for i in users:
        top = 0.0
        for j in range(services):
            top = max(top, utility_of(final[j, i], tolerance, full))
        best = _value(top, power)
        for j in range(services):
            score = own[j, i]
            out_of_reach = min(score, 0.0) ** 2 >= 2 * ease[j] * (_value(1.0, power) - best)
            if out_of_reach or barred[j, i]:  # Even full utility would not pay for the way to a score of 0.
                continue
            ends = (1.0, _turning_point(score, 1 / ease[j], power)) if full else (2 * tolerance, score)
            for end in ends:
                cost = (end - score) ** 2 / (2 * ease[j])
                value = _value(utility_of(end, tolerance, full), power) - cost
                if end > score and value > best:
                    best, service[i], rise[i], effort[i] = value, j, end - score, cost
    return service, rise, effort


@jit_inner
def _value(utility: float, power: float) -> float:
    return utility * _raised(utility, power) / (power + 1)


@jit_inner
def _turning_point(score: float, c: float, power: float) -> float:
    """The z below 1 at which the marginal gain, z^power − c·(z − score), falls through 0; else `score`.

    That gain is concave or convex, so it falls on one side of its extreme, and Newton's method is monotone.
    """
    low, high = max(score, 0.0), 1.0
    if power < 1:
        low = max(low, (c / power) ** (1 / (power - 1)))
    elif score <= 0:
        return score
    elif power > 1:
        high = min(high, (c / power) ** (1 / (power - 1)))
    if low >= high or _raised(low, power) <= c * (low - score) or _raised(high, power) >= c * (high - score):
        return score
    z = high if power < 1 else low
    for _ in range(_NEWTON_STEPS):
        step = (_raised(z, power) - c * (z - score)) / (c - power * _raised(z, power) / z)
        z += step
        if abs(step) < _NEWTON_ERROR:
            break
    return z


@jit_inner
def _raised(base: float, power: float) -> float:
    """Powers are slow, and the usual q makes this one 1."""
    return base if power == 1 or base == 0 or base == 1 else base**power


@dataclass(frozen=True)
class Mimicry(Dynamics):
    """A bad user whom everyone declines copies active good users, and presents the first copy that passes.

    It works with any model and any table.

    Args:
        columns: What can be copied: names of the table's columns, or features' indices. All by default.
        tries: How many good users they may copy in a round.
    """

    columns: Sequence[str | int] | None = None
    tries: int = 3

    def __post_init__(self) -> None:
        check_count("The number of tries", self.tries, 0)

    @property
    def settled(self) -> bool:
        return not self.tries

    def check(self, setup: Setup) -> None:
        setup.population.features_of(self.columns)

    def move(self, roster: Roster, last: Past | None, context: Context) -> Roster:
        # A copy of a newcomer would put their features on file, where nobody may learn from them.
        good = np.flatnonzero((roster.y > 0) & roster.active)
        if not (self.tries and len(good)):
            return roster

        def declined(x: Floats) -> Any:
            return ~context.setup.approves(context.offers(replace(roster, x=x)).final).any(axis=1)

        movable, x = context.population.features_of(self.columns), roster.x.copy()
        weights = roster.pick(context.population.weights)
        odds = None if weights is None else weights[good] / weights[good].sum()
        refused = trying = (roster.y < 0) & declined(roster.x)
        for _ in range(self.tries):
            copied = context.rng("mimicry").choice(good, len(roster), p=odds)
            x[np.ix_(trying, movable)] = roster.x[np.ix_(copied[trying], movable)]
            if not (trying := trying & declined(x)).any():
                break
        # Later copies can raise a cut-off past earlier ones, as under an approval rate. Those users give up.
        while True:
            disguised = refused & ~trying
            x[trying] = roster.x[trying]
            if not context.setup.gates or not (overtaken := disguised & declined(x)).any():
                break
            trying = trying | overtaken
        return _with_changes(roster, x, disguised) if disguised.any() else roster
