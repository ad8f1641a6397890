import json

import numpy as np
import oracle
import pytest
from helpers import rounds, separable

import strategic_usage as su
from strategic_usage.paper import markets, read_banknote

KERNELS = {
    "linear": (su.HardMargin(), oracle.linear, True),
    "penalised": (su.HardMargin(bias="penalised"), oracle.linear_with_constant, False),
    "rbf": (su.HardMargin(su.RBF(0.5)), oracle.rbf(0.5), True),
    "not sticky": (su.HardMargin(sticky=False), oracle.linear, True),
}
MEMORIES = {
    su.Discount(0): 1,
    su.Discount(0.5): np.inf,
    su.Window(2): 2,
    su.Everything(): np.inf,
    su.SupportOnly(): "support",
}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("memory", MEMORIES, ids=repr)
@pytest.mark.parametrize("kind", KERNELS)
def test_random_markets_play_as_the_oracle_does(kind, memory, seed):
    learner, kernel, free_bias = KERNELS[kind]
    people, q = separable(seed, 20 + 15 * seed, 2 + seed % 3), 1.5 + seed / 2
    states = rounds(
        su.Market(people, [su.Service(learner, memory)] * (1 + seed % 4), su.BestResponse(q)), 10, seed
    )
    expected = oracle.rounds(
        people.x,
        people.y,
        states[0].scores,
        kernel,
        memory=MEMORIES[memory],
        q=q,
        free_bias=free_bias,
        sticky=learner.sticky,
    )
    for state, following, theirs in zip(states, states[1:], expected, strict=False):
        np.testing.assert_allclose(state.scores, theirs.scores, atol=1e-6, rtol=0)
        np.testing.assert_allclose(state.usage, theirs.usage, atol=1e-6, rtol=0)
        assert (state.zero_loss, following.records) == (theirs.zero_loss, list(theirs.kept))
        if memory == su.SupportOnly() and free_bias and 1 in theirs.kept:
            break  # Any one row supports a constant model, so the choices may part here.


def test_banknote_follows_every_exact_trajectory(banknote, shared_reference):
    people = read_banknote(banknote)
    lines = shared_reference("banknote_expected.jsonl").read_text().splitlines()
    assert len(lines) == 20
    for line in map(json.loads, lines):
        assert markets.start_rows(people, line["services"], line["seed"]) == line["start_rows"]
        market = markets.banknote(
            people,
            su.Discount(line["p"]),
            line["services"],
            line["seed"],
            line["gamma"],
            line["start_gamma"] == "scale",
        )
        assert su.simulate(market).outcome.to_dict() == line["outcome"] | {"proved": True}
        history = su.simulate(market, 15, stop_early=False).history
        for column in "good_usage", "bad_usage":
            np.testing.assert_allclose(history[column], np.ravel(line[column]), atol=1e-4, rtol=0)


def test_banknote_never_relapses_however_small_the_weights_get(banknote):
    people = read_banknote(banknote)
    run = su.simulate(markets.banknote(people, su.Discount(0.01)), 2000, stop_early=False)
    assert (run.rounds, run.outcome, run.relapses) == (2000, su.ZeroLoss(5), ())
    assert run.totals["bad_usage"][5:].max() == 0
