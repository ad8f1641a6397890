"""The page of the advice. Its first printed page stands alone."""

from strategic_usage.report import advice_tables
from strategic_usage.report.advice_charts import profit_by_length
from strategic_usage.report.format_1_advice import format_1_page
from strategic_usage.report.section import About, Page, Section, Tables

_TITLE = "How long to keep records"
_FOOTING = ("Applications", "History", "Outcomes arrive", "We approve", "Competitors", "Stakes")
_SCENARIOS = {
    "back-test": "Back-test: we see every outcome, even of those we decline.",
    "alone": "Alone: we learn only from whom we approve.",
    "rivals": "Against competitors: besides, those whom they decline may come to us.",
}


def advice_page(about: About, tables: Tables) -> Page:
    advice = about["advice"]
    if "basis" not in advice:
        return format_1_page(about, tables)
    basis = advice_tables.basis_table(advice)
    if not advice["retention"]["recommended"]:
        return Page(_TITLE, [Section("The evidence", tables=[basis])], "advice.html", {"memo": None})
    evidence = Section("The evidence", tables=[basis, *advice_tables.evidence_tables(advice)])
    played = dict.fromkeys(row["scenario"] for row in advice["retention"]["curves"])
    first_page = {
        "memo": advice_tables.memo_table(advice),
        "variations": advice_tables.variations_table(advice) if advice["variations"] else None,
        "footing": " ".join(f"{name}: {fact}." for name, fact in basis.rows if name in _FOOTING),
        "legend": " ".join(_SCENARIOS[scenario] for scenario in played),
    }
    chart = Section("", [("Profit, by how much we train on", profit_by_length(advice))])
    return Page(_TITLE, [chart, evidence], "advice.html", first_page)
