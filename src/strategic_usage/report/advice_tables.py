"""The tables of the advice, for the terminal and the page alike, in a lender's words."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from strategic_usage.core.english import counted, listed, quoted
from strategic_usage.report.section import About
from strategic_usage.report.text_table import MOST_ROWS, Table, percent

Row = Mapping[str, Any]

SCENARIOS = {"back-test": "Back-test", "alone": "Alone", "rivals": "Against competitors"}

_SCALES = {"bn": 1e9, "m": 1e6, "k": 1e3, "": 1}
_DECIMALS = 4  # Less money than this is a rounding error.


def money(value: float, *, signed: bool = False) -> str:
    """Two digits, which is all that the evidence has. The currency is that of the stakes.

    >>> money(412_345), money(-1250.0, signed=True), money(0.1234, signed=True)
    ('410k', '−1.2k', '+0.12')
    """
    value = round(value, _DECIMALS)
    size = float(f"{abs(value):.2g}")
    suffix = next((suffix for suffix, scale in _SCALES.items() if size >= scale), "")
    sign = "−" if value < 0 else "+" if signed and value > 0 else ""
    return f"{sign}{size / _SCALES[suffix]:g}{suffix}"


def terminal_tables(advice: About) -> list[Table]:
    """The page's tables, less the finest detail."""
    if not advice["retention"]["recommended"]:
        return [basis_table(advice)]
    variations = [variations_table(advice)] if advice["variations"] else []
    groups = [_groups(advice)] if advice["groups"] else []
    return [memo_table(advice), *variations, _curves(advice), *groups, basis_table(advice)]


def memo_table(advice: About) -> Table:
    """A policy with a shorter memory is shown only if it beats the advice."""
    basis, advised = advice["basis"], advice["retention"]["recommended"]
    shown = [
        row
        for row in advice["questions"]
        if row["question"] not in ("pool", "audit") or row["memory"] == advised or row["answer"] == "yes"
    ]
    rows = [[row["asked"], row["answer"], _effect(row), _declines(row, basis), row["sure"]] for row in shown]
    headers = ["Question", "Answer", f"Profit {basis['money']}", "Good applicants we decline", "Sure?"]
    note = "Changes in our profit, with 95% intervals, in the currency of the gain and cost."
    if basis["competitors"]:
        note += " “By all” is the share whom every lender declines."
    if any("range" in row for row in shown):
        note += " Where profit is a range, declines are for the market in which joining can do most."
    return Table("The decisions", headers, rows, _frame(shown), note, labels=len(headers))


def variations_table(advice: About) -> Table:
    advised = _advised(advice)
    rows = [["All is as assumed", advised["length"], advised["keep"], _loss(advised), ""]]
    rows += [
        [_capital(row["condition"]), row["length"], row["keep"], _loss(row), row["flag"]]
        for row in advice["variations"]
    ]
    headers = ["If", "Train on", "Keep applications for", "The advice then loses", "Settled by"]
    note = f"Profit {advice['basis']['money']} short of the best length's, with 95% intervals."
    return Table(
        "What would change the answer", headers, rows, _frame(advice["variations"]), note, len(headers)
    )


def evidence_tables(advice: About) -> list[Table]:
    found = [_curves(advice), _records(advice)]
    if advice["groups"]:
        found.append(_groups(advice))
    if ranges := [(row, part) for row in advice["questions"] for part in row.get("range", ())]:
        found.append(_ranges(advice, ranges))
    return found


def _groups(advice: About) -> Table:
    rows = [
        [
            row["group"],
            "yes" if row["differs"] else "no",
            f"{row['ratio']:.2f} ({row['ratio_low']:.2f} to {row['ratio_high']:.2f})",
            percent(row["good_declined"]),
            percent(row["good_shut_out"]),
            f"{row['good_applicants']:,}",
        ]
        for row in advice["groups"][:MOST_ROWS]
    ]
    headers = [
        "Group",
        "Clearly differs",
        "Ratio to the others",
        "We decline",
        "All decline",
        "Good applicants",
    ]
    note = "Shares of good applicants, if we follow the advice. Groups with under 10 of them are merged."
    return Table("Who pays", headers, rows, _frame(advice["groups"]), note, labels=2)


def basis_table(advice: About) -> Table:
    basis, model = advice["basis"], advice["yardstick"]
    advised = advice["retention"]["recommended"] and _advised(advice)
    per = " of its amount" if basis["by_amount"] else ""
    facts = {
        "Applications": f"{basis['applications']:,}, taken as "
        + ("our own book" if basis["table"] == "book" else "the whole market"),
        "History": basis["history"] + ("" if basis["dated"] else ", dealt at random"),
        "Left out as unfinished": basis["left_out"],
        "Left out as stray": basis["strays"]
        and f"{counted(basis['strays'], 'application{s}')} in nearly empty periods, before or after that",
        "Profit measured over": basis["measured"],
        "Outcomes arrive": f"after {basis['wait']}" if basis["wait"] else "at once",
        "Later dates": basis["later_date"] and "'{column}', {wait} on".format(**basis["later_date"]),
        "Keep applications for": advised and advised["window"] and advised["keep"],
        "A period": not basis["dated"] and basis["period"],
        "Retraining": f"every {basis['retrain_every'].removeprefix('1 ')}",
        "We approve": basis["approval_rate"] and f"the best {basis['approval_rate'] * 100:g}% of applicants",
        "Competitors": _competitors(advice),
        "Stakes": f"a good loan gains {basis['gain']:.3g}{per}, and a bad one costs {basis['cost']:.3g}",
        "Scorecard's AUC": f"{model['auc']:.2f} on new applicants; luck alone reaches {model['chance']:.2f}",
        "Carried by": listed(map(quoted, model["columns"])),
    }
    if "profit" in advice:
        low, high = money(advice["profit_low"]), money(advice["profit_high"])
        facts["Best back-test's profit"] = f"{money(advice['profit'])} {basis['money']} ({low} to {high})"
    if "margin_money" in advice:
        share = f"{advice['margin'] * 100:g}%"
        facts["Loss that counts as none"] = (
            f"{money(advice['margin_money'])} {basis['money']}, {share} of that"
        )
        facts["A register's mistakes"] = f"it matches {basis['false_matches'] * 100:g}% of good applicants"
    rows = [[name, fact] for name, fact in facts.items() if fact]
    return Table("What this rests on", ["What", "Value"], rows, labels=2)


