import numpy as np
import pytest
from helpers import fitted, noisy, rounds
from scipy.special import expit
from sklearn import clone, config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_selection import RFE, RFECV
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    StratifiedKFold,
    TunedThresholdClassifierCV,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import strategic_usage as su
from strategic_usage.solvers.threads import one_thread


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


def test_a_model_without_probabilities_has_its_classes_weighted_by_the_stakes():
    people, learner = noisy(0), su.Estimator(LinearSVC(dual=False, tol=1e-10))
    market = su.Market(people, [su.Service(learner, start=su.Rows(range(400)))], stakes=su.Stakes(1, 9))
    expected = LinearSVC(dual=False, tol=1e-10, class_weight={1: 0.2, 0: 1.8}).fit(people.x, people.y > 0)
    np.testing.assert_allclose(
        next(su.play(market)).scores[:, 0], expected.decision_function(people.x), atol=1e-6
    )


def test_a_model_without_probabilities_has_each_row_weighted_by_its_own_stake():
    cost = np.random.default_rng(0).uniform(1, 5, 401)
    people, svm = noisy(0, 401, cost=cost), LinearSVC(dual=False, tol=1e-10)
    scores = fitted(su.Estimator(svm), people).scores[:, 0]
    svm.fit(people.x, people.y, np.where(people.y > 0, 1, cost) / ((1 + np.median(cost)) / 2))
    np.testing.assert_allclose(scores, svm.decision_function(people.x), atol=1e-6)


def test_scikit_learns_logistic_regression_infers_declines_as_ours_does():
    people = noisy(0, periods=np.arange(400) % 5)
    markets = [
        su.Market(people, [su.Service(one, su.Window(2), infer=0.5)] * 2, arrivals=su.Replay())
        for one in (su.Estimator(_piped()), su.Logistic())
    ]
    np.testing.assert_allclose(*(rounds(market, 5)[-1].scores for market in markets), atol=1e-5)


def _exact():
    return LogisticRegression(solver="newton-cholesky", tol=1e-12)


def _piped():
    return make_pipeline(StandardScaler(with_mean=False, with_std=False), _exact())


def _second_scores(learner, users=200):
    """From a fit to uneven weights."""
    return rounds(su.Market(noisy(0, users), [su.Service(learner, start=su.Sample(20))]), 2)[1].scores


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "wrapped",
    [
        _piped(),
        GridSearchCV(_exact(), {"fit_intercept": [True]}, cv=2),
        GridSearchCV(_piped(), {"logisticregression": [_exact()]}, cv=2, scoring="neg_log_loss"),
        make_pipeline(
            GridSearchCV(_exact(), {"fit_intercept": [True]}, cv=2, scoring=["f1", "recall"], refit="f1")
        ),
        VotingClassifier([("a", _exact()), ("b", _piped()), ("c", "drop")], voting="soft"),
        RFE(_exact(), n_features_to_select=4),
        RFECV(_exact(), min_features_to_select=4, cv=2),
        FixedThresholdClassifier(_piped()),
    ],
    ids=lambda wrapped: type(wrapped).__name__,
)
def test_the_weights_reach_a_model_however_it_is_wrapped(wrapped, routing):
    with config_context(enable_metadata_routing=routing):
        np.testing.assert_allclose(
            _second_scores(su.Estimator(wrapped)), _second_scores(su.Logistic()), atol=1e-5
        )


@pytest.mark.parametrize(
    "classifier",
    [
        StackingClassifier([("a", _piped()), ("b", GaussianNB())], cv=2),
        VotingClassifier([("a", _piped()), ("b", GaussianNB()), ("c", LinearSVC())]),
        CalibratedClassifierCV(make_pipeline(StandardScaler(), LinearSVC()), cv=2),
        make_pipeline(StandardScaler(), AdaBoostClassifier(n_estimators=10)),
    ],
    ids=lambda classifier: type(classifier).__name__,
)
def test_ensembles_learn_to_tell_users_apart(classifier):
    with config_context(enable_metadata_routing=True):
        market = su.Market(noisy(0), [su.Service(su.Estimator(classifier), start=su.Rows(range(200)))])
        approved = next(su.play(market)).approved[200:, 0]
    assert (approved == (noisy(0).y[200:] > 0)).mean() > 0.65


