"""How the models of a finite pool of users fare on the population that it was drawn from."""

import numpy as np

import strategic_usage as su

if __name__ == "__main__":
    population = su.marketplace(50_000, seed=1000)
    good = population.y > 0
    platform = su.Service(su.HardMargin(su.RBF(0.5)), su.Everything())
    print("  pool  zero loss on the pool  population: bad get in  good shut out")
    for users in (20, 50, 200, 1000, 5000):
        figures = []
        for seed in range(10):
            run = su.simulate(su.Market(su.marketplace(users, seed), [platform] * 3), seed=seed)
            scores = np.column_stack([model.decision_function(population.x) for model in run.models])
            inside = (scores > run.market.tolerance).any(axis=1)
            figures.append([run.outcome.kind == "zero_loss", inside[~good].mean(), 1 - inside[good].mean()])
        print("{:6} {:22.0%} {:23.2%} {:14.2%}".format(users, *np.mean(figures, axis=0)))
