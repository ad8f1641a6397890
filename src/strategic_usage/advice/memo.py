"""The few lines that open the advice, in a lender's words. Each number in them is in a table too."""

from collections.abc import Iterator

from strategic_usage.advice.evidence import AS_GOOD, CLEARLY_WORSE
from strategic_usage.advice.findings import Facts
from strategic_usage.advice.plans import BACK_TEST, EVERYTHING
from strategic_usage.advice.questions import DEPENDS, NO, YES
from strategic_usage.core.english import listed, quoted
from strategic_usage.report.advice_tables import money


def memo(advice: Facts) -> list[str]:
    if not advice["retention"]["recommended"]:
        return [_without_advice(advice)]
    parts = _headline, _back_test, _doubt, _range, _warnings
    return [line for part in parts if (line := " ".join(part(advice)))]


def _without_advice(advice: Facts) -> str:
    auc, chance = advice["yardstick"]["auc"], advice["yardstick"]["chance"]
    if advice["signal"]:
        return (
            f"No advice: the columns do predict the outcome (AUC {auc:.2f}), but at these stakes even the "
            "best back-test shows no clear profit. Check --gain and --cost, or bring more rows."
        )
    return (
        "There is no signal, and so no advice: the scorecard ranks new applicants no better than chance "
        f"(AUC {auc:.2f}, where luck alone reaches {chance:.2f} with this many customers)."
    )


def _memory(advice: Facts, memory: str) -> Facts:
    return next(row for row in advice["retention"]["memories"] if row["memory"] == memory)


def _headline(advice: Facts) -> Iterator[str]:
    retention, basis = advice["retention"], advice["basis"]
    advised = _memory(advice, retention["recommended"])
    by_date = f", going by the dates in {quoted(basis['date_column'])}" if basis["date_column"] else ""
    if advised["memory"] == EVERYTHING:
        yield f"Keep everything, and train on all of it{by_date}."
    elif basis["unit"] == "application":
        yield f"Train on the outcomes of the last {advised['length'].removeprefix('1 ')}."
    else:
        yield f"Train on the last {advised['length'].removeprefix('1 ')} of outcomes{by_date}."
    if basis["wait"] and advised["window"] and basis["unit"] == "application":
        yield f"The latest {basis['wait']} have no outcome yet, so keep the last {advised['keep']}."
    elif basis["wait"] and advised["window"]:
        yield f"They take {basis['wait']} to arrive, so keep applications for {advised['keep']}."
    elif advised["window"] and "delay" not in basis["stated"]:
        yield "Keep newer applications too, until their outcomes arrive."
    for row in advice["questions"]:
        shorter = row["question"] in ("pool", "audit") and row["memory"] != advised["memory"]
        if shorter and row["verdict"] in (YES, DEPENDS):
            condition = f", {row['sure']}" if row["verdict"] == DEPENDS else ""
            yield f"Better still{condition}: {row['asked'][0].lower()}{row['asked'][1:-1]}."


def _doubt(advice: Facts) -> Iterator[str]:
    retention = advice["retention"]
    advised, longest = _memory(advice, retention["recommended"]), retention["memories"][-2]
    least, most = (_memory(advice, retention["contenders"][end]) for end in (0, -1))
    if least == most:
        yield "Every other length is clearly worse."
    elif not retention["shown"]:
        doubt = f"we cannot tell where the best lies between {least['length']} and {most['length']}"
        yield f"The advice is a best estimate: {doubt}."
    elif least != advised:
        yield f"We cannot rule out that {least['length']} would do."
    if advised["memory"] == EVERYTHING or advised == longest:
        yield f"The table can test no limit longer than {longest['length']}."


