"""Write format-2/ anew from generated data. Once a release has stored that format, it is never run again."""

import shutil
from pathlib import Path

import numpy as np

import strategic_usage as su


def main(folder):
    shutil.rmtree(folder, ignore_errors=True)
    sellers, history = su.marketplace(300), su.drifting(3000, 3, periods=24)
    by_region = su.Population(sellers.x, sellers.y, group=np.tile(["north", "south"], 150))
    kernel, lenders = su.Settings(model="hard-rbf", services=2), su.Settings(services=2)
    su.save(su.simulate(su.build_market(sellers, kernel), 6), folder / "run")
    su.save(su.simulate(su.build_market(history, lenders)), folder / "replay")
    su.sweep(
        by_region,
        kernel.changed({"holdout": 0.3}),
        vary={"memory": ["none", "everything"]},
        metrics={"rounds_played": lambda run: run.rounds},
        seeds=2,
        rounds=6,
        jobs=1,
        out=folder / "sweep",
    )
    su.advise(history, competitors=1, seeds=2, jobs=1, out=folder / "advice")


if __name__ == "__main__":
    main(Path(__file__).with_name("format-2"))
