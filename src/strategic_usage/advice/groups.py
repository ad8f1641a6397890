"""Who pays: how often each group's good applicants are declined, beside everyone else's."""

import math
from typing import Any

import numpy as np

from strategic_usage.advice.evidence import Estimate
from strategic_usage.advice.plans import Plan
from strategic_usage.advice.replays import Replays
from strategic_usage.core.limits import FEWEST_DESCRIBED

_HALF_A_PERSON = 0.5  # Added to counts, so that a group of which nobody is declined has a ratio too.


def who_pays(replays: Replays, plan: Plan) -> list[dict[str, Any]]:
    """A row for each group, highest ratio first.

    The interval is Katz's for a ratio of shares, counting each customer once, plus the spread between draws.
    A group `differs` if its interval leaves out 1 even after allowing for the number of groups.
    """
    scorer, history, tallies = replays.scorer, replays.design.history, replays.played[plan]
    good, declined, shut_out = (
        np.array([getattr(counted, name) for counted in tallies]) for name in ("good", "declined", "shut_out")
    )
    rows = np.flatnonzero(history.measured(replays.design.start) & (history.population.y > 0))
    members = np.unique(np.column_stack([scorer.groups[rows], history.customers[rows]]), axis=0)[:, 0]
    customers = np.bincount(members, minlength=good.shape[1])

    found = []
    for k, name in enumerate(scorer.group_names):
        sides = np.arange(len(customers)) == k, np.arange(len(customers)) != k
        sizes = [int(customers[side].sum()) for side in sides]
        if min(sizes) < FEWEST_DESCRIBED:
            continue
        own, others = (
            (declined[:, side].sum(axis=1) / good[:, side].sum(axis=1).clip(1e-300) * size + _HALF_A_PERSON)
            / (size + 2 * _HALF_A_PERSON)
            for side, size in zip(sides, sizes, strict=True)
        )
        variance = sum(
            (1 / share.mean() - 1) / size for share, size in zip((own, others), sizes, strict=True)
        )
        variance += np.log(own / others).var(ddof=1)
        log_ratio = Estimate(math.log(own.mean() / others.mean()), float(variance) ** 0.5, math.inf)
        _, low, high = log_ratio.bounded(len(scorer.group_names))
        found.append(
            {
                "group": name,
                "good_applicants": sizes[0],
                "good_declined": float(declined[:, k].sum() / good[:, k].sum()),
                "good_shut_out": float(shut_out[:, k].sum() / good[:, k].sum()),
            }
            | {key: math.exp(value) for key, value in log_ratio.bounded().named("ratio").items()}
            | {"differs": low > 0 or high < 0}
        )
    return sorted(found, key=lambda row: -row["ratio"])
