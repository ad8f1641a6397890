"""The speed baseline: the script that a competent researcher would write with scikit-learn.

It takes the closed-form best response, fits only the remembered rows, skips a refit while the
model still has zero loss, and stops at the first zero-loss round. libsvm is accurate to about
1e-3, so its trajectories are close to the exact ones and not equal to them.

    python baseline.py [WORKLOAD...]
"""

import os
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

Array = np.ndarray
_BESIDE = Path(__file__).parents[2] / "shared" / "data" / "data_banknote_authentication.txt"
BANKNOTE = Path(os.environ.get("STRATEGIC_USAGE_BANKNOTE", _BESIDE))
DATA = BANKNOTE.resolve().parent
SERVICES = 5


@dataclass(frozen=True)
class Workload:
    x: Array
    y: Array
    learner: str  # "linear" or "rbf" (hard margin, free bias), or "logistic" (C = 1)
    p: float
    rounds: int
    seeds: range
    gamma: float = 0.0
    start_per_class: int = 1

    def start_rows(self, seed: int) -> list[Array]:
        """For each service, the users that its first model is fitted to, with weight 1."""
        rng, k = np.random.default_rng(seed), self.start_per_class
        classes = np.flatnonzero(self.y > 0), np.flatnonzero(self.y < 0)
        return [np.concatenate([rng.choice(c, k, replace=False) for c in classes]) for _ in range(SERVICES)]


def banknote(p: float) -> Workload:
    table = np.loadtxt(BANKNOTE, delimiter=",")
    x = (table[:, :4] - table[:, :4].mean(axis=0)) / table[:, :4].std(axis=0)
    return Workload(x, table[:, 4] * 2 - 1, "rbf", p, 15, range(20), gamma=0.25)


def separable(n: int, d: int = 54, seed: int = 0) -> Workload:
    rng = np.random.default_rng(seed)
    x, normal = rng.standard_normal((n, d)), rng.standard_normal(d)
    normal /= np.linalg.norm(normal)
    y = np.sign(x @ normal)
    return Workload(x + 0.02 * np.outer(y, normal), y, "linear", 0.5, 100, range(1))


def waves(n: int, d: int = 4, seed: int = 0) -> Workload:
    x = np.random.default_rng(seed).standard_normal((2 * n, d))
    height = np.sin(2 * x[:, 0]) * np.cos(2 * x[:, 1]) + 0.3 * x[:, 2] * x[:, 3]
    rows = np.flatnonzero(np.abs(height) > 0.05)[:n]
    return Workload(x[rows], np.sign(height[rows]), "rbf", 0.5, 100, range(1), gamma=0.5)


def noisy(n: int, d: int = 54, seed: int = 0) -> Workload:
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n, d))
    y = np.sign(x @ rng.standard_normal(d) * 3 / np.sqrt(d) + rng.logistic(size=n))
    return Workload(x, y, "logistic", 0.5, 20, range(1), start_per_class=50)


WORKLOADS = {
    "banknote-memory": lambda seed=0: banknote(0.5),
    "banknote-memoryless": lambda seed=0: banknote(0.0),
    "linear-100k": lambda seed=0: separable(100_000, seed=seed),
    "rbf-20k": lambda seed=0: waves(20_000, seed=seed),
    "logistic-200k": lambda seed=0: noisy(200_000, seed=seed),
}


def as_records(weights: Array) -> Array:
    """Rescaled to add up to their effective number, so that only their proportions matter."""
    weights = weights / weights.max()
    return weights * weights.sum() / (weights @ weights)


def play(work: Workload, seed: int) -> list[float]:
    """Total usage by bad users in each round."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.svm import SVC

    x, y, hard = work.x, work.y, work.learner != "logistic"
    tolerance = 2e-3 if hard else 1e-6
    models = [
        SVC(C=1e10, kernel=work.learner, gamma=work.gamma or "scale")
        if hard
        else LogisticRegression(solver="newton-cholesky", warm_start=True, tol=1e-8)
        for _ in range(SERVICES)
    ]

    def refit(j: int, rows: Array, weights: Array | None) -> Array:
        model = models[j].fit(x[rows], y[rows], sample_weight=weights)
        return model.decision_function(x) if work.learner == "rbf" else x @ model.coef_[0] + model.intercept_

    scores = np.column_stack([refit(j, rows, None) for j, rows in enumerate(work.start_rows(seed))])
    memory, bad_usage = np.zeros_like(scores), []
    for _ in range(work.rounds):
        utility = np.where(scores >= 1 - tolerance, 1.0, np.where(scores > 1e-6, scores, 0.0))
        top = utility.max(axis=1, keepdims=True)
        best = (utility > 0) & (utility >= (1 - 1e-6) * top)
        usage = best * top / np.maximum(best.sum(axis=1, keepdims=True), 1)
        memory = (usage + work.p * memory) / (1 + work.p)
        bad_usage.append(float(usage[y < 0].sum()))
        wrong = y[:, None] * scores < 1 - tolerance
        if hard and not (wrong & (usage > 0)).any():
            break
        for j in range(SERVICES):
            rows = np.flatnonzero(memory[:, j])
            if len(np.unique(y[rows])) == 2 and (not hard or wrong[rows, j].any()):
                scores[:, j] = refit(j, rows, None if hard else as_records(memory[rows, j]))
    return bad_usage


def seconds(work: Workload) -> float:
    """Time for all of the workload's seeds, after imports."""
    play(replace(work, x=work.x[::50][:400], y=work.y[::50][:400], rounds=1, start_per_class=1), 0)
    start = time.perf_counter()
    for seed in work.seeds:
        play(work, seed)
    return time.perf_counter() - start


if __name__ == "__main__":
    for name in sys.argv[1:] or WORKLOADS:
        print(f"{name}: {seconds(WORKLOADS[name]()):.2f} s")
