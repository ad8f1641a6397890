"""The users of a market."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from strategic_usage.core.arrays import Floats, Indices, as_floats, as_matrix, frozen
from strategic_usage.core.errors import InputError, check_choice
from strategic_usage.core.limits import MOST_FEATURE_CELLS, MOST_GROUPS, MOST_PERIODS, check_cells
from strategic_usage.core.origin import Origin
from strategic_usage.solvers.gathering import linear_scores


@dataclass(frozen=True, eq=False)
class Groups:
    """The groups by which results are split: user i belongs to the group `names[codes[i]]`."""

    names: tuple[str, ...]
    codes: Indices


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Population:
    """Users with features and a label: +1 for a good user, −1 for a bad one.

    Features are used as given, and a row-major float64 array is shared rather than copied, so do
    not write to it afterwards. `read_population` prepares a table.

    Args:
        x: An array or a frame of numbers, one row for each user.
        y: +1 or True for a good user, −1 or False for a bad one.
        group: Each user's group, by which results are split.
        amount: Each user's multiple of the market's gain or cost.
        gain: Each user's own gain if good, above 0, as a share of their amount. `Stakes` multiply it.
        cost: Each user's own cost if bad, likewise. Both must be known when the user applies.
        periods: The period in which each user applies, counted from 0, for a `Replay`.
        identities: Rows with equal values are one customer: they are held out, and registered, together.
        weights: How many users each row stands for.
        feature_names: Defaults to the frame's columns, or to x1, x2, …
        encoder: Turns raw rows into features, for `encode`.
        notes: Sentences on where the data came from and what was done to it.
        origin: What the reader learnt of the table, such as its columns and its calendar.
    """

    x: Floats
    y: Floats
    groups: Groups | None
    amount: Floats | None
    gain: Floats | None
    cost: Floats | None
    periods: Indices | None
    identities: Indices | None
    weights: Floats | None
    feature_names: tuple[str, ...]
    encoder: Callable[[Any], Floats] | None
    notes: tuple[str, ...]
    origin: Origin

    def __init__(
        self,
        x: Any,
        y: Any,
        *,
        group: Any = None,
        amount: Any = None,
        gain: Any = None,
        cost: Any = None,
        periods: Any = None,
        identities: Any = None,
        weights: Any = None,
        feature_names: Sequence[str] | None = None,
        encoder: Callable[[Any], Floats] | None = None,
        notes: Sequence[str] = (),
        origin: Origin | None = None,
    ) -> None:
        features = as_matrix(x)
        users, width = features.shape
        check_cells("Rows × features", features.size, MOST_FEATURE_CELLS)
        if feature_names is None:
            feature_names = getattr(x, "columns", [f"x{k + 1}" for k in range(width)])
        if len(feature_names) != width:
            raise InputError(f"There are {len(feature_names)} feature names for {width} features.")
        vars(self).update(
            x=features,
            y=_labels(_column("labels", y, users)),
            groups=None if group is None else _groups(group, users),
            amount=None if amount is None else _sizes("amounts", amount, users, zero=True),
            gain=None if gain is None else _sizes("gains", gain, users, zero=False),
            cost=None if cost is None else _sizes("costs", cost, users, zero=False),
            periods=None if periods is None else _periods(_column("periods", periods, users)),
            identities=None if identities is None else _identities(_column("identities", identities, users)),
            weights=None if weights is None else _sizes("weights", weights, users, zero=False),
            feature_names=tuple(map(str, feature_names)),
            encoder=encoder,
            notes=tuple(notes),
            origin=origin or Origin(),
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Arrays come out of a pickle writable, or as memory maps.
        arrays = {
            name: frozen(np.asarray(v).view()) for name, v in state.items() if isinstance(v, np.ndarray)
        }
        vars(self).update(state | arrays)

    def __len__(self) -> int:
        return len(self.y)

    def __repr__(self) -> str:
        return "Population({users:,} users: {good:,} good, {bad:,} bad; {features:,} features)".format(
            **self.counts
        )

    @property
    def counts(self) -> dict[str, int]:
        """The numbers of `users`, `good` and `bad` users, and `features`."""
        good = int(np.count_nonzero(self.y > 0))
        return {"users": len(self), "good": good, "bad": len(self) - good, "features": self.x.shape[1]}

    @cached_property
    def radius(self) -> float:
        """How far the farthest user is from 0."""
        return float(np.vecdot(self.x, self.x).max()) ** 0.5

    @cached_property
    def at_stake(self) -> Floats | None:
        """Each row's amount, times its own gain if good or its own cost if bad. None if that is 1 for all."""
        if self.gain is None and self.cost is None:
            return self.amount
        own = np.where(self.y > 0, *(1.0 if side is None else side for side in (self.gain, self.cost)))
        return frozen(own if self.amount is None else own * self.amount)

    @cached_property
    def typical_stakes(self) -> tuple[float, float]:
        """The median of the rows' own gains, and of their own costs; 1 where they have none."""
        gain, cost = (
            1.0
            if side is None
            else float(np.quantile(side, 0.5, weights=self.weights, method="inverted_cdf"))
            for side in (self.gain, self.cost)
        )
        return gain, cost

    @cached_property
    def stakes_shift(self) -> Floats:
        """How far each row's own stakes move a score in log-odds, from what typical stakes would give it."""
        gain, cost = self.typical_stakes
        shift = np.zeros(len(self)) if self.gain is None else np.log(self.gain / gain)
        return frozen(shift if self.cost is None else shift - np.log(self.cost / cost))

    @cached_property
    def applicants(self) -> tuple[Indices, ...]:
        """The rows of each period, in an order that follows from their features and not from the table's."""
        assert self.periods is not None
        keys = linear_scores(self.x, np.cos(np.arange(1, self.x.shape[1] + 1)), 0.0)
        # NumPy sorts small integers in linear time.
        order = np.argsort(self.periods.astype(np.min_scalar_type(self.periods.max())), kind="stable")
        by_period = np.split(order, np.bincount(self.periods).cumsum()[:-1])
        return tuple(frozen(rows[keys[rows].argsort()]) for rows in by_period)

    def features_of(self, columns: Sequence[str | int] | None) -> Indices:
        """The features made from these columns of the table, or all. A number is a feature's index."""
        if columns is None:
            return np.arange(self.x.shape[1])
        named = {name: (k,) for k, name in enumerate(self.feature_names)} | dict(self.origin.columns)
        places: set[int] = set()
        for column in (
            columns if isinstance(columns, Collection) and not isinstance(columns, str) else [columns]
        ):
            if isinstance(column, str):
                check_choice("column", column, named)
                places.update(named[column])
            elif (
                isinstance(column, int | np.integer)
                and not isinstance(column, bool)
                and 0 <= column < self.x.shape[1]
            ):
                places.add(int(column))
            else:
                raise InputError(
                    f"List columns by name, or by index from 0 to {self.x.shape[1] - 1}, not as {column!r}."
                )
        return np.array(sorted(places), np.int64)

    def encode(self, rows: Any) -> Floats:
        """The features of new rows, prepared as this population's were."""
        if self.encoder is not None:
            return self.encoder(rows)
        columns = {str(column): column for column in getattr(rows, "columns", ())}
        if columns.keys() >= set(self.feature_names):
            rows = rows[[columns[name] for name in self.feature_names]]
        x = as_matrix(rows)
        if x.shape[1] != self.x.shape[1]:
            raise InputError(f"The rows have {x.shape[1]} features; the population has {self.x.shape[1]}.")
        return x


