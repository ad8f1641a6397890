"""The tables of the advice, for the terminal and the page alike, in a lender's words."""

import polars as pl

from strategic_usage.core.english import listed, quoted
from strategic_usage.report.advice_findings import Alternative, Findings, Point
from strategic_usage.report.text_table import TextTable, percent

_SCALES = {"bn": 1e9, "m": 1e6, "k": 1e3, "": 1}
_DECIMALS = 4  # Less money than this is a rounding error.


def money(value: float, *, signed: bool = False, digits: int = 2) -> str:
    """A sum to two digits, which is all that the evidence has.

    >>> money(412_345), money(-1250.0, signed=True), money(0.1234, signed=True)
    ('410k', '−1.2k', '+0.12')
    """
    value = round(value, _DECIMALS)
    size = float(f"{abs(value):.{digits}g}")
    suffix = next((suffix for suffix, scale in _SCALES.items() if size >= scale), "")
    sign = "−" if value < 0 else "+" if signed and value > 0 else ""
    return f"{sign}{size / _SCALES[suffix]:g}{suffix}"


def money_with_interval(value: float, low: float, high: float, unit: str) -> str:
    """A level of profit, to the three digits at which policies differ.

    >>> money_with_interval(154_300, 149_800, 158_800, "a year")
    '154k a year (150k to 159k)'
    """
    return f"{money(value, digits=3)} {unit} ({money(low, digits=3)} to {money(high, digits=3)})"


def terminal_tables(found: Findings) -> list[TextTable]:
    """The page's tables, with one more in place of its chart."""
    if not found.retention.recommended:
        return [basis_table(found)]
    return [alternatives_table(found), _curves_table(found), *groups_table(found), basis_table(found)]


def alternatives_table(found: Findings) -> TextTable:
    """Each alternative against the advice. One that is no clear difference is given only its interval."""

    def cells(row: Alternative) -> list[str]:
        interval = f"{money(row.difference_low, signed=True)} to {money(row.difference_high, signed=True)}"
        size = "" if row.verdict == "no clear difference" else f": {money(row.difference, signed=True)}"
        stress = [] if row.stress is None else [money(row.stress, signed=True)]
        return [row.instead, f"{row.verdict}{size} ({interval})", *stress, f"{row.good_declined:.0%}"]

    rows = [cells(row) for row in found.questions]
    headers = ["Instead, if you", f"Change in profit {found.basis.money}"]
    note = "Changes are from the advice, with 95% intervals."
    if found.basis.competitors:
        headers.append("Change if competitors' declines come to you")
        note += " Among competitors they are far noisier: trust only large ones."
    for row in found.questions:
        if row.question == "least":
            note += f" Keeping the least is shown to lose under {money(found.margin_money or 0)}."
        if row.question == "support":
            note += (
                f" {row.records:,.0f} records shape the model, where it keeps {found.retention.records:,.0f}."
            )
    headers.append("Good applicants declined")
    return TextTable("The alternatives", headers, rows, pl.DataFrame(found.questions), note, labels=2)


def line_name(point: Point) -> str:
    """What the line of the chart that a point lies on is called."""
    if point.scenario == "back-test":
        return "Back-test"
    return f"Declines at {point.infer:g}" if point.infer else "Declines unused"


def length_name(point: Point) -> str:
    return "all" if point.length is None else f"{point.length:,.10g}"


def _curves_table(found: Findings) -> TextTable:
    curves = found.retention.curves
    profits = {(length_name(point), line_name(point)): money(point.profit, digits=3) for point in curves}
    lengths, lines = (list(dict.fromkeys(names)) for names in zip(*profits, strict=True))
    rows = [[length, *(profits[length, line] for line in lines)] for length in lengths]
    title = f"Profit {found.basis.money}, by what you train on"
    return TextTable(title, [f"{found.basis.unit.capitalize()}s", *lines], rows, pl.DataFrame(curves))


def groups_table(found: Findings) -> list[TextTable]:
    """Who pays, if there are groups."""
    rows = [
        [
            row.group,
            "yes" if row.differs else "no",
            f"{row.ratio:.2f} ({row.ratio_low:.2f}\N{NBSP}to\N{NBSP}{row.ratio_high:.2f})",
            percent(row.good_declined),
            f"{row.good_applicants:,}",
        ]
        for row in found.groups
    ]
    headers = ["Group", "Clearly differs", "Ratio to the others", "Declined", "Good applicants"]
    note = (
        "Good applicants whom the advice declines, beside the others of the same period. "
        "To differ clearly takes more than the 95% interval shown, as it allows for the number of groups. "
        "Groups with under 10 good customers are merged."
    )
    return [TextTable("Who pays", headers, rows, pl.DataFrame(found.groups), note, labels=2)] if rows else []


def basis_table(found: Findings) -> TextTable:
    basis, skill = found.basis, found.yardstick
    wait = f"after {basis.wait}" if basis.wait else "at once"
    whom = "later applicants, period by period" if basis.dated else "new applicants"
    first = f", starting as with --first {basis.first}" if basis.date_column else ""
    role = "in the stress case only" if basis.table == "book" else "who share the table with you"
    facts = {
        "Applications": f"{basis.applications:,}, taken as "
        + ("your own book" if basis.table == "book" else "the whole market"),
        "History": basis.history + ("" if basis.dated else ", dealt at random"),
        "Profit measured over": basis.measured,
        "Outcomes arrive": wait + (" (assumed)" if basis.delay_assumed else ""),
        "Retraining": f"every {basis.retrain_every.removeprefix('1 ')}{first}",
        "Competitors": f"{basis.competitors}, {role}" if basis.competitors else "none",
        "Scorecard's AUC": f"{skill.auc:.2f} on {whom}; advice needs {skill.chance:.2f}",
        "Carried by": found.signal and listed(map(quoted, skill.columns)),
    }
    if found.profit is not None:
        interval = found.profit_low or 0, found.profit_high or 0
        facts["Best back-test's profit"] = money_with_interval(found.profit, *interval, basis.money)
    rows = [[name, str(fact)] for name, fact in facts.items() if fact]
    return TextTable("What this rests on", ["What", "Value"], rows, labels=2)
