"""Performative prediction (Perdomo, Zrnic, Mendler-Dünner and Hardt, 2020): the model moves the data.

Every user presents x + εw, where w is the weights of the model in use. A lender that sees everyone and
retrains on the last round keeps its weights, and takes the shift out of its bias: b = b₀ − ε‖w‖².
"""

from dataclasses import dataclass, replace

import strategic_usage as su


@dataclass(frozen=True)
class Shift(su.Dynamics):
    epsilon: float

    settled = True  # Users present the same features for as long as the model stays.

    def move(self, roster, last, context):
        return replace(roster, x=roster.x + self.epsilon * context.fits[0].model.weights)


def stable_model(people, epsilon):
    lender = su.Service(su.Logistic(), su.Discount(0), sees_everyone=True)
    return su.simulate(su.Market(people, [lender], dynamics=[Shift(epsilon)]), rounds=10).models[0]


if __name__ == "__main__":
    su.testing.check_dynamics(Shift(0.5))
    people = su.noisy(2000)
    unmoved = stable_model(people, 0)
    for epsilon in 0.1, 0.5, 2:
        expected = unmoved.bias - epsilon * unmoved.weights @ unmoved.weights
        print(f"ε = {epsilon}: b = {stable_model(people, epsilon).bias:.4f}; b₀ − ε‖w‖² = {expected:.4f}")
