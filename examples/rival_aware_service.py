"""A service that answers its rivals' models.

Users go where they score best, so a user whom only we approve comes to us whole, and is often one
whom our rivals have learnt to refuse. This service blends its own model with theirs.
"""

from dataclasses import dataclass

import numpy as np

import strategic_usage as su


@dataclass(frozen=True)
class Imitator(su.Learner):
    trust: float = 0.5  # The rivals' share of the blend. They must have linear models.

    def fit(self, held, last, context):
        own = su.Logistic().fit(held, last, context)
        if not context.rivals:
            return own
        ours = np.append(own.model.weights, own.model.bias)
        theirs = np.mean([np.append(fit.model.weights, fit.model.bias) for fit in context.rivals], axis=0)
        *weights, bias = (1 - self.trust) * ours + self.trust * theirs
        model = su.LinearModel(weights, bias)
        return su.Fit(model, model.decision_function(context.x), warm=own.warm, converged=own.converged)


if __name__ == "__main__":
    su.testing.check_learner(Imitator())
    rng = np.random.default_rng(0)
    x = rng.standard_normal((2000, 20))
    people = su.Population(x, x[:, :5].sum(axis=1) + rng.logistic(size=2000) > -1)
    vary = {"override.0.model": ["logistic", Imitator(0.5), Imitator(0.9)]}
    results = su.sweep(people, su.Settings(memory="window:2", rounds=30), vary=vary, seeds=10)
    ours = (
        results.tables["services"].filter(service=0).group_by("override.0.model", maintain_order=True).mean()
    )
    print(ours.select("override.0.model", "newcomer_profit", "newcomer_bad_in", "newcomer_market_share"))
