"""Write loans.csv: four years of made-up borrowers for the analyst's tutorial, with gaps and categories."""

import numpy as np
import polars as pl

ROWS, DAYS = 12_000, 1461

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    income, debt, late = rng.lognormal(10.5, 0.4, ROWS), rng.beta(2, 5, ROWS), rng.poisson(0.6, ROWS)
    purpose, day = rng.choice(["car", "home", "study", "business"], ROWS), rng.integers(0, DAYS, ROWS)
    region = np.where(
        np.log(income) + rng.normal(0, 0.6, ROWS) < 10.2, "north", rng.choice(["south", "east"], ROWS)
    )
    drift = day / DAYS - 0.5  # Over the years, debt comes to matter more and late payments less.
    odds = (
        2.3
        + 2.0 * (np.log(income) - 10.5)
        - (7 + 5 * drift) * (debt - 0.3)
        - (1.2 - 1.0 * drift) * (late - 0.6)
        - 0.8 * (purpose == "business")
    )
    columns = {
        "loan_id": np.arange(10001, 10001 + ROWS),
        "opened": np.datetime64("2021-01-01") + day,
        "region": region,
        "purpose": purpose,
        "income": np.where(rng.random(ROWS) < 0.05, np.nan, income.round(-2)),
        "debt_ratio": debt.round(2),
        "late_payments": late,
        "principal": rng.integers(5, 60, ROWS) * 100,
        "status": np.where(odds + rng.logistic(size=ROWS) > 0, "repaid", "default"),
    }
    pl.DataFrame(columns, nan_to_null=True).write_csv("loans.csv")
