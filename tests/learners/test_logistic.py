import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from helpers import fitted, noisy, rounds, separable
from sklearn.linear_model import LogisticRegression
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

import strategic_usage as su
from strategic_usage.core import parts
from strategic_usage.core.arrays import frozen
from strategic_usage.solvers import logistic as hessian
from strategic_usage.solvers.logistic import fit_logistic, pose
from strategic_usage.solvers.threads import one_blas_thread, one_thread

_THREADS = ThreadpoolController()


def _solved(x, y, weights, rows=None, start=0.0):
    people, rows = su.Population(x, y), np.arange(len(y)) if rows is None else rows
    problem = pose(people.x, people.y, rows, frozen(weights), 1.0)
    return fit_logistic(problem, np.full(x.shape[1], start), start, 1e-8)


def _as_records(weights):
    return weights * weights.sum() / (weights @ weights)


def _scikit_learn(x, y, weights, strength=1.0):
    # On busy cores, its threads would spend most of their time waiting for each other.
    with warnings.catch_warnings(action="ignore"), _THREADS.limit(limits=1):
        model = LogisticRegression(solver="newton-cholesky", tol=1e-16, max_iter=30)
        return model.fit(x, y, sample_weight=strength * weights)


def _numpys_threads():
    return min(library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas")


def _case(kind, seed):
    rng, people = (
        np.random.default_rng(seed),
        noisy(seed, 20_000 if kind in ("large", "rare columns") else 300),
    )
    x, y, weights = people.x, people.y, rng.random(len(people))
    match kind:
        case "separable":
            people = separable(seed, 300)
            return people.x, people.y, weights * 100
        case "tiny weights":
            return x, y, weights * 1e-9
        case "weights of every size":
            return x, y, 10.0 ** rng.uniform(-300, 0, len(y))
        case "collinear":
            return np.column_stack([x, x[:, 0], x[:, 1] + x[:, 2], np.ones(len(y))]), y, weights
        case "unscaled":
            return x * [1000, 1, 0.001, 30] + [5000, 0, 0, 100], y, weights
        case "wide":
            return rng.standard_normal((300, 400)), y, weights
        case "categories":
            return np.column_stack([x[:, 0], np.eye(60)[rng.integers(60, size=len(y))] * 8 - 0.1]), y, weights
        case "nearly collinear":
            return np.column_stack([x, x[:, 0] + 1e-4 * rng.standard_normal(len(y))]) * 300, y, weights
        case "rare columns":
            return np.column_stack([x, 70.0 * (rng.random((len(y), 10)) < 2e-4)]), y, weights
    return x, y, weights


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "kind",
    [
        "plain",
        "large",
        "separable",
        "tiny weights",
        "weights of every size",
        "collinear",
        "unscaled",
        "wide",
        "categories",
        "nearly collinear",
        "rare columns",
    ],
)
def test_the_solver_agrees_with_scikit_learn(kind, seed):
    x, y, weights = _case(kind, seed)
    expected = _scikit_learn(x, y, weights).decision_function(x)
    for start in 0.0, 30.0:  # Cold, and far off.
        normal, bias, converged = _solved(x, y, weights, start=start)
        assert converged
        np.testing.assert_allclose(x @ normal + bias, expected, atol=1e-6, rtol=0)


@pytest.mark.parametrize("start", [0.0, 1e-15, 1.0])
@pytest.mark.parametrize("weight", [1e-30, 1e-160, 1e-300])
def test_a_class_that_has_all_but_faded_sets_the_bias_by_its_weight(weight, start):
    people = noisy(0)
    costs = np.where(people.y > 0, 1.0, weight)
    normal, bias, converged = _solved(people.x, people.y, costs, start=start)
    assert converged and np.abs(normal).max() < 1e-9
    assert bias == pytest.approx(np.log(costs[people.y > 0].sum() / costs[people.y < 0].sum()), abs=1e-6)


