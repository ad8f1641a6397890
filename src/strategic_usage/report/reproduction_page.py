"""The page of the reproduction."""

from strategic_usage.report.claims_table import claims_table
from strategic_usage.report.run_page import case_sections
from strategic_usage.report.section import About, Page, Section, Tables


def reproduction_page(about: About, tables: Tables) -> Page:
    claims = Section("Expected and obtained", tables=[claims_table(tables["claims"].to_dicts())])
    return Page(
        "Strategic Usage in a Multi-Learner Setting, reproduced", [claims, *case_sections(about, tables)]
    )
