"""A memory rule of your own: good users are forgotten at once, and bad users never."""

from dataclasses import dataclass

import numpy as np

import strategic_usage as su


@dataclass(frozen=True)
class Grudge(su.Memory):
    def update(self, held, observed, fit, context):
        grudges = held.seen & (context.y < 0)
        weights = np.maximum(observed, grudges)
        return su.Held(weights > 0, weights if context.weighted else None)


if __name__ == "__main__":
    su.testing.check_memory(Grudge())
    settings = su.Settings(model="hard-rbf", services=3)
    results = su.sweep(
        su.marketplace(), settings, vary={"memory": ["none", Grudge(), "everything"]}, seeds=20
    )
    print(results.cells.select("memory", "share_zero_loss", "bad_in", "good_shut_out", "records"))
