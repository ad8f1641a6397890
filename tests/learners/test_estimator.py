import numpy as np
import pytest
from helpers import noisy, rounds
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import strategic_usage as su


def test_a_pipeline_sees_only_the_remembered_rows():
    class AllButTheLast:
        def decision_function(self, x):
            return np.where(x[:, 0] < 100, 1.0, -1.0)

    people = su.Population([-2, -1, 1, 2, 1000], [-1, -1, 1, 1, -1])
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    state = rounds(su.Market(people, [su.Service(su.Estimator(pipeline), start=AllButTheLast())]), 2)[1]
    assert state.models[0].classifier[0].mean_ == [0]
    assert not hasattr(pipeline[0], "mean_")


def test_scikit_learns_logistic_regression_plays_as_ours_does():
    theirs = su.Estimator(
        make_pipeline(make_pipeline(LogisticRegression(solver="newton-cholesky", tol=1e-12)))
    )
    markets = [
        su.Market(noisy(0), [su.Service(one)] * 2, stakes=su.Stakes(1, 3)) for one in (theirs, su.Logistic())
    ]
    np.testing.assert_allclose(*(rounds(market, 5)[-1].scores for market in markets), atol=1e-5)


def test_a_model_without_probabilities_ignores_the_stakes():
    people = noisy(0)
    state = next(su.play(su.Market(people, [su.Service(su.Estimator(LinearSVC()))], stakes=su.Stakes(1, 9))))
    np.testing.assert_array_equal(state.scores[:, 0], state.models[0].classifier.decision_function(people.x))


def test_each_service_has_one_seed_for_all_its_refits():
    forest = su.Estimator(make_pipeline(StandardScaler(), RandomForestClassifier(3)))
    market = su.Market(noisy(0, 100), [su.Service(forest)] * 2)
    states, again, other = rounds(market, 3), rounds(market, 3), rounds(market, 1, seed=1)
    seeds = [tuple(model.classifier[-1].random_state for model in state.models) for state in states + other]
    assert seeds[0] == seeds[1] == seeds[2] and len({*seeds[0], *seeds[3]}) == 4
    np.testing.assert_array_equal(states[-1].scores, again[-1].scores)


@pytest.mark.parametrize(
    ("classifier", "message"),
    [
        (KNeighborsClassifier(), "KNeighborsClassifier takes no sample weights"),
        (make_pipeline(StandardScaler(), KNeighborsClassifier()), "KNeighborsClassifier takes no"),
        (LinearRegression(), "not an instance of a classifier"),
        (LogisticRegression, "not an instance of a classifier"),
    ],
)
def test_an_unfit_classifier_is_refused_when_the_market_is_built(classifier, message):
    with pytest.raises(su.InputError, match=message):
        su.Market(noisy(0), [su.Service(su.Estimator(classifier))])


def test_fits_that_do_not_converge_are_counted_and_mentioned_once():
    market = su.Market(noisy(0), [su.Service(su.Estimator(LogisticRegression(max_iter=1)))])
    with pytest.warns(su.UnconvergedWarning, match="4 of") as caught:
        run = su.simulate(market, rounds=4)
    assert len(caught) == 1 and run.unconverged == 4
