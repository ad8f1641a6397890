"""The users of a market."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from strategic_usage.core.arrays import Floats, Indices, as_floats, as_matrix, frozen
from strategic_usage.core.errors import InputError
from strategic_usage.core.limits import MOST_FEATURE_CELLS, MOST_GROUPS, check_cells


@dataclass(frozen=True, eq=False)
class Groups:
    """User i belongs to the group `names[codes[i]]`."""

    names: tuple[str, ...]
    codes: Indices


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Population:
    """Users with fixed features and a label: +1 for a good user, −1 for a bad one.

    Features are used as given, and a row-major float64 array is shared rather than copied, so do
    not write to it afterwards. `read_population` encodes and standardises a table.

    Args:
        x: An array or a frame of numbers, one row for each user.
        y: +1 or True for a good user, −1 or False for a bad one.
        group: Each user's group, by which results are split.
        amount: Each user's multiple of the market's gain or cost.
        feature_names: Defaults to the frame's columns, or to x1, x2, …
        encoder: Turns raw rows into features, for `encode`.
        notes: Sentences on where the data came from and what was done to it.
    """

    x: Floats
    y: Floats
    groups: Groups | None
    amount: Floats | None
    feature_names: tuple[str, ...]
    encoder: Callable[[Any], Floats] | None
    notes: tuple[str, ...]

    def __init__(
        self,
        x: Any,
        y: Any,
        *,
        group: Any = None,
        amount: Any = None,
        feature_names: Sequence[str] | None = None,
        encoder: Callable[[Any], Floats] | None = None,
        notes: Sequence[str] = (),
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
            amount=None if amount is None else _amounts(_column("amounts", amount, users)),
            feature_names=tuple(map(str, feature_names)),
            encoder=encoder,
            notes=tuple(notes),
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Arrays come out of a pickle writable, or as memory maps.
        vars(self).update({k: as_floats(k, v) if isinstance(v, np.ndarray) else v for k, v in state.items()})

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


def _amounts(values: Any) -> Floats:
    amount = as_floats("Amounts", values)
    if len(wrong := np.flatnonzero(~np.isfinite(amount) | (amount < 0))):
        raise InputError(f"Amounts must be finite and at least 0, but row {wrong[0]} has {amount[wrong[0]]}.")
    return amount
