"""Write loans.csv: made-up borrowers for the analyst's tutorial, with gaps, dates and categories."""

import numpy as np
import polars as pl

if __name__ == "__main__":
    rng, rows = np.random.default_rng(0), 3000
    income, debt, late = rng.lognormal(10.5, 0.4, rows), rng.beta(2, 5, rows), rng.poisson(0.6, rows)
    purpose = rng.choice(["car", "home", "study", "business"], rows)
    odds = 4.2 + 1.5 * (np.log(income) - 10.5) - 5 * debt - 1.1 * late - 0.8 * (purpose == "business")
    columns = {
        "loan_id": np.arange(10001, 10001 + rows),
        "opened": np.datetime64("2023-01-01") + rng.integers(0, 700, rows),
        "region": rng.choice(["north", "south", "east"], rows),
        "purpose": purpose,
        "income": np.where(rng.random(rows) < 0.05, np.nan, income.round(-2)),
        "debt_ratio": debt.round(2),
        "late_payments": late,
        "principal": rng.integers(5, 60, rows) * 100,
        "status": np.where(odds + rng.logistic(size=rows) > 0, "repaid", "default"),
    }
    pl.DataFrame(columns, nan_to_null=True).write_csv("loans.csv")
