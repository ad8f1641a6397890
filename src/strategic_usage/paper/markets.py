"""The paper's markets and its data. Each is an ordinary `Market`, to change with `dataclasses.replace`."""

import os
from dataclasses import dataclass, replace

import numpy as np

from strategic_usage.core.arrays import Floats
from strategic_usage.core.errors import InputError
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

_CREDIT = (
    "Banknote Authentication: Volker Lohweg (2012), UCI Machine Learning Repository, CC BY 4.0, "
    "doi:10.24432/C55P57."
)
_VARIABLE = "STRATEGIC_USAGE_BANKNOTE"
_URL = "https://archive.ics.uci.edu/ml/machine-learning-databases/00267/data_banknote_authentication.txt"
_SHA256 = "d0539aaed2139ba7a587b3e34fb345ce503ff7d5d33dbf9912d8e195ce425cb9"
_ROW_DIGEST = -121785.3279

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
    """Proposition 6's learner. Unless `sticky`, it moves to (w, b) = (1, 0.5) whenever that has no loss."""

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
    """The same market with its services retraining in turn, for Proposition 9.

    >>> [service.schedule.offset for service in round_robin(example_6(3)).services]
    [0, 1, 2]
    """
    count = len(market.services)
    return replace(
        market, services=[replace(s, schedule=Schedule(count, j)) for j, s in enumerate(market.services)]
    )


@dataclass(frozen=True)
class InTurn(Users):
    """Users who move in turn, for Proposition 9: one of `teams` sets responds, and the others stay put."""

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


class UnavailableError(InputError):
    """Banknote cannot be had: there is no local copy, and the download failed."""


def read_banknote(path: str | os.PathLike[str] | None = None) -> Population:
    """Read the Banknote data, standardised, with class 1 as good.

    It is read from `path`, or else from the file that the variable STRATEGIC_USAGE_BANKNOTE names. With
    neither, it is downloaded from UCI once, and cached.

    For example, `read_banknote("banknote.txt")` gives 1,372 users with four features, 610 of them good.
    """
    from strategic_usage.data.read import read_population

    path = path or os.environ.get(_VARIABLE) or _download()
    people = read_population(path, label=5, good=1, prepare="standard")
    if people.counts != {"users": 1372, "good": 610, "bad": 762, "features": 4}:
        raise InputError(
            f"{path} is not the Banknote data, which has 1,372 rows, 610 of class 1: {people!r}."
        )
    origin = replace(people.origin, public=True)
    return Population(
        people.x,
        people.y,
        feature_names=people.feature_names,
        encoder=people.encoder,
        notes=people.notes,
        origin=origin,
    )


def banknote_notices(people: Population) -> list[str]:
    """The credit, and a warning for other rows or another order. Line ends do not matter."""
    digest = np.arange(len(people)) @ (people.x.sum(axis=1) + people.y)
    differs = "This copy of Banknote differs from UCI's in its rows or their order, so claims may fail."
    return [_CREDIT] if abs(digest - _ROW_DIGEST) < 1e-3 else [_CREDIT, differs]


def _download() -> str:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    try:
        folder, downloader = pooch.os_cache("strategic-usage"), pooch.HTTPDownloader(timeout=5)
        return pooch.retrieve(_URL, f"sha256:{_SHA256}", "banknote.txt", folder, downloader=downloader)
    except (OSError, ValueError) as error:
        cause = "its checksum is wrong" if type(error) is ValueError else type(error).__name__
        raise UnavailableError(
            f"Banknote could not be downloaded ({cause}); save {_URL} and name the file with "
            f"--banknote FILE or the variable {_VARIABLE}."
        ) from error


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
