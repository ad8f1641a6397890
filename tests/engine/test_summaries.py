"""A summary does not depend on when a run stops, nor a score on the scale of a memory's weights."""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pytest
from helpers import noisy, rounds, separable

import strategic_usage as su


def _any_market(seed):
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    def seldom(value, otherwise=None):
        return value if rng.random() < 0.12 else otherwise

    services = [
        su.Service(
            su.HardMargin(bias=pick("free", "penalised"), sticky=seldom(False, True)),
            pick(
                su.Discount(0),
                su.Discount(0),
                su.Discount(1),
                su.Window(3),
                su.Everything(),
                su.SupportOnly(),
            ),
            su.Sample(1),
            delay=pick(0, 0, 1, 4),
            schedule=pick(su.Schedule(), su.Schedule(), su.Schedule(2, 1), su.Schedule(first=5)),
            audit=seldom(0.1, 0),
            keep_start=seldom(True, False),
            sees_everyone=seldom(True, False),
            approval_rate=seldom(0.5),
            stakes=seldom(su.Stakes(1, 3)),
        )
        for _ in range(rng.integers(2, 4))
    ]
    users = pick(6, 9, 14)
    people = separable(seed, users, 2)
    people = su.Population(
        people.x, people.y, group=np.arange(users) % 2, weights=seldom(rng.uniform(1, 3, users))
    )
    return su.Market(
        people,
        services,
        seldom(
            pick(su.WholeLoans(), su.AccuracySeeking()),
            su.BestResponse(utility=pick("capped", "binary"), ties=seldom("random", "even")),
        ),
        pools=pick([], [], [[0, 1]]),
        arrivals=seldom(su.Arrivals(0.6, pick(0, 0.5))),
        holdout=seldom(0.3, 0),
        register=seldom(su.Register(expiry=pick(None, 2), false_matches=pick(0, 0.2))),
        gaming=seldom(pick(su.Gaming(200), su.Mimicry())),
        comeback=seldom(su.Comeback(new_identity=0.5)),
    )


def test_stopping_early_changes_no_figure():
    stopped = set()
    for seed in range(150):
        try:
            early, full = (
                su.simulate(_any_market(seed), 24, seed, stop_early=stop) for stop in (True, False)
            )
        except (su.NotSeparableError, su.InputError):  # Gaming refuses some of the other parts.
            continue
        if early.rounds < 24:
            stopped.add(early.outcome.kind)
            assert early.row() | {"played": 24} == pytest.approx(full.row(), abs=1e-6)
            for column in "mean", "low", "high":
                np.testing.assert_allclose(early.summary.table[column], full.summary.table[column], atol=1e-6)
            np.testing.assert_allclose(early.summary.flows, full.summary.flows, atol=1e-6)
            late = full.totals[full.summary.rounds.start :]
            assert early.summary["records"] == pytest.approx(late["records"].mean())
    assert stopped >= {"zero_loss", "cycle"}


def test_arrivals_are_played_on_after_zero_loss():
    people = su.Population(np.repeat([2, -1, -3], [300, 200, 500]), np.repeat([1, -1], 500))
    service = su.Service(su.HardMargin(), start=su.LinearModel([1]))
    run = su.simulate(su.Market(people, [service], arrivals=su.Arrivals(0.05, 1)), 400)
    assert run.rounds == 1 and run.summary["good_shut_out"] == pytest.approx(0.4, abs=0.02)


def test_a_market_that_serves_nobody_has_collapsed():
    def run(bias):
        service = su.Service(su.HardMargin(), start=su.LinearModel([1], bias))
        return su.simulate(su.Market(su.Population([2, -2], [1, -1]), [service]))

    assert (run(-5).outcome, run(0).outcome) == (su.ZeroLoss(0),) * 2
    assert (run(-5).row()["outcome"], run(0).row()["outcome"]) == ("collapse", "zero_loss")
    assert "collapsed" in str(run(-5).summary) and "collapsed" not in str(run(0).summary)


def test_only_the_approved_have_got_in_whoever_else_uses_a_service():
    class Barging(su.Users):
        def choose(self, scores, last, context):
            return su.Choice(np.full(scores.shape, 0.5))

    service = su.Service(su.HardMargin(), start=su.LinearModel([1]))
    summary = su.simulate(su.Market(su.Population([2, -2], [1, -1]), [service], Barging())).summary
    assert (summary["bad_usage"], summary["bad_in"]) == (0.5, 0)


def test_users_who_seek_accuracy_get_in_where_they_are_approved():
    run = su.simulate(su.Market(people := noisy(0), [su.Service(su.Logistic())] * 3, su.AccuracySeeking()), 3)
    approved, last = (run.state.scores > 1e-6).any(axis=1), run.totals.row(-1, named=True)
    assert 0 < last["bad_in"] == pytest.approx(approved[people.y < 0].mean())
    assert 0 < last["good_shut_out"] == pytest.approx(1 - approved[people.y > 0].mean())


@dataclass(frozen=True)
class Scaled(su.Memory):
    inner: su.Memory
    factor: float

    def update(self, held, observed, fit, context):
        inner = self.inner.update(held.carry or held, observed, fit, context)
        return su.Held(inner.seen, inner.weights * self.factor, inner)


@pytest.mark.parametrize("seed", range(8))
def test_only_the_proportions_of_weights_matter(seed):
    from sklearn.linear_model import LogisticRegression

    rng, memory = np.random.default_rng(seed), [su.Discount(0.5), su.Window(3), su.Everything()][seed % 3]
    classifier = LogisticRegression(solver="newton-cholesky", tol=1e-12)
    service = su.Service(su.Logistic() if seed < 6 else su.Estimator(classifier), keep_start=seed % 2 == 0)

    def scores(factor, **changes):
        services = [replace(service, memory=Scaled(memory, factor), **changes)] * 2
        return rounds(su.Market(noisy(seed, 200), services, arrivals=su.Arrivals(0.5)), 4, seed)[-1].scores

    np.testing.assert_allclose(scores(1), scores(10 ** rng.uniform(-200, 200)), atol=1e-6)
    if seed == 7:
        unscaled = su.Estimator(classifier, scaled=False)
        assert abs(scores(1, learner=unscaled) - scores(9, learner=unscaled)).max() > 0.01


@pytest.mark.parametrize(
    "changes", [{}, {"holdout": 0.3}, {"arrivals": su.Arrivals(0.5)}, {"pools": [[0, 1]]}], ids=str
)
def test_a_choice_that_stands_gives_the_figures_of_choosing_again(changes):
    class Unknown(su.BestResponse):
        """The engine assumes nothing of a subclass."""

    services = [su.Service(su.Logistic(), su.Window(2), schedule=su.Schedule(5, j)) for j in (0, 1)]
    market = su.Market(noisy(0, group=np.arange(400) % 2), services, **changes)
    ours, again = (su.simulate(replace(market, choice=rule), 12) for rule in (su.BestResponse(), Unknown()))
    assert ours.history.equals(again.history) and ours.flows.equals(again.flows)
    *_, before, last = islice(su.play(market), 5)
    assert last.choice is before.choice
    assert not np.array_equal(su.step(replace(market, choice=su.BestResponse(3)), last).usage, last.usage)
