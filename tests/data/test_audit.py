"""Copied rows and leaks are found, and honest tables are left alone."""

import numpy as np
import polars as pl
import pytest

import strategic_usage as su

ROWS = 2000
RNG = np.random.default_rng(0)
GOOD = RNG.random(ROWS) < 0.8
NOISE = {f"v{k}": RNG.normal(size=ROWS).round(3) for k in range(8)}
LENT = RNG.lognormal(9, 1, ROWS).round()
SHORT = np.where(GOOD, 1, RNG.uniform(0.1, 0.9, ROWS))
FEES = RNG.lognormal(9, 1, ROWS).round()
KIND = RNG.integers(2, size=ROWS)


def read(columns, **options):
    return su.read_population(pl.DataFrame(columns), label="y", good=True, **options)


@pytest.mark.parametrize("copied", ["thirty bad rows", "every row"])
def test_copies_are_one_customer(copied):
    others = np.tile(np.flatnonzero(~GOOD)[:30], 20) if copied == "thirty bad rows" else np.arange(ROWS)
    rows = RNG.permutation(np.concatenate([np.arange(ROWS), others]))
    people = read(pl.DataFrame(NOISE | {"y": GOOD})[rows].with_row_index("id"))
    assert len(set(people.identities)) == len(set(zip(people.identities, rows))) == ROWS
    assert any(f"{len(others):,} rows are copies" in note for note in people.notes)


def test_one_customers_values_are_not_named():
    rows = np.concatenate([np.arange(ROWS), np.tile(np.flatnonzero(~GOOD)[:12], 40)])
    table = pl.DataFrame(NOISE | {"job": [f"job {k}" if k < 100 else "cook" for k in range(ROWS)], "y": GOOD})
    for people in read(table[rows]), read(table.with_row_index("who")[rows], id="who"):
        shown = {name.partition("=")[2].partition(" ")[0] for name in people.feature_names}
        assert shown == {"", "(rare", "(other)", "cook"} and "job 1" not in " ".join(people.notes)


def test_rows_that_repeat_naturally_are_strangers():
    branch, grade = RNG.integers(60, size=ROWS), RNG.integers(7, size=ROWS)
    independent = {"branch": branch, "grade": grade}
    nested = independent | {"state": branch // 2, "region": branch // 6, "rate": 1.5 * grade}
    for columns in (independent | {"y": GOOD}, independent | {"y": grade > 1}, nested | {"y": GOOD}):
        assert read(columns).identities is None


def test_a_customer_is_known_by_id_and_a_gap_is_nobody_else():
    columns = {"x": [1, 2, 3, 5, 8, 9], "who": ["a1", "A1", " a1", None, "", None], "w": [0.5, 2, 3, 1, 1, 1]}
    people = read(columns | {"y": [True, False] * 3}, id="who", weight="w")
    assert people.identities[0] == people.identities[2] and len(set(people.identities)) == 5
    assert people.weights.tolist() == columns["w"] and list(people.origin.columns) == ["x"]


@pytest.mark.parametrize(
    "leak",
    [
        {"recovered": np.where(GOOD, 0, LENT)},
        {"lent": LENT, "repaid": LENT * SHORT},
        {"lent": LENT, "repaid": LENT * SHORT * RNG.uniform(1, 1.2, ROWS)},
        {"lent": LENT, "fees": FEES, "repaid": (LENT + FEES) * SHORT},
        {"in_court": ~GOOD & (KIND == 0), "sold": ~GOOD & (KIND == 1)},
        {"planned": KIND, "happened": np.where(GOOD, KIND, 1 - KIND)},
    ],
    ids=["alone", "equal", "ratio", "sum", "either", "mismatch"],
)
def test_a_leak_is_named_until_it_is_trusted_or_dropped(leak):
    columns = NOISE | leak | {"y": GOOD}
    people = read(columns)
    assert people.origin.leaks == tuple(leak)
    warnings = " ".join(note for note in people.notes if note.startswith("Warning"))
    assert all(name in warnings for name in leak)
    trusted = read(columns, trust=list(leak))
    assert not trusted.origin.leaks and not trusted.notes[-1].startswith("Warning")
    assert not read(columns, drop=list(leak)).origin.leaks


@pytest.mark.parametrize("seed", range(5))
def test_strong_honest_columns_are_no_leak(seed):
    people = su.noisy(1000, 2 + seed, signal=4, seed=seed)
    assert not read(pl.DataFrame(people.x).with_columns(y=people.y > 0)).origin.leaks


@pytest.mark.parametrize(
    ("name", "label", "good"),
    [("data_banknote_authentication.txt", 5, 1), ("spambase.data", 58, 0), ("german.data", 21, 1)],
)
def test_honest_public_tables_raise_no_alarm(shared_data, name, label, good):
    people = su.read_population(shared_data(name), label=label, good=good)
    assert not people.origin.leaks and people.identities is None