@pytest.mark.parametrize(
    "classifier",
    [
        FixedThresholdClassifier(_exact(), threshold=0.9),
        FixedThresholdClassifier(_exact(), threshold=0.9, pos_label=0),
        FixedThresholdClassifier(_exact(), threshold=0.9, response_method="decision_function"),
        make_pipeline(StandardScaler(), FixedThresholdClassifier(LinearSVC(), threshold=-0.5)),
        TunedThresholdClassifierCV(_exact(), cv=2),
    ],
)
def test_a_classifier_that_sets_a_threshold_approves_whom_it_predicts_to_be_good(classifier):
    people = noisy(0)
    state = next(su.play(su.Market(people, [su.Service(su.Estimator(classifier))], stakes=su.Stakes(1, 3))))
    differ = state.approved[:, 0] != state.models[0].classifier.predict(people.x)
    assert (
        np.abs(state.scores[differ]).max(initial=0) < 1e-6
    )  # A tuned threshold may be some user's own score.


def test_a_transformer_gets_the_weights_only_if_it_asks():
    people = noisy(0)
    with config_context(enable_metadata_routing=True):
        asks = StandardScaler().set_fit_request(sample_weight=True)
    for scaler in StandardScaler(), asks:
        service = su.Service(su.Estimator(make_pipeline(scaler, _exact())))
        before, after = rounds(su.Market(people, [service]), 2)
        weights = before.usage[:, 0] if scaler is asks else before.usage[:, 0] > 0
        np.testing.assert_allclose(after.models[0].classifier[0].mean_, np.average(people.x, 0, weights))


def test_a_splitter_that_shuffles_is_seeded_too():
    splitter = StratifiedKFold(2, shuffle=True)
    learner = su.Estimator(CalibratedClassifierCV(LinearSVC(), cv=splitter))
    np.testing.assert_array_equal(_second_scores(learner), _second_scores(learner))
    assert splitter.random_state is None


def test_a_class_too_small_to_split_keeps_the_model_and_is_counted():
    people, start = su.Population([*range(1, 21), -5, -6], [1] * 19 + [-1] * 3), su.LinearModel([1])
    learner = su.Estimator(CalibratedClassifierCV(LinearSVC(), cv=3))
    with pytest.warns(UserWarning, match="a model was kept.*3-fold") as caught:
        run = su.simulate(su.Market(people, [su.Service(learner, start=start)]), 4, stop_early=False)
    assert len(caught) == 1 and run.models[0] is start and run.skipped == 3
    with pytest.raises(su.InputError, match="needs more users to start from"):
        su.simulate(su.Market(people, [su.Service(learner, start=su.Sample(2))]))


def test_a_mistake_in_the_classifier_is_not_taken_for_too_few_records():
    people, start = su.Population([1, 2, 3], [1, 1, -1]), su.LinearModel([1])
    with pytest.raises(ValueError, match="'C' parameter"):
        su.simulate(su.Market(people, [su.Service(su.Estimator(LinearSVC(C=-1)), start=start)]))


def test_in_a_worker_a_model_gets_one_thread():
    class EveryCoreByDefault(RandomForestClassifier):
        pass

    for classifier in EveryCoreByDefault(2), RandomForestClassifier(2, n_jobs=2):
        market = su.Market(noisy(0, 200), [su.Service(su.Estimator(classifier))])
        assert next(su.play(market)).models[0].classifier.n_jobs == classifier.n_jobs
        with one_thread():
            assert next(su.play(market)).models[0].classifier.n_jobs == 1


def test_unscaled_weights_are_the_memorys_own():
    people = noisy(0)
    before, after = rounds(su.Market(people, [su.Service(su.Estimator(_exact(), scaled=False))]), 2)
    expected = _exact().fit(people.x, people.y, sample_weight=before.usage[:, 0] / 1.5)
    np.testing.assert_allclose(after.scores[:, 0], expected.decision_function(people.x), atol=1e-6)


def test_each_service_has_one_seed_for_all_its_refits():
    forest = su.Estimator(make_pipeline(StandardScaler(), RandomForestClassifier(3)))
    market = su.Market(noisy(0, 100), [su.Service(forest)] * 2)
    states, again, other = rounds(market, 3), rounds(market, 3), rounds(market, 1, seed=1)
    seeds = [tuple(model.classifier[-1].random_state for model in state.models) for state in states + other]
    assert seeds[0] == seeds[1] == seeds[2] and len({*seeds[0], *seeds[3]}) == 4
    np.testing.assert_array_equal(states[-1].scores, again[-1].scores)


