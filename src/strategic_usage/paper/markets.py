"""The paper's markets. Each is an ordinary `Market`: change it with `dataclasses.replace`, and rerun it."""

from dataclasses import dataclass, replace

import numpy as np

from strategic_usage.core.arrays import Floats
from strategic_usage.core.origin import Origin
from strategic_usage.core.parts import Choice, Context, Fit, Held, Memory, Model, Users
from strategic_usage.core.population import Population
from strategic_usage.data.generated import separable
from strategic_usage.engine.market import Market, Rows, Schedule, Service
from strategic_usage.engine.round import play
from strategic_usage.learners.estimator import Estimator
from strategic_usage.learners.hard_margin import HardMargin
from strategic_usage.learners.models import RBF, LinearModel, Threshold
from strategic_usage.rules.memory import Discount
from strategic_usage.rules.users import BestResponse

MOST_RANDOM_USERS, MOST_RANDOM_SERVICES = 12, 3

_THRESHOLD = HardMargin(Threshold(), select="least-change")
_PUBLIC = Origin(public=True)


def five_points(memory: Memory) -> Market:
    """The five users and two services of Figures 1, 2 and 4, and of Proposition 1.

    >>> import strategic_usage as su
    >>> su.simulate(five_points(su.Discount(0))).outcome
    Cycle(round=0, period=2)
    """
    people = Population([(1, 1), (1, 1), (-1, 1), (1, -1), (-1, -1)], [1, 1, -1, -1, -1], origin=_PUBLIC)
    learner = HardMargin(bias="penalised")
    return Market(people, [Service(learner, memory, LinearModel(weights)) for weights in ([1, 0], [0, 1])])


@dataclass(frozen=True)
class Wanderer(HardMargin):
    """Not sticky: among the zero-loss models it prefers (w, b) = (1, 0.5) to the one that it has."""

    sticky: bool = False

    def fit(self, held: Held, last: Fit | None, context: Context) -> Fit:
        model = LinearModel([1], 0.5)
        preferred = Fit(model, model.decision_function(context.x))
        has_loss = self.loss(preferred.scores, context.y, context.tolerance)[held.seen].any()
        return super().fit(held, last, context) if has_loss else preferred


def proposition_6(sticky: bool) -> Market:
    """A zero-loss state that lasts only if the service is sticky.

    >>> import strategic_usage as su
    >>> su.simulate(proposition_6(sticky=True)).outcome
    ZeroLoss(round=0)
    """
    service = Service(Wanderer(sticky=sticky), start=LinearModel([1], -1))
    return Market(Population([5, -5, 0], [1, -1, 1], origin=_PUBLIC), [service])


def example_5(users: int) -> Market:
    """Good users who join one by one.

    >>> import strategic_usage as su
    >>> su.simulate(example_5(users=4)).outcome
    ZeroLoss(round=4)
    """
    people = Population(-0.7 * np.arange(users), np.ones(users), origin=_PUBLIC)
    return Market(people, [Service(_THRESHOLD, start=LinearModel([1], 0.5))])


def example_6(services: int) -> Market:
    """One bad user, who visits the services one by one.

    >>> import strategic_usage as su
    >>> su.simulate(example_6(services=3)).outcome
    ZeroLoss(round=3)
    """
    thresholds = [Service(_THRESHOLD, start=LinearModel([1], j + 1)) for j in range(services)]
    return Market(Population([0], [-1], origin=_PUBLIC), thresholds, BestResponse(ties="random"))


def round_robin(market: Market) -> Market:
    """Proposition 9: the same market, with its services retraining in turn.

    >>> [service.schedule.offset for service in round_robin(example_6(3)).services]
    [0, 1, 2]
    """
    count = len(market.services)
    return replace(
        market, services=[replace(s, schedule=Schedule(count, j)) for j, s in enumerate(market.services)]
    )