def _back_test(advice: Facts) -> Iterator[str]:
    retention, basis = advice["retention"], advice["basis"]
    if retention["back_test"] == retention["recommended"]:
        yield "An ordinary back-test says the same."
        return
    theirs = _memory(advice, retention["back_test"])
    yield "An ordinary back-test says " + (
        f"that {theirs['length']} is enough." if theirs["window"] else "to keep everything."
    )
    where = "Against competitors" if basis["competitors"] else "When we learn only from whom we approve,"
    for row in advice["questions"]:
        if row["question"] in ("memory", "back-test") and theirs["memory"] in (
            row["memory"],
            row["instead_of"],
        ):
            ours = retention["recommended"]
            cost = {row["memory"]: row["difference"], row["instead_of"]: -row["difference"]}.get(ours, 0)
            if cost > advice["margin_money"]:
                costs = "costs" if row["verdict"] in (YES, NO) else "may cost"
                yield f"{where} that {costs} about {money(cost)} {basis['money']}."
            else:
                yield "By our estimate there is little in it."


def _range(advice: Facts) -> Iterator[str]:
    retention = advice["retention"]
    order = [row["memory"] for row in retention["memories"]]
    open_ = [row for row in advice["variations"] if row["assumption"] != "mimicry"]
    places = [order.index(row["recommended"]) for row in (retention, *open_)]
    if min(places) < max(places):
        least, most = (retention["memories"][place]["length"] for place in (min(places), max(places)))
        mover = max(
            open_, key=lambda row: (abs(order.index(row["recommended"]) - places[0]), -row["difference"])
        )
        yield f"Over what we had to assume, the answer runs from {least} to {most}."
        yield f"It moves most if {mover['condition']}: settle that with {mover['flag']}."
    elif open_:
        doubts = {
            "delay": "how long outcomes take",
            "competitors": "how many lenders compete",
            "table": "whether the table is our book or the whole market",
        }
        varied = dict.fromkeys(doubts[row["assumption"]] for row in open_)
        yield f"The answer held when we varied {listed(varied)}."
    for row in advice["variations"]:
        if row["assumption"] != "mimicry":
            continue
        if row["verdict"] == AS_GOOD:
            yield f"The advice survives if {row['condition']}."
        elif row["verdict"] == CLEARLY_WORSE:
            yield f"The advice does not survive if {row['condition']}: then train on {row['length']}."
        else:
            likely = "survives" if row["recommended"] == retention["recommended"] else "does not survive"
            yield f"The advice probably {likely} if {row['condition']}, but we cannot tell for sure."


def _warnings(advice: Facts) -> Iterator[str]:
    basis, retention = advice["basis"], advice["retention"]
    ours = [row for row in retention["curves"] if row["memory"] == retention["recommended"]]
    if any(row["profit"] < 0 for row in ours if row["scenario"] != BACK_TEST):
        yield "Even on this advice we lose money, once we learn only from whom we approve."
    if later := basis["later_date"]:
        assumed = f"take only {basis['wait']}" if basis["wait"] else "are known at once"
        yield (
            f"We assume that outcomes {assumed}, but the dates in {quoted(later['column'])} come up to "
            f"{later['wait']} after a bad loan was made: check --delay."
        )
    if basis["left_out"]:
        yield f"We left out {basis['left_out']} in which many loans are still running."
    if not basis["dated"]:
        yield "The table has no dates, so this assumes no drift: old outcomes stay as useful as new ones."
        if basis["unit"] == "application":
            yield "For lengths in months, say how many it covers with --span."
            if basis["delay"]:
                yield f"We took each unit of --delay as {basis['period']}."
    if basis["months_unused"]:
        yield "Without --span, --months-per-round has no effect."
    if basis["break_even_stakes"]:
        yield "We assume stakes at which approving everyone breaks even: give yours with --gain and --cost."
    for row in advice["groups"][:1]:
        if row["differs"] and row["ratio"] > 1:
            group = quoted(row["group"])
            yield f"Good applicants in {group} are declined {row['ratio']:.2f} times as often as the rest."
    if advice["unconverged"]:
        yield "Some models could not be fitted exactly, so treat close calls with care."
