from dataclasses import dataclass

import numpy as np
import oracle
import pytest
from helpers import fitted, quadratic_program, rounds, separable
from scipy.optimize import nnls

import strategic_usage as su
from strategic_usage.solvers import active_set as dual
from strategic_usage.solvers import hard_margin as solver


def _awkward(kind, seed):
    rng, people = np.random.default_rng(seed), separable(seed, 30, 4)
    x, y = people.x, people.y
    if kind == "duplicate rows":
        again = rng.integers(30, size=90)
        return x[again], y[again]
    if kind == "grid":  # Many more rows on the margin than there are dimensions.
        x = rng.integers(-2, 3, (200, 4)).astype(float)
        return x, np.where(x.sum(axis=1) > 0, 1.0, -1.0)
    return {
        "plain": lambda: (x, y),
        "dependent rows": lambda: (x @ rng.standard_normal((4, 9)), y),
        "more features than users": lambda: (rng.standard_normal((30, 100)), y),
        "unscaled": lambda: (x * [1, 10, 100, 0.5] + 50, y),
        "one user": lambda: (x[:1], y[:1]),
        "one class": lambda: (x[y > 0], y[y > 0]),
        "many users": lambda: (lambda many: (many.x, many.y))(separable(seed, 5000, 6, 0.02)),
    }[kind]()


KINDS = [
    "plain",
    "duplicate rows",
    "dependent rows",
    "grid",
    "more features than users",
    "unscaled",
    "many users",
]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("bias", ["free", "penalised"])
@pytest.mark.parametrize("kind", [*KINDS, "one user", "one class"])
def test_linear_fits_agree_with_clarabel(kind, bias, seed):
    x, y = _awkward(kind, seed)
    state = fitted(su.HardMargin(bias=bias), su.Population(x, y))
    weights, intercept = quadratic_program(x, y, free_bias=bias == "free")
    if bias == "free" and abs(y.sum()) == len(y):  # Any large enough bias is optimal; we promise ±1.
        weights, intercept = np.zeros(x.shape[1]), y[0]
    assert (y * state.scores[:, 0]).min() > 1 - 1e-8
    np.testing.assert_allclose(state.scores[:, 0], x @ weights + intercept, rtol=1e-6, atol=1e-5)
    np.testing.assert_allclose(state.models[0].decision_function(x), state.scores[:, 0], atol=1e-9)


@pytest.mark.parametrize("bias", ["free", "penalised"])
@pytest.mark.parametrize("kind", ["plain", "duplicate rows", "grid", "many users", "one user", "one class"])
@pytest.mark.parametrize(
    ("kernel", "gram"),
    [(su.RBF(0.3), oracle.rbf(0.3)), (su.Polynomial(3, 0.5, 2), lambda a, b: (0.5 * a @ b.T + 2) ** 3)],
    ids=["rbf", "polynomial"],
)
def test_kernel_fits_meet_the_optimality_conditions(kernel, gram, kind, bias):
    x, y = _awkward(kind, 0)
    model = fitted(su.HardMargin(kernel, bias), su.Population(x, y)).models[0]
    margins = y * (gram(x, model.centres) @ model.coefficients + model.bias)
    centres = [np.flatnonzero((x == centre).all(axis=1))[0] for centre in model.centres]
    assert margins.min() > 1 - 1e-8
    assert np.abs(margins[centres] - 1).max() < 1e-8
    assert (y[centres] * model.coefficients).min() > -1e-9
    assert model.coefficients.sum() == pytest.approx(0 if bias == "free" else model.bias, abs=1e-8)


def test_a_polynomial_kernel_equals_its_feature_map():
    def squares(x):
        return np.einsum("ij,ik->ijk", x, x).reshape(len(x), -1)

    people = su.marketplace(100)
    by_kernel = fitted(su.HardMargin(su.Polynomial(2, 1, 0)), people)
    by_map = fitted(su.HardMargin(su.Linear(squares)), people)
    weights, bias = quadratic_program(squares(people.x), people.y)
    for state in by_kernel, by_map:
        np.testing.assert_allclose(
            state.models[0].decision_function(people.x), squares(people.x) @ weights + bias, atol=1e-6
        )


