"""The advice in sentences. Figures are for newcomers unless they say otherwise."""

from collections.abc import Callable
from typing import Any

from strategic_usage.advice.design import CHEAPER, FORGET, KEEP_ALL, SUPPORT, TODAY
from strategic_usage.advice.evidence import NOTICEABLE

Facts = dict[str, Any]

_UNITS = (
    "Changes in profit are on newcomers, as a share of what a model trained on everyone earns (for one "
    "service, of its equal part of that), with 95% intervals. Not modelled: drift in who applies, legal "
    "duties to keep or delete records, and the cost of an audit."
)
_ENOUGH = {"enough": "is enough", "too little": "is not enough", "cannot tell": "may or may not be enough"}
_EFFECT = {"cannot tell": "has no clear effect"}
_DEPENDS = ("depends", "may depend")
_WORTH_STATING = 0.25  # A larger bound on a loss says only that the seeds are too few.
_SMALLEST_GROUP = 5  # Good newcomers, below whom a group's share is mostly luck.


def without_advice(advice: Facts) -> list[str]:
    yardstick = advice["yardstick"]
    if advice["signal"]:
        return [
            f"No advice: the features do predict the label (AUC {yardstick['auc']:.2f}), but at these "
            "stakes even a model trained on everyone makes no clear profit on newcomers. Check the gain "
            "and the cost."
        ]
    return [
        "There is no signal, and so no advice: a model trained on everyone ranks newcomers no better than "
        f"chance (AUC {yardstick['auc']:.2f}, where luck alone reaches {yardstick['chance']:.2f} with this "
        "many rows)."
    ]


def sentences(advice: Facts) -> list[str]:
    policies = {row["policy"]: row for row in advice["policies"]}
    said = [_retention(advice, policies), _who_pays(advice, policies)]
    if SUPPORT in policies:
        row = policies[SUPPORT]
        said.append(
            f"Keeping only the support (SupportOnly) {_ENOUGH[row['verdict']]}, with "
            f"{row['records_per_service']:,.0f} records a service in place of "
            f"{policies[KEEP_ALL]['records_per_service']:,.0f}."
        )
    row = policies[TODAY]
    said.append(
        f"The memory that is set, {advice['memory']}, {_ENOUGH[row['verdict']]} ({_change(row)}): "
        f"{row['newcomer_bad_in']:.0%} of bad newcomers get in and {row['newcomer_good_shut_out']:.0%} of "
        "good ones are shut out."
    )
    if advice["alone"]:
        said += [_alone(*advice["alone"]), _pool(advice["pool"])]
    return [*said, _cheaper(policies), _UNITS]


def _retention(advice: Facts, policies: Facts) -> str:
    retention, length, margin = (
        advice["retention"],
        _length(advice, advice["retention"]),
        f"{advice['margin'] * 100:g}%",
    )
    window, may_do = retention["window"], retention["may_do"]
    windows = [row for row in policies.values() if row["window"]]
    if window:
        said = (
            f"Keep records for {length(window)}: from there on, profit is within {margin} of keeping "
            "everything."
        )
        likely = min(
            row["window"]
            for row in windows
            if row["window"] >= may_do and row["difference"] >= -advice["margin"]
        )
        said += f" As few as {length(likely)} may do, but the seeds cannot tell." * (likely < window)
    elif may_do:
        worst = -min(row["difference_low"] for row in windows if row["window"] >= may_do)
        said = (
            f"Keep everything for now: a window of {length(may_do)} or more may do, but the seeds cannot "
            f"tell whether it stays within {margin} of that profit"
        )
        said += f" (it loses {worst:.0%} at worst)." if worst < _WORTH_STATING else "; try more seeds."
    else:
        said = (
            f"Keep everything: no window is enough. Even {length(windows[-1]['window'])} loses more than "
            f"{margin} of the profit; more rounds would try longer windows."
        )
    others = [
        f"with {_count(other['services'], 'service')}, {_in_short(other, _length(advice, other))}"
        for other in retention["by_services"]
        if other["services"] != advice["services"]
    ]
    return f"{said} That is for {_count(advice['services'], 'service')}; {'; '.join(others)}."


def _in_short(retention: Facts, length: Callable[[int], str]) -> str:
    if retention["window"]:
        return f"keep {length(retention['window'])}"
    return f"{length(retention['may_do'])} may do" if retention["may_do"] else "no window is enough"


