"""Every benchmark, as Markdown tables: python benchmarks/run.py [SECTION...]."""

import argparse
import os

if __name__ == "__main__":
    # These force an old BLAS kernel, and must go before NumPy loads.
    for variable in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE":
        os.environ.pop(variable, None)
    import features
    import ratios
    import scale
    import search
    import studies

    sections = {module.__name__: module for module in (ratios, scale, features, studies, search)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=", ".join(sections))
    parser.add_argument("--data-seed", type=int, default=0)
    parser.add_argument("--size", type=float, default=1, help="scales the generated workloads of `ratios`")
    parser.add_argument("--only", nargs="+", metavar="ROW", help="some rows of `ratios` or of `features`")
    arguments = parser.parse_args()
    options = {
        "ratios": {"size": arguments.size, "only": arguments.only},
        "features": {"only": arguments.only},
    }
    for name in arguments.sections or sections:
        sections[name].main(arguments.data_seed, **options.get(name, {}))
