"""`find`, from no hint and with its default number of tries."""

from time import perf_counter

from timing import clock, heading, show, target

import strategic_usage as su

MOST_SECONDS = 60
MEMORY = su.Discount(0.5)


def cycles(run):
    return run.outcome.kind == "cycle"


def breaks_theorem_5(run):
    bound = len(run.market.population) * len(run.market.services)
    return run.outcome.kind != "zero_loss" or run.outcome.round > bound


def slowest(users, services):
    return {"maximise": "outcome_round", "memory": MEMORY, "users": users, "services": services}


SEARCHES = {
    "a cycle with no memory": {"condition": cycles, "memory": su.Discount(0)},
    "a cycle under `Window(2)`": {"condition": cycles, "memory": su.Window(2)},
    "a relapse without stickiness": {
        "condition": lambda run: run.relapses,
        "memory": MEMORY,
        "learner": su.HardMargin(sticky=False),
    },
    "a market against Theorem 5": {"condition": breaks_theorem_5, "memory": MEMORY},
    "most rounds to zero loss, 3 users × 3 services": slowest(3, 3),
    "most rounds to zero loss, 5 users × 3 services": slowest(5, 3),
}


def described(market):
    if market is None:
        return "nothing"
    return f"`{su.simulate(market).outcome!r}`, with n = {len(market.population)}, m = {len(market.services)}"


def main(data_seed=0):
    heading("search for", "measured", "target")
    su.find(cycles, tries=20, quiet=True)  # Compiles the solvers.
    for name, arguments in SEARCHES.items():
        began = perf_counter()
        market = su.find(**arguments, seed=data_seed, quiet=True)
        time = perf_counter() - began
        show(name, f"{described(market)}, in {clock(time)}", target(time, MOST_SECONDS, " s"))