@pytest.mark.parametrize("classifier", [LinearRegression(), LogisticRegression])
def test_what_is_no_classifier_is_refused_when_the_market_is_built(classifier):
    with pytest.raises(su.InputError, match="not an instance of a classifier"):
        su.Market(noisy(0), [su.Service(su.Estimator(classifier))])


@pytest.mark.parametrize(
    "classifier",
    [
        KNeighborsClassifier(),
        make_pipeline(StandardScaler(), KNeighborsClassifier()),
        GridSearchCV(KNeighborsClassifier(), {}, cv=2),
        VotingClassifier([("a", GaussianNB()), ("b", KNeighborsClassifier())], voting="soft"),
    ],
)
def test_a_classifier_without_weights_needs_them_equal_or_ignored(classifier):
    people = noisy(0, 100)

    def second(learner, **service):
        return rounds(su.Market(people, [su.Service(learner, start=su.Sample(10), **service)] * 2), 2)[1]

    with pytest.raises(su.InputError, match=r"KNeighborsClassifier takes no sample weights.*weighted=False"):
        second(su.Estimator(classifier))
    ignoring = second(su.Estimator(classifier, weighted=False))
    for state in ignoring, second(su.Estimator(classifier), sees_everyone=True):
        seen = state.services[0].held.seen
        expected = clone(classifier).fit(people.x[seen], people.y[seen]).predict_proba(people.x)[:, 1]
        np.testing.assert_allclose(expit(state.scores[:, 0]), expected, atol=1e-9)


def test_with_fewer_records_than_neighbours_all_of_them_vote():
    people = su.Population([1, 2, 3, 4], [1, 1, -1, -1])
    state = fitted(su.Estimator(KNeighborsClassifier(5)), people, [0, 1, 2])
    np.testing.assert_allclose(state.scores, np.log(2))


def test_ignoring_the_memorys_weights_still_heeds_the_stakes():
    people, learner = noisy(0), su.Estimator(LinearSVC(dual=False, tol=1e-10), weighted=False)
    after = rounds(su.Market(people, [su.Service(learner)], stakes=su.Stakes(1, 3)), 2)[1]
    seen = after.services[0].held.seen
    expected = LinearSVC(dual=False, tol=1e-10, class_weight={1: 0.5, -1: 1.5}).fit(
        people.x[seen], people.y[seen]
    )
    np.testing.assert_allclose(after.scores[:, 0], expected.decision_function(people.x), atol=1e-6)


def test_only_learners_whose_scores_are_log_odds_say_so():
    class Mine(su.Logistic):
        def fit(self, held, last, context):
            return last

    def traits(*learners):
        return {(learner.probabilistic, learner.soft_labels) for learner in learners}

    assert traits(su.Logistic(), su.BoostedTrees(), su.Estimator(_piped())) == {(True, True)}
    assert traits(su.Competitor(su.Logistic())) == {(True, False)}
    assert traits(su.Estimator(KNeighborsClassifier()), su.Estimator(_exact(), weighted=False)) == {
        (True, False)
    }
    others = (
        LinearSVC(),
        FixedThresholdClassifier(_exact(), threshold=0.9),
        TunedThresholdClassifierCV(_exact()),
    )
    assert traits(Mine(), su.HardMargin(), *map(su.Estimator, others)) == {(False, False)}


def test_fits_that_do_not_converge_are_counted_and_mentioned_once():
    market = su.Market(noisy(0), [su.Service(su.Estimator(LogisticRegression(max_iter=1)))])
    with pytest.warns(su.UnconvergedWarning, match="4 of") as caught:
        run = su.simulate(market, rounds=4)
    assert len(caught) == 1 and run.unconverged == 4


def test_in_a_replay_a_classifier_that_heeds_the_order_of_rows_does_not_follow_its_rivals_approvals():
    learner = su.Estimator(RandomForestClassifier(2, max_depth=3))
    ours, scores = su.Service(learner, su.Everything(), sees_everyone=True), []
    for strength in 1, 1e-3:
        market = su.Market(su.drifting(1000), [ours, su.Service(su.Logistic(strength))], arrivals=su.Replay())
        scores.append(rounds(market, 6)[-1].offers.final[:, 0])
    np.testing.assert_array_equal(*scores)