def _length(advice: Facts, retention: Facts) -> Callable[[int], str]:
    def length(rounds: int) -> str:
        retrainings, months = rounds / retention["rounds_per_retraining"], advice["months_per_round"]
        also = [_count(rounds, "round")] * (retrainings != rounds)
        also += [_count(rounds * months, "month")] if months else []
        return _count(retrainings, "retraining") + (f" ({', '.join(also)})" if also else "")

    return length


def _who_pays(advice: Facts, policies: Facts) -> str:
    chosen, forget = policies[advice["retention"]["recommended"]], policies[FORGET]
    said = (
        f"If every service does so, {chosen['newcomer_bad_in']:.0%} of bad newcomers get in and "
        f"{chosen['newcomer_good_shut_out']:.0%} of good ones are shut out (returning users: "
        f"{chosen['bad_in']:.0%} and {chosen['good_shut_out']:.0%}), on "
        f"{chosen['records_per_service']:,.0f} records a service."
    )
    if chosen is not forget:
        said += f" With one round of records, {forget['newcomer_bad_in']:.0%} get in and "
        said += f"{forget['newcomer_good_shut_out']:.0%} are shut out"
        pays = chosen["newcomer_good_shut_out"] > forget["newcomer_good_shut_out"] + NOTICEABLE
        said += ", so good users pay for part of the gain." if pays else "."
    if chosen["shuts_out_more"]:
        said += (
            " It shuts out more of them than keeping everything does "
            f"({policies[KEEP_ALL]['newcomer_good_shut_out']:.0%})."
        )
    groups = [
        g
        for g in advice["groups"]
        if g["policy"] == chosen["policy"] and g["newcomer_good_users"] >= _SMALLEST_GROUP
    ]
    if len({round(group["newcomer_good_shut_out"], 2) for group in groups}) > 1:
        worst = max(groups, key=lambda group: group["newcomer_good_shut_out"])
        said += (
            f" Of the groups with {_SMALLEST_GROUP} or more good newcomers, “{worst['group']}” is hit "
            f"hardest, with {worst['newcomer_good_shut_out']:.0%} shut out."
        )
    return said


def _alone(us: Facts, them: Facts) -> str:
    return (
        f"If only we keep everything while our competitors forget, that {_effect(us)}. Usage per 100 bad "
        f"newcomers goes {_moves(us)} with us, and {_moves(them)} with each competitor. Our market share "
        f"goes from {us['newcomer_market_share_before']:.0%} to {us['newcomer_market_share_after']:.0%}."
    )


def _moves(row: Facts) -> str:
    before, after = (100 * row[f"newcomer_bad_usage_per_user_{when}"] for when in ("before", "after"))
    return f"from {before:.1f} to {after:.1f}"


def _pool(pool: Facts) -> str:
    capped, binary = pool["by_utility"]
    lead = f"Whether to join a pool {pool['verdict']} on how customers choose. " * (
        pool["verdict"] in _DEPENDS
    )
    return (
        f"{lead}If customers go where they score best, joining a pool {_effect(capped)}. "
        f"If any approval will do, it {_effect(binary)}."
    )


def _cheaper(policies: Facts) -> str:
    said = []
    for policy, what in zip(
        CHEAPER, ("keeping the starting rows", "auditing 5% of declined users"), strict=True
    ):
        row = policies[policy]
        price = f", and shuts out {row['newcomer_good_shut_out']:.0%} of good users" * row["shuts_out_more"]
        said.append(f"{what} {_ENOUGH[row['verdict']]} ({_change(row)}){price}")
    return f"As a cheaper way than keeping everything, with a window of two rounds, {'; '.join(said)}."


def _effect(row: Facts) -> str:
    said = f"{_EFFECT.get(row['verdict'], row['verdict'])} ({_change(row)})"
    if row["shuts_out_more"]:
        before, after = (row[f"newcomer_good_shut_out_{when}"] for when in ("before", "after"))
        said += f", but we decline {after:.0%} of good users in place of {before:.0%}"
    return said


def _change(row: Facts) -> str:
    return (
        f"profit {row['difference']:+z.0%}, between {row['difference_low']:+z.0%} and "
        f"{row['difference_high']:+z.0%}"
    )


def _count(number: float, noun: str) -> str:
    return f"{round(number, 1):g} {noun}{'s' * (number != 1)}"
