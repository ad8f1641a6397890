"""Print, for pip, what the tests need: the `lowest` versions that pyproject.toml allows, or the `newest`."""

import sys
import tomllib
from itertools import chain
from pathlib import Path

pyproject = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
project, operator = pyproject["project"], {"lowest": "==", "newest": ">="}[sys.argv[1]]
for requirement in chain(project["dependencies"], *project["optional-dependencies"].values()):
    print(requirement.replace(">=", operator))
print(*pyproject["dependency-groups"]["test"], sep="\n")
