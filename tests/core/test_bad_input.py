import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import FIVE

import strategic_usage as su
from strategic_usage.core import limits

HARD = su.HardMargin()
BANK = su.Service(HARD)

MISTAKES = {
    "row 1, column 0 is NaN": lambda: su.Population([0, np.nan], [1, -1]),
    "row 0, column 1 is infinite": lambda: su.Population([[0, -np.inf]], [1]),
    "must be numbers": lambda: su.Population(["a", "b"], [1, -1]),
    "at least one row": lambda: su.Population([], []),
    "wrong length": lambda: su.Population([0, 1], [1]),
    "3 values": lambda: su.Population([0, 1, 2], [1, 0, -1]),
    "which one is good": lambda: su.Population([0, 1], [0, 1]),
    "row 1 has -2": lambda: su.Population([0, 1], [1, -1], amount=[1, -2]),
    "90 groups": lambda: su.Population(range(90), [1] * 90, group=range(90)),
    "one or more services": lambda: su.Market(FIVE, []),
    "a list of": lambda: su.Market(FIVE, BANK),
    "q must be a number above 1": lambda: su.BestResponse(q=1),
    "p must be a number at least 0": lambda: su.Discount(-0.1),
    "not nan": lambda: su.Discount(np.nan),
    "window must be a whole number": lambda: su.Window(1.5),
    "gamma": lambda: su.RBF(0),
    "did you mean 'penalised'": lambda: su.HardMargin(bias="penalized"),
    "Start row 5 is out of range": lambda: su.Market(FIVE, [su.Service(HARD, start=su.Rows([0, 5]))]),
    "Start row -1": lambda: su.Market(FIVE, [su.Service(HARD, start=su.Rows([-1]))]),
    "takes 1 features": lambda: su.Market(FIVE, [su.Service(HARD, start=su.LinearModel([1]))]),
    "no starting rows": lambda: su.Service(HARD, start=su.LinearModel([1]), keep_start=True),
    "is a class": lambda: su.Service(su.HardMargin),
    "such as su.Discount": lambda: su.Service(HARD, "none"),
    "needs one feature": lambda: su.Market(FIVE, [su.Service(su.HardMargin(su.Threshold()))]),
    "names service 1": lambda: su.Market(FIVE, [BANK], pools=[[0, 1]]),
    "lists of service numbers": lambda: su.Market(FIVE, [BANK] * 2, pools=[0, 1]),
    "tolerance": lambda: su.Market(FIVE, [BANK], tolerance=1e-9),
    "below 1": lambda: su.Market(FIVE, [BANK], holdout=1),
    "offset": lambda: su.Schedule(2, 2),
    "rounds": lambda: su.simulate(su.Market(FIVE, [BANK]), rounds=0),
    "seed": lambda: su.simulate(su.Market(FIVE, [BANK]), seed=-1),
    "above the limit": lambda: su.Market(su.Population(np.zeros(10**6), np.ones(10**6)), [BANK] * 501),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_names_its_cause(cause):
    with pytest.raises(su.InputError, match=cause):
        MISTAKES[cause]()


def test_a_run_that_cannot_fit_is_refused_with_its_size(monkeypatch):
    monkeypatch.setattr(limits, "free_memory", lambda: 1e8)
    market = su.Market(su.Population(np.zeros(10**5), np.ones(10**5)), [BANK] * 100)
    with pytest.raises(su.InputError, match=r"needs about 0\.\d GB of memory, and 0.1 GB is free"):
        su.simulate(market)


def test_features_are_shared_and_the_callers_array_stays_writable():
    x = np.zeros((3, 2))
    people = su.Population(x, [True, False, True])
    assert np.shares_memory(people.x, x) and x.flags.writeable and not people.x.flags.writeable
    assert list(people.y) == [1, -1, 1]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_new_rows_are_matched_by_column_name(frame):
    people = su.Population(frame({"a": [1, 2], "b": [0.5, 1.5]}), frame({"y": [True, False]})["y"])
    assert people.encode(frame({"b": [7.0], "other": ["x"], "a": [3]})).tolist() == [[3, 7]]


def test_break_even_stakes_weigh_the_amounts():
    people = su.Population([0, 1, 2], [1, 1, -1], amount=[1, 5, 2])
    assert su.Stakes.break_even(people) == su.Stakes(1, 3)
    assert su.Stakes.break_even(people, cost=6) == su.Stakes.break_even(people, gain=2) == su.Stakes(2, 6)
