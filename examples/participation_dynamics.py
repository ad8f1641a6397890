"""Participation dynamics (Dean, Curmei, Ratliff, Morgenstern and Fazel, 2022): learners split a market.

Three equal groups have the risk ‖θ − φ‖² + 1. Two learners minimise their share-weighted risk, and shares
move by multiplicative weights. The even split is a fixed point, but a nudge makes the learners specialise.
"""

from dataclasses import dataclass

import numpy as np

import strategic_usage as su

GROUPS = su.Population([(0, 1), (1, 1), (0.6, 0)], [True] * 3)  # A row for each group's φ.


@dataclass(frozen=True)
class Point(su.Model):
    theta: tuple[float, ...]

    def decision_function(self, x):  # The score is minus the risk.
        return -np.square(x - np.array(self.theta)).sum(axis=1) - 1


class LeastRisk(su.Learner):
    def fit(self, held, last, context):
        model = Point(tuple(np.average(context.x, axis=0, weights=held.weights)))
        return su.Fit(model, model.decision_function(context.x))

    def loss(self, scores, y, tolerance):
        return -scores


@dataclass(frozen=True)
class MultiplicativeWeights(su.Users):
    first: tuple = ()  # Each group's first shares; even, if none are given.
    rate: float = 0.1

    def choose(self, scores, last, context):
        if last is None:
            shares = np.array(self.first) if self.first else np.ones(scores.shape)
        else:
            shares = last.carry * np.exp(self.rate * scores)
        shares /= shares.sum(axis=1, keepdims=True)
        return su.Choice(shares, carry=shares)


def final_points(at_first_learner):
    users = MultiplicativeWeights(tuple((share, 1 - share) for share in at_first_learner))
    market = su.Market(GROUPS, [su.Service(LeastRisk(), su.Discount(0))] * 2, users)
    return np.array([model.theta for model in su.simulate(market, rounds=500).models])


if __name__ == "__main__":
    su.testing.check_learner(LeastRisk())
    su.testing.check_users(MultiplicativeWeights())
    for shares in (0.5, 0.5, 0.5), (0.496, 0.511, 0.498), (0.501, 0.491, 0.494):
        print(f"From {shares}, the learners end at {final_points(shares).round(3).tolist()}.")
