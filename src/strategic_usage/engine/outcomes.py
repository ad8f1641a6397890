"""How a run ends, and whether that is proved."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from functools import reduce
from itertools import islice
from operator import or_
from typing import Any, ClassVar
from uuid import uuid4
from zlib import crc32

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from strategic_usage.core.arrays import Floats, frozen
from strategic_usage.core.english import counted
from strategic_usage.engine.round import play, step
from strategic_usage.engine.state import State, held_rows
from strategic_usage.learners.models import KernelModel, LinearModel

_PROBES = 16
_MOST_KEPT = 8
_MOST_KEPT_CELLS = 10_000_000

Snapshot = list[NDArray[Any] | None]


@dataclass(frozen=True, repr=False)
class Outcome:
    """How a run ends. Outcomes that differ only in `proved` or `collapsed` are equal.

    Attributes:
        kind: "zero_loss", "fixed_point", "cycle" or "unsettled".
        proved: Whether the pattern holds for ever, and not just to the last round played.
        collapsed: Whether the market ends up serving no good user, which can count as zero loss.
    """

    kind: ClassVar[str]
    proved: bool = field(default=True, compare=False, kw_only=True)
    collapsed: bool = field(default=False, compare=False, kw_only=True)

    def __repr__(self) -> str:
        names = [known.name for known in sorted(fields(self), key=lambda known: bool(known.kw_only))]
        shown = [f"{n}={getattr(self, n)}" for n in names if getattr(self, n) != getattr(type(self), n, None)]
        return f"{type(self).__name__}({', '.join(shown)})"

    def to_dict(self) -> dict[str, Any]:
        """As in JSON, where `collapsed` stands only if it is true."""
        return {"kind": self.kind} | {k: v for k, v in asdict(self).items() if v or k != "collapsed"}

    def _sentence(self, claim: str) -> str:
        return (
            f"{claim}." if self.proved else f"{claim} to the last round played; that it lasts is not proved."
        )


@dataclass(frozen=True, repr=False)
class ZeroLoss(Outcome):
    """Zero-loss from `round` on."""

    kind: ClassVar[str] = "zero_loss"
    round: int

    def __str__(self) -> str:
        if self.collapsed:
            return self._sentence(f"The market has collapsed: it serves nobody from round {self.round} on")
        return self._sentence(
            f"The market has zero loss, and approves no bad user, from round {self.round} on"
        )


@dataclass(frozen=True, repr=False)
class FixedPoint(Outcome):
    """The state stopped changing in `round`, and is not zero-loss."""

    kind: ClassVar[str] = "fixed_point"
    round: int

    def __str__(self) -> str:
        return self._sentence(f"The market is at a fixed point, with some loss, from round {self.round} on")


@dataclass(frozen=True, repr=False)
class Cycle(Outcome):
    """The state repeats from `round`; scores and usage have the least period `period`."""

    kind: ClassVar[str] = "cycle"
    round: int
    period: int

    def __str__(self) -> str:
        return self._sentence(f"The market is in a cycle of {self.period} rounds from round {self.round} on")


@dataclass(frozen=True, repr=False)
class Unsettled(Outcome):
    """No pattern within `rounds` rounds."""

    kind: ClassVar[str] = "unsettled"
    rounds: int
    proved: bool = field(default=False, compare=False, kw_only=True)

    def __str__(self) -> str:
        return f"The market is still unsettled after {counted(self.rounds, 'round{s}')}."


class Referee:
    """Decides how a run ends, from every round in turn. `proved` is set once the rest is certain."""

    def __init__(self) -> None:
        self.proved: Outcome | None = None
        self.period = 0  # Of the whole state, if a repeat gave the proof.
        self._zero_loss_since: int | None = None
        self._repeats: Repeats | None = None

    def see(self, state: State) -> None:
        market = state.market
        if self.proved or market.periods is not None:  # A history has no pattern that lasts.
            return
        if not state.zero_loss:
            self._zero_loss_since = None
        elif self._zero_loss_since is None:
            self._zero_loss_since = state.round
        if self._zero_loss_since is not None and _stays_zero_loss(state):
            self.proved, self._repeats = ZeroLoss(self._zero_loss_since), None
        elif state.random:
            self._repeats = None
        else:
            repeats = self._repeats = self._repeats or Repeats(state)
            repeats.see(state)
            if repeats.period and repeats.is_proof:
                if self._zero_loss_since is not None and self._zero_loss_since <= repeats.start:
                    self.proved = ZeroLoss(self._zero_loss_since)
                else:
                    self.proved = _pattern(state, repeats, proved=True)
                self.period, self._repeats = repeats.period, None

    def verdict(self, last: State) -> Outcome:
        """The proved outcome, or else the pattern that lasted to the end."""
        if self.proved:
            return self.proved
        rounds, repeats = last.round + 1, self._repeats
        repeating = repeats and repeats.period and rounds - repeats.start >= 2 * repeats.period
        # A zero-loss stretch shorter than a period is only part of a cycle.
        shortest = max(2, repeats.period if repeats and repeating else 0)
        if self._zero_loss_since is not None and rounds - self._zero_loss_since >= shortest:
            return ZeroLoss(self._zero_loss_since, proved=False)
        return _pattern(last, repeats, proved=False) if repeats and repeating else Unsettled(rounds)


def _stays_zero_loss(state: State) -> bool:
    """Whether every model would be kept for everyone remembered, on the way, or yet to be seen."""
    market, possible = state.market, state.choice.possible
    may_change = state.gate_carries or not all(part.settled for part in market.movers)
    if possible is None or may_change:
        return False
    counted, chance = state.roster.pick(state.returning), state.chance()
    reachable = (possible.T > 0) & counted  # Services × users.
    for j, (service, own) in enumerate(zip(market.services, state.services, strict=True)):
        if service.infer or own.labels:  # Its own guesses can move a model for ever.
            return False
        users = counted if service.sees_everyone else reduce(or_, (reachable[k] for k in market.peers[j]))
        if service.audit:
            users = users | (counted & ~state.approved[:, j])
        rows = own.held.seen.copy()
        rows[users.nonzero()[0] if state.rows is None else state.rows[users]] = True
        for seen in own.pending:
            rows[seen.records] = True
        if service.keep_start and own.start:
            rows[own.start[0]] = True
        if not service.learner.keeps(own.fit, frozen(rows), state.context(j, chance)):
            return False
    return True


def _pattern(state: State, repeats: "Repeats", *, proved: bool) -> Outcome:
    """The cycle or fixed point of a repeat. Scores and usage may repeat sooner than the whole state does."""
    tolerance, period = state.market.tolerance, repeats.period
    for divisor in (k for k in range(1, period) if period % k == 0):
        if not repeats.may_repeat_every(divisor, tolerance**0.5):
            continue
        scores, usage = _swings(divisor, state, period)
        slight = not proved and divisor == 1 and tolerance < scores < tolerance**0.5
        if slight or max(scores, usage) <= tolerance:
            period = divisor
            break
    return (
        FixedPoint(repeats.start, proved=proved)
        if period == 1
        else Cycle(repeats.start, period, proved=proved)
    )


def _swings(rounds: int, state: State, period: int) -> Floats:
    """Play one period on: how far do scores, and usage, differ between rounds this far apart?"""
    ranges: dict[int, tuple[Floats, Floats]] = {}
    for t in range(period):
        state = step(state.market, state) if t else state
        values = np.array([state.scores.T, state.usage.T])
        low, high = ranges.get(t % rounds, (values, values))
        ranges[t % rounds] = np.minimum(low, values), np.maximum(high, values)
    return np.max([(high - low).max(axis=(1, 2)) for low, high in ranges.values()], axis=0)


class Repeats:
    """Finds that a state has come before, without keeping every state.

    Each round leaves a small fingerprint. A match is confirmed in full, against one of the last few rounds
    or, for a longer period, against a second play of the same market. The state of every round since `start`
    + `period` is that of `period` rounds before.
    """

    def __init__(self, first: State) -> None:
        self.start = self.period = 0
        market = self._market = first.market
        self._seed = first.seed
        # A decaying weight can wake a model dozens of rounds later, so weights prove nothing.
        weighted = any(learner.weighted for learner in market.learners)
        self.is_proof = not weighted and all(part.settled for part in market.movers)
        memories = [service.memory for service in market.services]
        parts = *market.learners, *memories, market.choice, *market.movers, *market.setup.shared_gates
        self._plug_ins = [part for part in parts if _is_plug_in(part)]
        self._recent: deque[Snapshot] = deque(
            maxlen=min(1 + _MOST_KEPT_CELLS // max(first.offers.final.size, 1), _MOST_KEPT)
        )
        self._rounds: defaultdict[tuple[int, float], list[tuple[int, Floats]]] = defaultdict(list)
        self._replay: Iterator[State] = iter(())
        self._replayed = np.inf

    def see(self, state: State) -> None:
        snapshot, now, tolerance = self._snapshot(state), state.round, self._market.tolerance
        exact, probes = _fingerprint(snapshot)
        # Rounds are filed by a mean of their probes. If those match, the means are in neighbouring bins.
        place = float(np.cos(np.arange(len(probes))) @ probes) / len(probes) // tolerance

        def recurs(round: int) -> bool:
            return _same(snapshot, self._recall(round, now), tolerance)

        # A pattern that goes on needs no search, which would find every round since it began.
        if not (self.period and recurs(now - self.period)):
            near = (filed for k in (-1, 0, 1) for filed in self._rounds.get((exact, place + k), ()))
            alike = sorted(
                (round for round, theirs in near if _equal(probes, theirs, tolerance)), reverse=True
            )
            earlier = next(filter(recurs, alike), now)
            self.start, self.period = earlier, now - earlier
        self._rounds[exact, place].append((now, probes))
        self._recent.append(snapshot)

    def may_repeat_every(self, rounds: int, tolerance: float) -> bool:
        """False if the scores kept from the last rounds already rule out this period."""
        recent = self._recent
        return rounds >= len(recent) or _equal(recent[-1][0], recent[-1 - rounds][0], tolerance)

    def _recall(self, round: int, now: int) -> Snapshot:
        if now - round <= len(self._recent):
            return self._recent[round - now]
        if round <= self._replayed:
            self._replay, self._replayed = play(self._market, self._seed), -1
        state = next(islice(self._replay, int(round - self._replayed - 1), None))
        self._replayed = round
        return self._snapshot(state)

    def _snapshot(self, state: State) -> Snapshot:
        """All that the future depends on, as a flat list. The first entry is the scores."""
        market, roster = self._market, state.roster
        parts: list[Any] = [state.offers.final, state.choice.usage, state.choice.carry]
        parts.append(np.array([service.schedule.phase(state.round) for service in market.services]))
        if state.gate_carries:
            parts += [state.offers.raw, state.gate_carries]
        if market.movers:
            parts += [state.mover_carries, state.rows, roster.person, roster.identity, roster.active]
        if self.is_proof and state.rows is not None:  # Rows are used again, so a number is not enough.
            parts.append(state.archive.x[held_rows(market, state.archive, state.services, state.rows)])
        if self.is_proof:  # A plug-in may keep a count in itself or in `warm`, though it promised not to.
            parts += [_as_bytes(vars(part)) for part in self._plug_ins] + [fit.warm for fit in state.fits]
        for service, own in zip(market.services, state.services, strict=True):
            parts += [service.memory.still_used(own.held, own.fit), own.fit.carry, own.fit.per_record]
            parts.append(own.labels and own.labels.y)
            for seen in own.pending:
                parts += [seen.records, seen.usage[seen.usage > 0] if service.learner.weighted else None]
            # Our models are told apart by their scores. Others may hold more, such as a count of fits.
            if self.is_proof and type(own.fit.model) not in (LinearModel, KernelModel):
                parts.append(own.fit.model)
            elif self.is_proof and state.rows is not None:
                parts.append(own.fit.model.decision_function(state.everyone.x))
        return _flatten(parts, [])


def _is_plug_in(part: object) -> bool:
    return not type(part).__module__.startswith("strategic_usage.") and hasattr(part, "__dict__")


def _flatten(parts: Any, leaves: Snapshot) -> Snapshot:
    for part in parts:
        if part is None or (isinstance(part, np.ndarray) and part.dtype != object):
            leaves.append(part)
        elif isinstance(part, tuple | list | dict):
            _flatten(part.items() if isinstance(part, dict) else part, leaves)
        elif isinstance(part, int | float | str | np.generic):
            leaves.append(np.asarray(part))
        elif is_dataclass(part) and not isinstance(part, type):
            members = {known.name: getattr(part, known.name) for known in fields(part)}
            _flatten((members | getattr(part, "__dict__", {})).values(), leaves)
        else:
            leaves.append(_as_bytes(part))
    return leaves


def _as_bytes(part: object) -> NDArray[np.uint8]:
    """An object's pickle, to compare it by. One that has none is never equal to anything."""
    try:
        return np.frombuffer(cloudpickle.dumps(part), np.uint8)
    except Exception:
        return np.frombuffer(uuid4().bytes, np.uint8)


def _fingerprint(snapshot: Snapshot) -> tuple[int, NDArray[np.float64]]:
    """A hash of what must be equal, and a few of the numbers that must be within ε."""
    exact: list[Any] = []
    probes = []
    for leaf in snapshot:
        if leaf is None:
            exact.append(None)
        elif leaf.dtype.kind == "f":
            exact.append(leaf.shape)
            probes.append((leaf[:: 1 + len(leaf) // _PROBES] if leaf.ndim else leaf).ravel())
        else:
            exact.append(np.count_nonzero(leaf) if leaf.dtype == bool else crc32(leaf.tobytes()))
    return hash(tuple(exact)), np.concatenate(probes)


def _same(now: Snapshot, then: Snapshot, tolerance: float) -> bool:
    return len(now) == len(then) and all(_equal(a, b, tolerance) for a, b in zip(now, then, strict=True))


def _equal(a: NDArray[Any] | None, b: NDArray[Any] | None, tolerance: float) -> bool:
    if a is b or a is None or b is None or a.shape != b.shape:
        return a is b
    if not a.dtype == b.dtype == np.float64:
        return np.array_equal(a, b)
    return bool((np.abs(a - b) <= tolerance).all())