@pytest.mark.parametrize("scale", [1e-40, 1e-200])
def test_a_start_near_the_optimum_converges_though_the_ridge_outweighs_every_row(scale):
    people = noisy(0)
    problem = pose(people.x, people.y, np.arange(400), frozen(np.where(people.y > 0, 1, scale)), 1.0)
    odds = np.log((people.y > 0).sum() / (people.y < 0).sum() / scale)
    normal, bias, converged = fit_logistic(
        problem, np.full(people.x.shape[1], scale**0.5 * 1e-3), odds - 1, 1e-8
    )
    assert converged and np.abs(normal).max() < 1e-9 and bias == pytest.approx(odds, abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_fits_converge_while_one_user_a_round_lets_a_class_fade(seed):
    services = [su.Service(su.Logistic())] * 2
    market = su.Market(su.noisy(2000, 20, seed=seed), services, arrivals=su.Arrivals(1 / 2000, 1))
    assert su.simulate(market, 1100, seed).unconverged == 0


def test_a_model_that_is_still_optimal_is_kept_and_not_counted_as_skipped():
    service = su.Service(su.Logistic(), su.Everything(), sees_everyone=True)
    *_, before, after = rounds(su.Market(noisy(2), [service]), 8)
    assert after.models[0] is before.models[0] and after.services[0].skipped == 0
    dearer = su.step(replace(after.market, stakes=su.Stakes(1, 3)), after)
    np.testing.assert_allclose(dearer.scores, after.scores - np.log(3), atol=1e-9)


def test_one_large_fit_that_threads_share_gets_the_digits_of_one_thread():
    people = su.noisy(60_000, 30)
    together = _solved(people.x, people.y, np.ones(60_000))
    with one_thread():
        alone = _solved(people.x, people.y, np.ones(60_000))
    np.testing.assert_array_equal(together[0], alone[0])
    expected = _scikit_learn(people.x, people.y, np.ones(60_000))
    np.testing.assert_allclose(together[0], expected.coef_[0], atol=1e-7)


@pytest.mark.parametrize("seed", range(20))
def test_with_hardly_any_ridge_a_separable_fit_is_as_good_as_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(100, 37))
    x, y = np.exp(1.5 * z), np.sign(z[:, 0] + rng.normal(size=100))

    def objective(normal, bias):
        return normal @ normal / 2 + 1e8 * np.logaddexp(0, -y * (x @ normal + bias)).sum()

    *ours, converged = _solved(x, y, np.full(100, 1e8))
    theirs = _scikit_learn(x, y, np.ones(100), 1e8)
    assert converged and objective(*ours) <= objective(theirs.coef_[0], theirs.intercept_[0]) * (1 + 1e-9)


def test_a_fit_that_rounding_stalls_gives_up_soon(monkeypatch):
    factor, calls = hessian._factor, []
    monkeypatch.setattr(hessian, "_factor", lambda *given: calls.append(None) or factor(*given))
    x, y, weights = _case("collinear", 0)
    normal, bias, _ = _solved(x, y, weights * 1e12)
    assert len(calls) < 100
    expected = _scikit_learn(x[:, :4], y, weights, 1e12).decision_function(x[:, :4])
    np.testing.assert_allclose(x @ normal + bias, expected, atol=1e-6)


def test_a_soft_label_is_a_good_row_and_a_bad_one():
    people, rng = noisy(0), np.random.default_rng(0)
    y, weights = np.where(rng.random(400) < 0.5, people.y, rng.uniform(-1, 1, 400)), rng.random(400)
    problem = pose(people.x, frozen(y), np.arange(400), frozen(weights), 1.0)
    normal, bias, _ = fit_logistic(problem, np.zeros(4), 0.0, 1e-8)
    halves = np.r_[weights * (1 + y), weights * (1 - y)] / 2
    expected = _scikit_learn(np.tile(people.x, (2, 1)), np.repeat([1, -1], 400), halves)
    np.testing.assert_allclose(people.x @ normal + bias, expected.decision_function(people.x), atol=1e-7)


