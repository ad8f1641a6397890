"""The paper's markets. Each is an ordinary `Market`: change it with `dataclasses.replace`, and rerun it."""

from dataclasses import dataclass, replace

import numpy as np

from strategic_usage.core.context import Context
from strategic_usage.core.parts import Fit, Held, Memory, Model
from strategic_usage.core.population import Population
from strategic_usage.engine.market import Market, Schedule, Service
from strategic_usage.engine.round import play
from strategic_usage.engine.starts import Rows
from strategic_usage.learners.estimator import Estimator
from strategic_usage.learners.hard_margin import HardMargin
from strategic_usage.learners.kernels import RBF, Threshold
from strategic_usage.learners.models import LinearModel
from strategic_usage.rules.memory import Discount
from strategic_usage.rules.users import BestResponse

_THRESHOLD = HardMargin(Threshold(), select="least-change")


def five_points(memory: Memory) -> Market:
    """Figures 1, 2 and 4, and Proposition 1."""
    people = Population([(1, 1), (1, 1), (-1, 1), (1, -1), (-1, -1)], [1, 1, -1, -1, -1])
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
    """A zero-loss state that lasts only if the service is sticky."""
    service = Service(Wanderer(sticky=sticky), start=LinearModel([1], -1))
    return Market(Population([5, -5, 0], [1, -1, 1]), [service])


def example_5(users: int) -> Market:
    """Good users who join one by one."""
    people = Population(-0.7 * np.arange(users), np.ones(users))
    return Market(people, [Service(_THRESHOLD, start=LinearModel([1], 0.5))])


def example_6(services: int) -> Market:
    """One bad user, who visits the services one by one."""
    thresholds = [Service(_THRESHOLD, start=LinearModel([1], j + 1)) for j in range(services)]
    return Market(Population([0], [-1]), thresholds, BestResponse(ties="random"))


def round_robin(market: Market) -> Market:
    """Proposition 9: the same market, with its services retraining in turn."""
    count = len(market.services)
    return replace(
        market, services=[replace(s, schedule=Schedule(count, j)) for j, s in enumerate(market.services)]
    )


def start_rows(people: Population, services: int, seed: int) -> list[list[int]]:
    """A good and a bad row for each service, drawn as the authors draw them."""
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
    """Figures 3, 5 and 6. With `scaled_start`, first models take scikit-learn's `gamma="scale"`."""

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
    """Banknote with the authors' learner: libsvm with a huge C, refitted every round on the weights."""
    from sklearn.svm import SVC

    exact, learner = banknote(people, Discount(p)), Estimator(SVC(C=1e10, gamma=0.25), scaled=False)
    return replace(exact, services=[replace(s, learner=learner) for s in exact.services], tolerance=1e-3)
