"""Bad users who plan ahead: they strike together, then stay away until they are forgotten."""

from dataclasses import dataclass

import numpy as np

import strategic_usage as su


@dataclass(frozen=True)
class Patient(su.Users):
    rest: int = 2  # Rounds that a bad user stays away after using a service.

    def choose(self, scores, last, context):
        wanted = su.BestResponse().choose(scores, None, context).usage
        waiting = np.zeros(len(scores), int) if last is None else last.carry
        usage = wanted * (waiting == 0)[:, None]
        struck = (context.y < 0) & usage.any(axis=1)
        return su.Choice(
            usage, possible=wanted, carry=np.where(struck, self.rest, np.maximum(waiting - 1, 0))
        )


if __name__ == "__main__":
    su.testing.check_users(Patient())
    vary = {"memory": ["window:3", "everything"], "users": ["best-response", Patient(3)]}
    results = su.sweep(su.marketplace(), su.Settings(model="hard-rbf", services=3), vary=vary, seeds=20)
    print(results.cells.select("memory", "users", "share_zero_loss", "bad_usage"))