def _column(name: str, values: Any, users: int) -> Any:
    column = np.asarray(values)
    if column.shape not in [(users,), (users, 1)]:
        raise InputError(f"The {name} have the wrong length: shape {column.shape} for {users} users.")
    return column.ravel()


def _labels(y: Any) -> Floats:
    if y.dtype.kind not in "biuf" or (y.dtype.kind != "b" and not (np.abs(y) == 1).all()):
        values = list(dict.fromkeys(map(str, y.tolist())))
        raise InputError(
            f"The labels must be +1 and -1, or True and False, but hold {len(values)} values: "
            f"{', '.join(values[:5])}. Say which one is good, as in `y == 1`."
        )
    return frozen(np.where(y > 0, 1.0, -1.0))


def _groups(group: Any, users: int) -> Groups:
    if isinstance(group, Groups):
        groups = Groups(group.names, _column("groups", group.codes, users))
    else:
        names, codes = np.unique(_column("groups", group, users).astype(str), return_inverse=True)
        groups = Groups(tuple(names.tolist()), frozen(codes))
    # Groups' names go into reports, so groups of one would publish a column of the data.
    if len(groups.names) > (most := min(MOST_GROUPS, max(20, users // 3))):
        raise InputError(
            f"There are {len(groups.names):,} groups, and {users:,} users can have at most {most:,}."
        )
    return groups


def _sizes(name: str, values: Any, users: int, *, zero: bool) -> Floats:
    sizes = as_floats(name.capitalize(), _column(name, values, users))
    if len(wrong := np.flatnonzero(~np.isfinite(sizes) | (sizes < 0 if zero else sizes <= 0))):
        raise InputError(
            f"{name.capitalize()} must be finite and {'at least' if zero else 'above'} 0, "
            f"but row {wrong[0]} has {sizes[wrong[0]]}."
        )
    return sizes


def _periods(periods: Any) -> Indices:
    whole = periods.dtype.kind in "iu" or (periods.dtype.kind == "f" and (periods == periods.round()).all())
    if not whole or periods.min() < 0 or periods.max() >= MOST_PERIODS:
        raise InputError(f"Periods must be whole numbers, counted from 0 and below {MOST_PERIODS:,}.")
    return frozen(periods.astype(np.int64))


def _identities(values: Any) -> Indices:
    """Numbered from 0."""
    return frozen(np.unique(values.astype(str) if values.dtype == object else values, return_inverse=True)[1])
