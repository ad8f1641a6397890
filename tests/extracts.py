"""A lender's extracts: 6,000 loans over 36 months with no drift, and the same spoiled in one way each."""

from functools import cache

import numpy as np
import polars as pl

ROWS, DAYS, START = 6000, 1095, np.datetime64("2021-01-01")
READING = {"label": "status", "good": "repaid", "bad": "default", "amount": "principal", "date": "opened"}


@cache
def extracts(seed):
    rng = np.random.default_rng(seed)
    day, z = np.sort(rng.integers(DAYS, size=ROWS)), rng.standard_normal((ROWS, 3))
    month = (START + day).astype("M8[M]").astype(int) - START.astype("M8[M]").astype(int)
    luck = 1.9 + z @ [1.2, -0.8, 0.4] + rng.logistic(size=ROWS)
    bad, income = luck < 0, np.exp(10.5 + 0.4 * z[:, 0]).round(-1)
    principal, status = rng.integers(5, 60, ROWS) * 100, np.where(bad, "default", "repaid")
    base = pl.DataFrame(
        {
            "opened": START + day,
            "income": income,
            "debt_ratio": (0.4 + 0.1 * z[:, 1]).round(3),
            "years_in_job": np.exp(1.5 + 0.5 * z[:, 2]).round(1),
            "principal": principal,
            "status": status,
        }
    )

    def table(**columns):
        return base.with_columns(pl.Series(name, own, nan_to_null=True) for name, own in columns.items())

    def chance(share):
        return rng.random(ROWS) < share

    def status_at(log_odds):
        return np.where(luck + log_odds < 0, "default", "repaid")

    def from_month(first, values, before=np.nan):
        return np.where(month >= first, values, before)

    declined = z[:, 0] + rng.normal(0, 0.75, ROWS) < -0.85
    running = (month >= 24) & ~bad & chance(0.85)
    shows = day + rng.integers(90, 365, ROWS)  # When a default would show.
    repays = np.where(chance(0.15), rng.integers(30, 365, ROWS), 365)
    closes = day + np.where(bad, rng.integers(60, 240, ROWS), repays)
    vintages = base.with_columns(pl.col("opened").dt.truncate("1mo"))
    zoned = pl.col("opened").cast(pl.Datetime).dt.replace_time_zone("Europe/Berlin")
    slump = status_at(np.where(month >= 24, -1, 0.5))
    loan, age = np.repeat(np.arange(500), 12), np.tile(np.arange(12), 500)
    panel = {
        "loan_id": 70000 + loan,
        "opened": (START.astype("M8[M]") + rng.integers(25, size=500)[loan] + age).astype("M8[D]"),
        **{f"score_{k}": rng.standard_normal(500).round(3)[loan] for k in range(12)},
        "principal": principal[loan],
        "status": rng.choice(["default", "repaid"], 500, p=[0.2, 0.8])[loan],
    }
    huge = np.arange(ROWS) == np.argmax(luck * (month == 30))
    lost, typo = (month >= 22) & (month < 32), np.arange(ROWS) == 0
    nearly_all = np.arange(ROWS) % 10 > 0
    return {
        "base": base,
        "declined": table(status=np.where(declined, "declined", status)),
        "unlabelled": table(status=np.where(declined, "", status)),
        "declined-twin": base.filter(~declined),
        "running": table(status=np.where(running, "running", status)),
        "all-running": table(status=from_month(24, "running", status)),
        "unlabelled-and-running": table(status=np.where(declined | running, "", status)),
        "first-two-years": base.filter(month < 24),
        "immature": table(status=np.where(shows > DAYS, "repaid", status)),
        "closed-only": table(closed=START + closes).filter(closes <= DAYS),
        "stray": table(opened=np.where(np.arange(ROWS) % 500 == 0, np.datetime64("2012-01-01"), START + day)),
        "stray-twin": base.filter(np.arange(ROWS) % 500 != 0),
        "gap": base.filter((month < 22) | (month > 30)),
        "two-days-more": base.filter(day < DAYS - 29),
        "blackout": table(status=np.where(lost, "repaid", status)),
        "near-blackout": table(status=np.where(lost & nearly_all, "repaid", status)),
        "blank-defaults": table(status=np.where(lost & nearly_all & bad, "", status)),
        "renamed": table(status=np.where((month < 12) & bad, "Charged Off", status)),
        "revolving": table(status=np.where(~bad & (np.arange(ROWS) % 5 < 3), "Current", status)),
        "closed-with-a-typo": table(closed=START + closes + 3652 * typo).filter(closes <= DAYS),
        "cents": table(principal=from_month(24, 100 * principal, principal)),
        "points": table(margin=20 + z[:, 1]),
        "autumns": base.filter(month % 12 // 3 == 3),
        "scattered": table(opened=START + np.where(np.arange(ROWS) % 1500 == 0, DAYS + day // 15, day)),
        "late-leak": table(calls=from_month(22, bad * rng.integers(1, 9, ROWS))),
        "late-leak-of-two": table(paid=from_month(22, principal * np.where(bad, rng.random(ROWS), 1.1))),
        "overwritten": table(debt_ratio=np.where((month >= 27) & bad, 1, 0) + base["debt_ratio"].to_numpy()),
        "unit-change": table(income=from_month(24, income, income / 1000)),
        "monthly-income": table(income=np.where(day < 745, income, income / 12)),
        "huge-amount": table(principal=np.where(huge, 999999999, principal)),
        "huge-twin": base.filter(~huge),
        "refunds": table(principal=np.where(np.arange(ROWS) % 100 == 7, -principal, principal)),
        "refunds-twin": base.filter(np.arange(ROWS) % 100 != 7),
        "counter": table(systemloanid=301_000_000 + np.cumsum(rng.integers(1, 40, ROWS)), status=slump),
        "slump": table(status=slump),
        "base-rate": table(
            rate=from_month(24, 4.0, 1.0) + month / 100,
            status=np.where(chance(from_month(24, 0.4, 0.1)), "default", "repaid"),
        ),
        "panel": pl.DataFrame(panel),
        "vintages": vintages,
        "zoned": vintages.with_columns(zoned.dt.strftime("%Y-%m-%d %H:%M:%S%:z")),
        "unix-seconds": table(
            opened=(START + day).astype("M8[s]").astype(int) + rng.integers(86400, size=ROWS)
        ),
        "day-numbers": table(opened=44197 + day),
        "period-numbers": table(opened=month + 1),
        "eleven-months": base.filter(month < 11),
        # These are honest.
        "growth": base.filter(chance(np.exp((day - DAYS) / 250))),
        "bursts": base.filter(chance(np.where(day % 180 < 20, 1, 0.1))),
        "weekdays": base.filter(np.is_busday(START + day)),
        "seasons": table(status=status_at(np.sin(month * np.pi / 6))),
        "downturn": table(status=status_at(-1.5 * np.exp(-(((month - 20) / 5) ** 2)))),
        "rate-halves": table(status=status_at(from_month(27, 1.1, 0))),
        "late-column": table(score=from_month(22, z @ [1.2, -0.8, 0.4] + rng.normal(0, 0.3, ROWS))),
        "late-after-a-filler": table(limit=from_month(22, income / 10, -1)),
        "fivefold": table(income=from_month(24, 5 * income, income)),
        "base-rate-jumps": table(rate=from_month(18, 4.0, 0.1)),
        "paid-out": table(paid_out=START + day + rng.integers(60, size=ROWS)),
        "all-closed": table(closed=START + closes),
        "more-declined": table(status=np.where(chance(from_month(24, 0.6, 0.2)), "Declined", status)),
        "not-approved": table(status=np.where(chance(from_month(24, 0.6, 0.2)), "Not approved", status)),
        "calm-year": table(status=status_at(1.1 * (month // 12 == 1))),
        "two-downturns": table(status=status_at(-1.5 * (abs(month - 18) > 12))),
        "last-paid": table(last_paid=START + np.minimum(day + np.where(bad, 90, 1000), DAYS)),
    }