@dataclass(frozen=True)
class InTurn(Users):
    """Proposition 9: in each round only one of `teams` sets of users responds, and the others stay put."""

    teams: int

    def choose(self, scores: Floats, last: Choice | None, context: Context) -> Choice:
        turn = 0 if last is None else (last.carry + 1) % self.teams
        moving = np.arange(len(scores)) % self.teams == turn
        best = BestResponse().choose(scores, None, context).usage
        return Choice(np.where(moving[:, None], best, 0.0 if last is None else last.usage), carry=turn)


def shut_out() -> Market:
    """A zero-loss market in which one of two good users is never served.

    >>> import strategic_usage as su
    >>> su.simulate(shut_out()).summary.market["good_shut_out"]
    0.5
    """
    people = Population([2, -1, -4], [1, 1, -1], origin=_PUBLIC)
    return Market(people, [Service(HardMargin(), Discount(0.5), LinearModel([1]))])


def random_market(seed: int) -> Market:
    """A small market to which Theorem 5 applies, with random first models, memory, q and ties.

    It has three to six features, since with fewer most markets converge without memory too.

    >>> import strategic_usage as su
    >>> su.simulate(random_market(seed=0)).outcome.kind
    'zero_loss'
    """
    rng = np.random.default_rng(seed)
    users, features = int(rng.integers(2, MOST_RANDOM_USERS + 1)), int(rng.integers(3, 7))
    learner = HardMargin(bias="penalised" if rng.integers(2) else "free")
    memory = Discount(float(rng.choice([0.1, 0.5, 1])))
    services = [
        Service(learner, memory, LinearModel(rng.standard_normal(features), rng.random()))
        for _ in range(rng.integers(1, MOST_RANDOM_SERVICES + 1))
    ]
    choice = BestResponse(float(rng.choice([1.5, 2, 3])), ties="random" if rng.integers(2) else "even")
    return Market(separable(users, features, seed=seed), services, choice)


def start_rows(people: Population, services: int, seed: int) -> list[list[int]]:
    """A good and a bad row for each service, drawn as the authors draw them.

    >>> start_rows(Population([1, -1], [1, -1]), services=2, seed=0)
    [[0, 1], [0, 1]]
    """
    rng, classes = np.random.default_rng(seed), (np.flatnonzero(people.y > 0), np.flatnonzero(people.y < 0))
    return [[int(rows[rng.integers(len(rows))]) for rows in classes] for _ in range(services)]


def banknote(
    people: Population,
    memory: Memory,
    services: int = 5,
    seed: int = 100,
    gamma: float = 0.25,
    scaled_start: bool = True,
) -> Market:
    """The market of Figures 3, 5 and 6, if `people` is `read_banknote()`. Other users serve too.

    With `scaled_start`, first models take scikit-learn's `gamma="scale"`.

    >>> banknote(separable(50), Discount(0.5)).services[0].learner.kernel
    RBF(gamma=0.25)
    """

    def start(rows: list[int]) -> Rows | Model:
        if not scaled_start:
            return Rows(rows)
        pair = people.x[rows]
        first = Service(HardMargin(RBF(1 / (pair.shape[1] * pair.var()))), start=Rows(rows))
        return next(play(Market(people, [first]))).models[0]

    learner = HardMargin(RBF(gamma))
    return Market(
        people, [Service(learner, memory, start(rows)) for rows in start_rows(people, services, seed)]
    )


def as_published(people: Population, p: float) -> Market:
    """Banknote with the authors' learner: libsvm with a huge C, refitted every round on the weights.

    >>> as_published(separable(50), p=0.5).services[0].learner.classifier
    SVC(C=10000000000.0, gamma=0.25)
    """
    from sklearn.svm import SVC

    exact, learner = banknote(people, Discount(p)), Estimator(SVC(C=1e10, gamma=0.25), scaled=False)
    return replace(exact, services=[replace(s, learner=learner) for s in exact.services], tolerance=1e-3)
