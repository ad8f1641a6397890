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
    import tables

    sections = {module.__name__: module for module in (ratios, scale, features, tables, studies, search)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=", ".join(sections))
    parser.add_argument("--data-seed", type=int, default=0)
    parser.add_argument("--size", type=float, default=1, help="scales the generated workloads of `ratios`")
    parser.add_argument("--only", nargs="+", choices=ratios.TARGETS, help="workloads of `ratios`")
    arguments = parser.parse_args()
    for name in arguments.sections or sections:
        options = {"size": arguments.size, "only": arguments.only} if name == "ratios" else {}
        sections[name].main(arguments.data_seed, **options)
