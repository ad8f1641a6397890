"""A shut-out service that probes its way back in.

A service that approves nobody sees nobody, so in the paper it never learns anything again. This one sets
`fits_nobody`, and lowers its bar in each round until it has seen both good and bad users to train on.
"""

from dataclasses import dataclass

import numpy as np

import strategic_usage as su


@dataclass(frozen=True)
class Prober(su.Learner):
    step: float = 0.5  # What it adds to every score in a round in which it cannot train.

    fits_nobody = True

    def fit(self, held, last, context):
        if last is None or len(np.unique(context.y[held.seen])) == 2:
            return su.Logistic().fit(held, last, context)
        model = su.LinearModel(last.model.weights, last.model.bias + self.step)
        return su.Fit(model, model.decision_function(context.x))


def good_usage(learner, rounds=8):
    """Of an entrant that starts by declining everyone, beside one rival, round by round."""
    entrant = su.Service(learner, su.Window(5), start=su.LinearModel([0, 0, 0, 0], -1))
    market = su.Market(su.noisy(2000, features=4), [entrant, su.Service(su.Logistic(), su.Window(5))])
    return su.simulate(market, rounds, stop_early=False).history.filter(service=0)["good_usage"].to_numpy()


if __name__ == "__main__":
    su.testing.check_learner(Prober())
    print("Waiting:", good_usage(su.Logistic()).round(2))
    print("Probing:", good_usage(Prober()).round(2))
