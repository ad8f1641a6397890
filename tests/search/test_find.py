"""What `find` returns is checked by playing it again, in the engine and from the script that it prints."""

import sys
from dataclasses import replace

import numpy as np
import pytest

import strategic_usage as su

MEMORY = su.Discount(0.5)


def cycles(run):
    return run.outcome.kind == "cycle"


def breaks_theorem_5(run):
    bound = len(run.market.population) * len(run.market.services)
    return run.outcome.kind != "zero_loss" or run.outcome.round > bound


def printed_run(capsys):
    exec(capsys.readouterr().out, names := {})
    return names["run"]


def test_a_cycle_without_memory_is_as_small_as_can_be(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    market = su.find(cycles, memory=su.Discount(0))
    assert cycles(su.simulate(market)) and cycles(printed_run(capsys))
    assert (len(market.population), len(market.services)) == (3, 1)
    assert set(market.population.x.flat) <= set(range(-3, 4))
    assert not list(tmp_path.iterdir())


def test_a_cycle_under_a_window_of_two(capsys):
    market = su.find(cycles, memory=su.Window(2))
    assert printed_run(capsys).outcome.period >= 3  # In any shorter cycle, nobody is ever forgotten.
    for j in range(len(market.services)) if len(market.services) > 1 else ():
        assert not cycles(su.simulate(replace(market, services=np.delete(market.services, j))))


def test_a_relapse_without_stickiness():
    market = su.find(lambda run: run.relapses, memory=MEMORY, learner=su.HardMargin(sticky=False), quiet=True)
    flags = [state.zero_loss for state in su.simulate(market).states()]
    assert flags != sorted(flags)


@pytest.mark.parametrize(
    "options",
    [{}, {"separable": False}, {"learner": su.HardMargin(su.Threshold()), "features": 1}],
    ids=["planes", "any labels", "thresholds"],
)
def test_nothing_against_theorem_5(options, capsys):
    assert su.find(breaks_theorem_5, memory=MEMORY, tries=80, **options) is None
    assert "None qualifies." in capsys.readouterr().out


def test_markets_that_cannot_be_played_do_not_pass_for_evidence(capsys):
    def contradictory(market):
        people = su.Population([[0], [0]], [1, -1])
        return su.Market(people, [su.Service(su.HardMargin(), start=su.LinearModel([0], 1))])

    assert su.find(lambda run: True, adapt=contradictory, tries=10) is None
    assert capsys.readouterr().out.startswith("Markets judged: 0. None qualifies. Passed over")


class Forgetful(su.Memory):
    def __init__(self, least):
        self.least = least

    def update(self, held, observed, fit, context):
        return su.Held(observed > self.least)


def test_the_script_makes_plain_parts_and_named_features_again(capsys):
    def named(market):
        people = su.Population(market.population.x, market.population.y, feature_names=["price"])
        return replace(market, population=people)

    su.find(lambda run: True, memory=Forgetful(0.25), features=1, adapt=named)
    exec(capsys.readouterr().out, names := {"Forgetful": Forgetful})
    assert names["services"][0].memory.least == 0.25
    assert list(names["people"].feature_names) == ["price"]


def test_the_time_to_zero_loss_leaves_out_cycles_and_collapses():
    options = {"memory": su.Discount(0), "users": 3, "services": 1, "tries": 40, "quiet": True}
    assert su.find(lambda run: run.row()["outcome"] != "zero_loss", maximise="outcome_round", **options)
    assert not su.find(
        lambda run: run.row()["outcome"] != "zero_loss", maximise="time_to_zero_loss", **options
    )


def test_the_highest_figure_among_those_that_meet_the_condition():
    def users(run):
        return len(run.market.population)

    market = su.find(lambda run: users(run) < 6, maximise=users, features=1, rounds=1, tries=60, quiet=True)
    assert len(market.population) == 5


def test_the_script_has_every_policy(capsys):
    def adapt(market):
        services = [replace(service, delay=1, schedule=su.Schedule(2, 1)) for service in market.services]
        people = su.Population(market.population.x, market.population.y, group=market.population.y > 0)
        return replace(market, population=people, services=services, pools=[[0, 1]], stakes=su.Stakes(1, 3))

    options = {"learner": su.HardMargin(su.RBF(0.5)), "choice": su.BestResponse(3, ties="random")}
    market = su.find(lambda run: run.rounds > 2, services=2, features=1, adapt=adapt, **options)
    again = printed_run(capsys).market
    assert replace(again, population=market.population) == market
    assert again.population.groups.names == market.population.groups.names
    assert again.population.x.tolist() == market.population.x.tolist()


def test_the_seed_decides_what_is_tried():
    def tried(seed):
        seen = []
        su.find(lambda run: seen.append(run.market.population.x.tolist()), rounds=1, tries=5, seed=seed)
        return seen

    assert tried(1) == tried(1) != tried(2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"condition": None}, "needs a condition"),
        ({"memroy": MEMORY}, "did you mean 'memory'"),
        ({"memory": "window:2"}, "not a su.Memory"),
        ({"users": 10**6}, "from 2 to 50 users"),
        ({"users": (2, 5)}, "unless it is a range"),
        ({"services": range(3)}, "from 1 to 10 services"),
        ({"maximise": "outcome_rund"}, "did you mean 'outcome_round'"),
        ({"maximise": lambda run: run.outcome}, "must give a number"),
        ({"maximise": lambda run: np.inf}, "finite number"),
        ({"tries": 0}, "tries"),
    ],
)
def test_mistakes(arguments, message):
    with pytest.raises(su.InputError, match=message):
        su.find(**{"condition": lambda run: True, **arguments})


def test_an_error_in_the_condition_is_the_callers_own_and_comes_with_its_market():
    seen = []
    with pytest.raises(ZeroDivisionError) as raised:
        su.find(lambda run: seen.append(run.market.population.x.tolist()) or 1 / 0)
    exec(raised.value.__notes__[0].partition("\n")[2], names := {})
    assert [names["people"].x.tolist()] == seen


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "hypothesis", None)
    with pytest.raises(su.InputError, match="Hypothesis is not installed"):
        su.find(cycles)