def length_of(advice: About, memory: str) -> str:
    return str(next(row["length"] for row in advice["retention"]["memories"] if row["memory"] == memory))


def _advised(advice: About) -> Row:
    retention = advice["retention"]
    return next(row for row in retention["memories"] if row["memory"] == retention["recommended"])


def _competitors(advice: About) -> str:
    basis, memories = advice["basis"], advice["retention"].get("rivals")
    if not basis["competitors"] or memories is None:
        return str(basis["competitors"] or "none")
    lengths = " or ".join(length_of(advice, memory) for memory in memories) or "what they keep today"
    described = f"; {len(basis['described'])} set apart with --override" if basis["described"] else ""
    return f"{basis['competitors']}, training on {lengths}{described}"


def _curves(advice: About) -> Table:
    retention = advice["retention"]
    cells = {(row["scenario"], row["memory"]): row for row in retention["curves"]}
    scenarios = [scenario for scenario in SCENARIOS if (scenario, "everything") in cells]
    rows = [
        [row["length"], row["verdict"], *(_bounded(cells[scenario, row["memory"]]) for scenario in scenarios)]
        for row in retention["memories"]
    ]
    note = (
        f"Profit {advice['basis']['money']} less that of the column's best, with 95% intervals. "
        f"As good: shown to lose under {money(advice['margin_money'])}, back-test aside. "
        "Clearly worse: shown to lose more."
    )
    headers = ["Train on", "Verdict", *(SCENARIOS[scenario] for scenario in scenarios)]
    return Table("What each length loses", headers, rows, _frame(retention["curves"]), note, labels=2)


def _records(advice: About) -> Table:
    retention = advice["retention"]
    market = retention["curves"][-len(retention["memories"]) :]
    rows = [[length_of(advice, row["memory"]), money(row["profit"]), *_held(row)] for row in market]
    rows += [
        ["SupportOnly", money(market[-1]["profit"] + row["difference"]), *_held(row)]
        for row in advice["questions"]
        if row["question"] == "support"
    ]
    headers = [
        "Train on",
        f"Profit {advice['basis']['money']}",
        "Good we decline",
        "Good all decline",
        "Records held",
    ]
    note = "Records are loans that we made, with those still waiting for an outcome, averaged over time."
    return Table(f"Each length, {SCENARIOS[market[0]['scenario']].lower()}", headers, rows, None, note)


def _held(row: Row) -> list[str]:
    return [percent(row["good_declined"]), percent(row["good_shut_out"]), f"{row['records']:,.0f}"]


def _ranges(advice: About, ranges: Sequence[tuple[Row, Row]]) -> Table:
    def condition(question: str, part: Row) -> str:
        if question == "register":
            return f"{part['comeback']:.0%} of bad applicants come back"
        return "it brings no new customers" if part["table"] == "book" else "it brings every lender's"

    basis = advice["basis"]
    rows = [
        [
            row["asked"],
            condition(row["question"], part),
            part["verdict"],
            _bounded(part),
            _declines(part, basis),
        ]
        for row, part in ranges
    ]
    headers = ["Question", "If", "Answer", f"Profit {basis['money']}", "Good applicants we decline"]
    note = "What joining is worth is also the most that it is worth paying."
    data = _frame([{"question": row["question"], **part} for row, part in ranges])
    return Table("The pool and the register, case by case", headers, rows, data, note, labels=len(headers))


def _effect(row: Row) -> str:
    if "range" not in row:
        return _bounded(row)
    means = [part["difference"] for part in row["range"]]
    least, most = money(min(means), signed=True), money(max(means), signed=True)
    return f"{least if least == most else f'{least} to {most}'} ({_interval(row)})"


def _bounded(row: Row) -> str:
    return f"{money(row['difference'], signed=True)} ({_interval(row)})"


def _interval(row: Row) -> str:
    return " to ".join(money(row[f"difference_{end}"], signed=True) for end in ("low", "high"))


def _loss(row: Row) -> str:
    loss, most, least = (money(-row[key]) for key in ("difference", "difference_low", "difference_high"))
    return f"{loss} ({least} to {most})"


def _declines(row: Row, basis: Row) -> str:
    def change(name: str, who: str = "") -> str:
        now, before = (f"{row[key]:.0%}" for key in (name, f"{name}_before"))
        return f"{now}{who}" if now == before else f"{now}{who} (was {before})"

    ours = change("good_declined")
    return f"{ours}; {change('good_shut_out', ' by all')}" if basis["competitors"] else ours


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def _frame(rows: Sequence[Row]) -> pl.DataFrame | None:
    return pl.DataFrame(rows, infer_schema_length=None).drop("range", strict=False) if rows else None