@pytest.mark.parametrize("strength", [10, 100, 1000])
@pytest.mark.parametrize("seed", range(4))
def test_refits_converge_though_rare_categories_are_saturated(seed, strength):
    x, y, weights = _case("categories", seed)
    people, rng = su.Population(np.tile(x, (20, 1)), np.tile(y, 20)), np.random.default_rng(seed)
    normal, bias = np.zeros(x.shape[1]), 0.0
    for _ in range(20):
        nearly_alike = frozen(np.tile(weights, 20) * (1 + 1e-9 * rng.random(len(people))))
        problem = pose(people.x, people.y, np.arange(len(people)), nearly_alike, float(strength))
        normal, bias, converged = fit_logistic(problem, normal, bias, 7e-8)
        assert converged
    expected = _scikit_learn(x, y, 20 * weights, strength).decision_function(x)
    np.testing.assert_allclose(x @ normal + bias, expected, atol=1e-6, rtol=0)


def _awkward(rng):
    """Heavy tails, rare categories, uneven weights and any C."""
    rows, numbers = int(10 ** rng.uniform(2.7, 4.3)), rng.integers(2, 20)
    x = rng.standard_normal((rows, numbers))
    if rng.random() < 0.4:
        x = np.exp(x * rng.uniform(0.5, 1.5))
        x /= x.std(axis=0)
    for _ in range(rng.integers(0, 3)):
        odds = rng.random(count := rng.integers(3, 30)) ** rng.uniform(1, 8)
        x = np.hstack([x, np.eye(count)[rng.choice(count, rows, p=odds / odds.sum())]])
    if rng.random() < 0.4:
        x = (x - x.mean(axis=0)) / np.maximum(x.std(axis=0), 1e-3)
    if rng.random() < 0.3:
        x = x[np.argsort(x[:, -1], kind="stable")]
    signal = x @ rng.standard_normal(x.shape[1]) * rng.uniform(0.1, 1) + rng.uniform(0, 3)
    people, strength = su.Population(x, signal + rng.logistic(size=rows) > 0), 10 ** rng.uniform(-2, 3)
    return people, strength, rng.random(rows) if rng.random() < 0.5 else 3.0 ** -rng.integers(0, 12, rows)


@pytest.mark.parametrize("seed", [754, 2705])
def test_a_start_that_is_nearly_right_is_not_taken_for_converged(seed):
    people, strength, weights = _awkward(rng := np.random.default_rng(seed))
    x, y, fit = people.x, people.y, None
    context = next(su.play(su.Market(people, [su.Service(su.Logistic())]))).context(0)
    for change in 0, 1, 1e-1, 1e-3, 1e-5, 1e-6:
        weights = frozen(weights * np.exp(change * rng.standard_normal(len(y))))
        fit = su.Logistic(strength).fit(su.Held(weights > 0, weights), fit, context)
        if 0 < change < 1e-3:
            expected = _scikit_learn(x, y, weights, strength).decision_function(x)
            np.testing.assert_allclose(fit.scores, expected, atol=1e-6, rtol=0)


def test_every_refit_of_a_market_is_the_weighted_fit_less_the_stakes():
    people, memory = noisy(1), np.zeros((400, 3))
    market = su.Market(people, [su.Service(su.Logistic(C=0.5))] * 3, stakes=su.Stakes(1, 2))
    states = rounds(market, 8)
    for before, after in pairwise(states):
        memory = (before.usage + 0.5 * memory) / 1.5
        for j, weights in enumerate(memory.T):
            seen = weights > 0
            expected = _scikit_learn(
                people.x[seen], people.y[seen], _as_records(weights[seen]), 0.5
            ).decision_function(people.x)
            np.testing.assert_allclose(after.scores[:, j], expected - np.log(2), atol=1e-6)


def test_a_long_discounted_history_is_fitted_as_if_its_faded_rows_were_read():
    people = noisy(0, 1200, periods=np.arange(1200) % 60)
    service = su.Service(su.Logistic(C=100), su.Discount(0.2), sees_everyone=True)
    model = rounds(su.Market(people, [service], arrivals=su.Replay()), 60)[-1].models[0]
    past = people.periods < 59
    expected = _scikit_learn(people.x[past], people.y[past], _as_records(6.0 ** people.periods[past]), 100)
    np.testing.assert_allclose(
        model.decision_function(people.x), expected.decision_function(people.x), atol=1e-6
    )


