"""A user rule of your own: users spread their usage over the services that approve them, by softmax."""

from dataclasses import dataclass

import numpy as np

import strategic_usage as su


@dataclass(frozen=True)
class Softmax(su.Users):
    temperature: float = 0.2

    def choose(self, scores, last, context):
        utility = np.where(scores > context.tolerance, np.minimum(scores, 1), 0)
        top = utility.max(axis=1, keepdims=True)
        appeal = (utility > 0) * np.exp((utility - top) / self.temperature)
        usage = top * appeal / np.maximum(appeal.sum(axis=1, keepdims=True), 1)
        return su.Choice(usage, possible=usage)


if __name__ == "__main__":
    su.testing.check_users(Softmax())
    settings = su.Settings(model="hard-rbf", services=3, memory="none")
    results = su.sweep(su.marketplace(), settings, vary={"users": ["best-response", Softmax()]}, seeds=20)
    print(results.cells.select("users", "share_zero_loss", "share_cycle", "bad_in"))
