"""The default model against optbinning's scorecard, and its preparation against QuantileTransformer.

    python -m venv ../optbinning && ../optbinning/bin/pip install optbinning
    python benchmarks/scorecard.py auc --data ../shared/data --optbinning ../optbinning/bin/python
    python benchmarks/scorecard.py speed

Both sides learn everything, their preparation included, from 70% of the rows, and are scored on the rest.
"""

import argparse
import subprocess
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import QuantileTransformer
from timing import clock, heading, seconds, show, target

import strategic_usage as su
from strategic_usage.learners.cross_validation import choose_C

SPLITS = 3
TOLERANCE = 0.005
BARE = {"has_header": False}
LEAKS = ["total_pymnt", "recoveries", "last_pymnt_d", "loan_status"]

# The file; its label's place, and the good value; columns that neither side gets; how Polars reads it.
DESIGNED_ON = [
    ("german.data", -1, 1, [], BARE | {"separator": " "}),
    ("bank.csv", -1, "yes", [], {"separator": ";"}),
    ("taiwan_default.csv", -1, 0, ["ID"], {"skip_rows": 1}),
    ("spambase.data", -1, 0, [], BARE),
    ("cs-training.csv.zip", 1, 0, [""], {}),
]
OTHERS = [
    ("crx.data", -1, "+", [], BARE),
    ("lending_club.csv", -1, 0, [*LEAKS, "issue_d", "earliest_cr_line"], {}),
    ("bank_dated.csv", -1, "yes", ["month", "duration"], {"separator": ";"}),
    ("electricity.csv", -1, "UP", ["date"], {}),
    ("agaricus-lepiota.data", 0, "e", [], BARE),
    ("data_banknote_authentication.txt", -1, 1, [], BARE),
]


def tables(folder):
    for name, place, good, dropped, options in DESIGNED_ON + OTHERS:
        source = folder / name
        if source.suffix == ".zip":
            source = zipfile.Path(source, source.stem)
        table = pl.read_csv(source.read_bytes(), infer_schema_length=None, null_values=["NA", "?"], **options)
        label = table.columns[place]
        yield name, table.with_columns(good=(pl.col(label) == good).cast(int)).drop(label, *dropped)
    x, y = load_breast_cancer(return_X_y=True)
    yield "breast_cancer", pl.DataFrame(x).with_columns(good=y)


def our_auc(train, test):
    people = su.read_population(train, label="good", good=1)
    model = LogisticRegression(C=choose_C(people), solver="newton-cholesky").fit(people.x, people.y)
    return roc_auc_score(test["good"], model.decision_function(people.encode(test)))


def their_aucs(python, splits):
    with tempfile.TemporaryDirectory() as folder:
        parts = {
            Path(folder, f"{k}.csv"): part for k, part in enumerate(p for split in splits for p in split)
        }
        for path, part in parts.items():
            part.write_csv(path)
        script = Path(__file__).with_name("weight_of_evidence.py")
        done = subprocess.run([python, script, *parts], check=True, stdout=subprocess.PIPE, text=True)
    return [float(line) for line in done.stdout.splitlines()[-len(splits) :]]


def splits_of(table):
    for seed in range(SPLITS):
        parts = train_test_split(
            np.arange(len(table)), test_size=0.3, random_state=seed, stratify=table["good"]
        )
        yield [table[rows] for rows in parts]


def accuracy(folder, python, only):
    heading("table", "ours", "optbinning", "difference", "target")
    for name, table in tables(folder):
        if only and name not in only:
            continue
        splits = list(splits_of(table))
        ours, theirs = np.mean([our_auc(*split) for split in splits]), np.mean(their_aucs(python, splits))
        lead = ours - theirs
        show(name, f"{ours:.3f}", f"{theirs:.3f}", f"{lead:+.3f}", target(lead, -TOLERANCE, "", least=True))


def speed():
    """Ours is all of `read_population`, with its search for copies and leaks."""
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=(1_000_000, 30))
    table = pl.DataFrame(x).with_columns(good=rng.random(len(x)) < 0.8)
    ours = seconds(lambda: su.read_population(table, label="good", good=True), 2)
    theirs = seconds(lambda: QuantileTransformer().fit_transform(x), 2)
    heading("preparing", "ours", "QuantileTransformer", "target")
    show("1,000,000 × 30 numbers", clock(ours), clock(theirs), target(ours / theirs, 1, "×"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    sections = parser.add_subparsers(dest="section", required=True)
    sections.add_parser("speed")
    auc = sections.add_parser("auc")
    auc.add_argument("only", nargs="*", metavar="TABLE", help="by default, all")
    auc.add_argument("--data", type=Path, required=True, help="the folder with the tables")
    auc.add_argument("--optbinning", required=True, help="a Python that has optbinning")
    arguments = parser.parse_args()
    if arguments.section == "auc":
        accuracy(arguments.data, arguments.optbinning, arguments.only)
    else:
        speed()