def test_one_class_keeps_the_model_but_cannot_start_one():
    people = su.Population([1, 2, -1], [1, 1, -1])
    start = su.LinearModel([1])
    assert rounds(su.Market(people, [su.Service(su.Logistic(), start=start)]), 3)[-1].models[0] is start
    with pytest.raises(su.InputError, match="both good and bad"):
        fitted(su.Logistic(), people, [0, 1])


@pytest.mark.parametrize(("name", "label"), [("spambase.data", 58), ("taiwan_default.csv", "Y")])
def test_even_the_outliers_of_real_data_are_scored_to_1e_6(shared_data, name, label):
    people = su.read_population(shared_data(name), label=label, good=0, prepare="standard")
    for state in rounds(su.Market(people, [su.Service(su.Logistic(), su.Discount(0))] * 3), 12)[1:]:
        for own in state.services:
            seen = own.held.seen
            expected = _scikit_learn(people.x[seen], people.y[seen], _as_records(own.held.weights[seen]))
            np.testing.assert_allclose(
                own.fit.scores, expected.decision_function(people.x), atol=1e-6, rtol=0
            )


@pytest.mark.parametrize("count", [2, 15, 16, 17, 511, 513, 529])
def test_every_chosen_row_counts_once_however_they_fall_into_blocks(count):
    x, y, rows = noisy(0, 1600).x, np.resize([1.0, -1.0], 1600), np.arange(0, 3 * count, 3)
    expected = _scikit_learn(x[rows], y[rows], np.ones(count)).coef_[0]
    np.testing.assert_allclose(_solved(x, y, np.ones(1600), rows)[0], expected, atol=1e-7)


def test_no_digit_depends_on_the_threads_of_blas_and_their_number_is_put_back():
    x = np.random.default_rng(0).standard_normal((1000, 200))
    y, answers = np.sign(x[:, 0] + x[::-1, 1]), []
    for threads in 1, 2:
        with threadpool_limits(threads, "blas"):
            before = threadpool_info()
            answers.append(_solved(x, y, np.ones(1000))[0])
            assert threadpool_info() == before
    np.testing.assert_array_equal(*answers)


def test_blas_keeps_to_one_thread_until_the_last_of_several_callers_has_left():
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        first, second = one_blas_thread(), one_blas_thread()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        during = _numpys_threads()
        second.__exit__(None, None, None)
        assert during == 1 and threadpool_info() == before


def test_blas_is_limited_from_any_thread_and_the_callers_limits_go_on_working():
    def limited():
        with one_blas_thread():
            return _numpys_threads()

    with ThreadPoolExecutor(1) as other:
        with threadpool_limits(2, "blas"):
            before = threadpool_info()
            assert other.submit(limited).result() == 1 and threadpool_info() == before
        other.submit(limited).result()
        with threadpool_limits(1, "blas"):
            assert _numpys_threads() == 1


def test_a_linear_model_names_a_feature_that_is_not_finite_even_if_its_weight_is_0():
    with pytest.raises(su.InputError, match="row 1, column 0 is infinite"):
        su.LinearModel([0, 1]).decision_function([[1, 2], [np.inf, 3]])


@pytest.mark.parametrize("learner", [su.Logistic(), su.BoostedTrees(3), su.Competitor(su.Logistic())])
def test_services_that_train_side_by_side_get_the_digits_of_one_thread(learner):
    market = su.Market(su.noisy(20_000, 30), [su.Service(learner)] * 3)
    assert market.population.x.size >= parts._CELLS_WORTH_THREADS and learner.thread_safe
    together = rounds(market, 3)[-1].scores
    with one_thread():
        np.testing.assert_array_equal(rounds(market, 3)[-1].scores, together)


def test_blas_has_one_thread_while_services_train_side_by_side(monkeypatch):
    factor, seen = hessian._factor, set()
    monkeypatch.setattr(hessian, "_factor", lambda *given: seen.add(_numpys_threads()) or factor(*given))
    with threadpool_limits(2, "blas"):
        before = _numpys_threads()
        rounds(su.Market(su.noisy(20_000, 30), [su.Service(su.Logistic())] * 3), 2)
        assert seen == {1} and _numpys_threads() == before
