"""The paper's results, and this project's own on `SupportOnly`, on random separable markets."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import rounds, separable
from hypothesis import given, settings
from hypothesis import strategies as st

import strategic_usage as su
from strategic_usage.search.markets import small_markets

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


@st.composite
def markets(draw, memories=(su.Discount(0.01), su.Discount(3), su.Everything())):
    """Those that `find` tries, whose whole numbers make ties, and others in general position."""
    utility, loss = draw(st.sampled_from([("capped", "hinge"), ("binary", "zero-one")]))
    memory = draw(st.sampled_from(memories))
    learner = su.HardMargin(
        draw(st.sampled_from([su.Linear(), su.RBF(0.7), su.Polynomial()])),
        draw(st.sampled_from(["free", "penalised"])),
        "least-norm" if memory == su.SupportOnly() else draw(st.sampled_from(["least-norm", "least-change"])),
        loss,
    )
    choice = su.BestResponse(draw(st.floats(1.1, 4)), utility, draw(st.sampled_from(["even", "random"])))
    if draw(st.booleans()):
        return draw(small_markets(learner=learner, memory=memory, choice=choice))
    people = separable(draw(st.integers(0, 10**6)), draw(st.integers(2, 25)), draw(st.integers(1, 4)))
    return su.Market(people, [su.Service(learner, memory)] * draw(st.integers(1, 4)), choice)


def _seen(state):
    return np.column_stack([own.held.seen for own in state.services])


def _wrong(state):
    y, scores = state.market.population.y[:, None], state.scores
    hinge = state.market.learners[0].loss_function == "hinge"
    return y * scores < 1 - 1e-6 if hinge else (scores > 1e-6) != (y > 0)


ANY_MEMORY = (su.Discount(0), su.Discount(0.5), su.Window(2), su.SupportOnly())


@seeded
@given(markets(ANY_MEMORY))
def test_lemma_2_a_retrained_service_has_no_loss_on_those_it_remembers(market):
    for state in rounds(market, 8):
        assert not (_wrong(state) & _seen(state)).any()


@seeded
@given(markets(ANY_MEMORY))
def test_proposition_3_zero_loss_lasts(market):
    flags = [state.zero_loss for state in rounds(market, 15)]
    assert flags == sorted(flags)


@seeded
@given(markets())
def test_lemma_4_a_round_of_familiar_users_is_zero_loss(market):
    familiar = [state for state in rounds(market, 30) if not ((state.usage > 0) & ~_seen(state)).any()]
    assert all(state.zero_loss for state in familiar)


@seeded
@given(markets())
def test_theorem_5_memory_reaches_zero_loss_by_round_n_times_m(market):
    outcome = su.simulate(market, len(market.population) * len(market.services) + 1).outcome
    assert outcome.kind == "zero_loss" and outcome.proved


@seeded
@given(markets([su.SupportOnly()]))
def test_support_only_converges_on_a_few_records(market):
    run = su.simulate(market, 500)
    assert run.outcome.kind == "zero_loss" and run.outcome.proved
    if market.learners[0].kernel == su.Linear():
        assert run.history["records"].max() <= market.population.x.shape[1] + 1


@pytest.mark.parametrize("policy", ["pool", "delay", "round robin", "arrivals", "audit", "keep start"])
@settings(seeded, max_examples=15)
@given(market=markets())
def test_memory_still_reaches_zero_loss_under(policy, market):
    count, service = len(market.services), market.services[0]
    changes = {
        "pool": {"pools": [range(0, count, 2)]},
        "delay": {"services": [replace(service, delay=j + 1) for j in range(count)]},
        "round robin": {"services": [replace(service, schedule=su.Schedule(count, j)) for j in range(count)]},
        "arrivals": {"arrivals": su.Arrivals(0.4, 0.5)},
        "audit": {"services": [replace(service, audit=0.2)] * count},
        "keep start": {"services": [replace(service, start=None, keep_start=True)] * count},
    }
    outcome = su.simulate(replace(market, **changes[policy]), 600).outcome
    assert outcome.kind == "zero_loss" and outcome.proved
