"""Write format-2/traced-sweep as release 0.3.0 did. It is never run again."""

from pathlib import Path

import strategic_usage as su


def make_market(seed, memory):
    return su.Market(su.marketplace(60, seed), [su.Service(su.HardMargin(su.RBF(0.5)), memory)] * 2)


if __name__ == "__main__":
    su.sweep(
        make_market,
        vary={"memory": [su.Discount(0), su.Everything()]},
        trace={"bad_in": "bad_in", "settled": lambda state: state.zero_loss},
        seeds=3,
        rounds=6,
        jobs=1,
        out=Path(__file__).parent / "format-2" / "traced-sweep",
    )
