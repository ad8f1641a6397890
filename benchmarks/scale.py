"""Large populations, growth with size, and the time to start."""

import os
import sys
import tempfile
from pathlib import Path

import baseline
import numpy as np
import polars as pl
from ratios import prepared
from timing import COMMAND, alone, clock, command_seconds, heading, seconds, show, target

import strategic_usage as su

TO_ZERO_LOSS = """
import time, baseline, ratios, scale
ratios.prepared(baseline.separable(5000))(), ratios.prepared(baseline.waves(5000))()
work = {}
start = time.perf_counter()
assert ratios.prepared(work)().outcome.kind == "zero_loss"
print(time.perf_counter() - start, work.x.nbytes)
"""

MANY_ROUNDS = """
import baseline, strategic_usage as su
work = baseline.noisy(20_000, 10)
su.simulate(su.Market(su.Population(work.x, work.y), [su.Service(su.Logistic())] * 5), {})
"""


def separable_in_place(users):
    """`baseline.separable` without its temporaries, which would set the peak."""
    rng = np.random.default_rng(0)
    x, normal = rng.standard_normal((users, 54)), rng.standard_normal(54)
    normal /= np.linalg.norm(normal)
    y = np.sign(x @ normal)
    for start in range(0, users, 100_000):
        x[start : start + 100_000] += 0.02 * np.outer(y[start : start + 100_000], normal)
    return baseline.Workload(x, y, "linear", 0.5, 100, range(1))


def large(data_seed):
    work = baseline.separable(1_000_000, seed=data_seed)
    ours, product = seconds(prepared(work)), seconds(lambda: work.x @ np.ones((54, 5)), 9)
    show(
        "`separable(1_000_000)`",
        f"{clock(ours)}: {ours / product:.1f}× one `x @ W`",
        target(ours / product, 15, "×"),
    )
    time, features, peak = alone(TO_ZERO_LOSS.format("scale.separable_in_place(10_000_000)"))
    measured = f"{clock(time)}; peak memory {peak / features:.2f}× the features"
    show("`separable(10_000_000)`", measured, target(peak / features, 1.75, "×"))
    time, _, peak = alone(TO_ZERO_LOSS.format(f"baseline.waves(200_000, seed={data_seed})"))
    show("`waves(200_000)`", f"{clock(time)}; peak memory {peak / 1e9:.2f} GB", target(peak / 1e9, 4, " GB"))


def growth(data_seed):
    def time(learner, users=20_000, services=5, rounds=20):
        work = (baseline.noisy if learner.weighted else baseline.separable)(users, seed=data_seed)
        market = su.Market(su.Population(work.x, work.y), [su.Service(learner)] * services)
        return seconds(lambda: su.simulate(market, rounds, stop_early=False))

    for learner in su.Logistic(), su.HardMargin():
        usual = time(learner)
        for what, size in {"users": 200_000, "services": 50, "rounds": 200}.items():
            ratio = time(learner, **{what: size}) / usual
            show(
                f"ten times the {what}, `{type(learner).__name__}`",
                f"{ratio:.1f}× the time",
                target(ratio, 12, "×"),
            )
    (short,), (long,) = (alone(MANY_ROUNDS.format(rounds)) for rounds in (100, 1000))
    show("peak memory, 1,000 rounds less 100", f"{(long - short) / 1e6:.1f} MB", "the history")


def starting():
    ours, numpy = (
        command_seconds([*COMMAND, "--help"], 15),
        command_seconds([sys.executable, "-c", "import numpy"], 15),
    )
    show("`--help`", f"{clock(ours)}: {ours / numpy:.1f}× `import numpy`", target(ours / numpy, 3, "×"))
    time = command_seconds([*COMMAND, "demo"], 5)
    show("`demo`", clock(time), target(time, 3, " s"))
    with tempfile.TemporaryDirectory() as cache:
        time = command_seconds([*COMMAND, "demo"], 1, warm=False, env=os.environ | {"NUMBA_CACHE_DIR": cache})
    show("`demo`, the first time", clock(time), "")


def dated_rows(rows):
    """Five years of applications, of which a quarter were declined, with a column of later dates."""
    rng = np.random.default_rng(0)
    scores = rng.standard_normal((rows, 8))
    opened = np.datetime64("2018-01-01") + rng.integers(1826, size=rows)
    status = np.where(scores[:, 0] + rng.logistic(size=rows) > -2, "repaid", "default")
    return pl.DataFrame(scores.round(3)).with_columns(
        loan_id=np.arange(rows),
        opened=opened,
        closed=opened + rng.integers(30, 400, rows),
        principal=100 * rng.integers(5, 60, rows),
        channel=rng.choice(["branch", "broker", "online"], rows),
        status=np.where(rng.random(rows) < 0.25, "declined", status),
    )


def reading():
    work = baseline.noisy(1_000_000, 29)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "large.csv")
        pl.DataFrame(work.x.round(5)).with_columns(label=pl.Series(work.y > 0).cast(int)).write_csv(path)
        theirs = seconds(lambda: pl.read_csv(path), 5)
        ours = seconds(lambda: su.read_population(path, label="label", good=1, prepare="standard"), 5)
        dated_rows(1_000_000).write_csv(path)
        dated = seconds(
            lambda: su.read_population(path, label="status", good="repaid", bad="default", date="opened")
        )
    show(
        "a 1,000,000 × 30 CSV, standardised",
        f"{clock(ours)}: {ours / theirs:.1f}× Polars",
        target(ours / theirs, 2, "×"),
    )
    show("a 1,000,000 × 14 CSV of dated loans", clock(dated), "")


def main(data_seed=0):
    heading("scale", "measured", "target")
    large(data_seed)
    growth(data_seed)
    starting()
    reading()