@pytest.mark.parametrize("bias", ["free", "penalised"])
def test_unscaled_features(bias):
    model = fitted(su.HardMargin(bias=bias), su.Population([1000, 1001, 1002, 1003], [-1, -1, 1, 1])).models[
        0
    ]
    assert (model.weights[0], model.bias) == pytest.approx((2, -2003), rel=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_a_narrow_gap_is_still_exact(seed):
    people = separable(seed, 3000, 3, gap=3e-4)
    state = fitted(su.HardMargin(), people)
    margins = people.y * state.scores[:, 0]
    tight = margins < 1 + 1e-7
    system = (people.y[:, None] * np.column_stack([people.x, np.ones(3000)]))[tight].T
    weights = state.models[0].weights
    assert margins.min() > 1 - 1e-8
    assert nnls(system, np.append(weights, 0))[1] < 1e-7 * np.linalg.norm(weights)


@pytest.mark.parametrize("bias", ["free", "penalised"])
@pytest.mark.parametrize("seed", range(6))
def test_least_change_agrees_with_clarabel(seed, bias):
    people, start = separable(seed), su.LinearModel([1, -1, 0.5], 0.3)
    service = su.Service(su.HardMargin(bias=bias, select="least-change"), start=start)
    before, after = rounds(su.Market(people, [service]), 2)
    seen = before.usage[:, 0] > 0
    change, shift = quadratic_program(
        people.x[seen], people.y[seen], free_bias=bias == "free", offset=before.scores[seen, 0]
    )
    np.testing.assert_allclose(after.models[0].weights, start.weights + change, atol=1e-5)
    if np.abs(change).max() > 1e-4:
        assert after.models[0].bias == pytest.approx(start.bias + shift, abs=1e-5)


def test_least_change_moves_the_bias_no_further_than_it_must():
    people = su.Population([0.2, 0.5, 3, -9], [1, 1, 1, -1])
    service = su.Service(su.HardMargin(select="least-change"), start=su.LinearModel([1], 0))
    model = rounds(su.Market(people, [service]), 2)[1].models[0]
    assert (model.weights[0], model.bias) == pytest.approx((1, 0.8))


def test_least_change_with_a_kernel_keeps_model_and_scores_together():
    people = su.marketplace(80)
    run = su.simulate(su.Market(people, [su.Service(su.HardMargin(su.RBF(1), select="least-change"))] * 2))
    assert run.outcome.kind == "zero_loss" and run.rounds > 2
    for j, model in enumerate(run.models):
        np.testing.assert_allclose(model.decision_function(people.x), run.state.scores[:, j], atol=1e-9)


def test_least_change_needs_a_start_of_its_own_class():
    service = su.Service(su.HardMargin(su.RBF(1), select="least-change"), start=su.LinearModel([1, 0, 0]))
    with pytest.raises(su.InputError, match="same class"):
        su.Market(separable(0), [service])


def test_the_zero_one_loss_keeps_any_model_on_the_right_side():
    people, start = su.Population([1, -1], [1, -1]), su.LinearModel([0.1])
    for loss, slope in ("zero-one", 0.1), ("hinge", 0.0):
        service = su.Service(su.HardMargin(loss_function=loss), start=start)
        assert rounds(su.Market(people, [service]), 2)[1].models[0].weights[0] == pytest.approx(slope)


@pytest.mark.parametrize(
    ("kernel", "x", "y", "rows"),
    [
        (su.Linear(), [0, 1, 2, 3], [-1, 1, -1, 1], r"\d, \d, \d"),
        (su.RBF(1), [0, 1, 1, 3], [-1, 1, -1, 1], "1, 2"),
        (su.Polynomial(2), [0, 1, 2, 3], [-1, 1, -1, 1], "0, 1, 2, 3"),
        (su.Threshold(), [0, 1], [-1, 1], "0, 1"),
        (su.Linear(), [0, 0], [-1, 1], "0, 1"),
    ],
)
def test_inseparable_users_are_named(kernel, x, y, rows):
    service = su.Service(su.HardMargin(kernel), start=su.LinearModel([0], 1), name="Bank")
    with pytest.raises(su.NotSeparableError, match=f"Service Bank .* round 0.* rows {rows} .* logistic"):
        su.simulate(su.Market(su.Population(x, y), [service]))


@pytest.mark.parametrize("kernel", [su.Linear(), su.RBF(1 / 57)])
def test_spambase_cannot_be_separated(shared_data, kernel):
    people = su.read_population(shared_data("spambase.data"), label=58, good=0, prepare="standard")
    with pytest.raises(su.NotSeparableError):
        fitted(su.HardMargin(kernel), people)


@pytest.mark.parametrize("kernel", [su.Linear(), su.RBF(1)])
def test_users_who_are_separable_but_too_close_get_the_other_error(kernel):
    with pytest.raises(su.TooCloseError, match="standardising"):
        fitted(su.HardMargin(kernel), su.Population([0, 1, 1 + 1e-10, 2.5], [-1, -1, 1, 1]))


def test_the_support_has_a_limit(monkeypatch):
    monkeypatch.setattr(solver, "MOST_SUPPORT", 100)
    with pytest.raises(su.InputError, match="more than 100 support rows"):
        fitted(su.HardMargin(su.RBF(50)), separable(0, 300))


def test_a_kernel_gives_up_early_on_noisy_users_and_points_to_the_logistic_learner(monkeypatch):
    solve, calls = dual.solve, []
    monkeypatch.setattr(dual, "solve", lambda *arguments: calls.append(None) or solve(*arguments))
    with pytest.raises(su.TooCloseError, match=r"noisy; use the logistic learner for such data\.$"):
        fitted(su.HardMargin(su.RBF(0.25)), su.noisy(10_000, 4))
    assert len(calls) < 15  # Each is a bounded amount of work.


def test_a_feature_map_need_not_be_hashable():
    @dataclass
    class Powers:
        most: int

        def __call__(self, x):
            return np.hstack([x**power for power in range(1, self.most + 1)])

    people = su.Population([-2, 0, 2], [1, -1, 1])
    run = su.simulate(su.Market(people, [su.Service(su.HardMargin(su.Linear(Powers(2))))] * 2))
    assert run.outcome.kind == "zero_loss"
    scores = fitted(su.HardMargin(su.Linear(Powers(2))), people).scores[:, 0]
    np.testing.assert_allclose(scores, [1, -1, 1], atol=1e-9)


def test_a_few_rows_of_a_large_table_are_fitted_as_they_would_be_alone():
    people, rows = separable(0, 20_000, 5, 0.02), np.arange(0, 20_000, 10)
    alone = fitted(su.HardMargin(), su.Population(people.x[rows], people.y[rows])).models[0]
    scores = fitted(su.HardMargin(), people, rows).scores[:, 0]
    np.testing.assert_allclose(scores, alone.decision_function(people.x), atol=1e-7)
