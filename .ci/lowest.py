"""Print, for pip, the lowest version of each dependency that pyproject.toml allows, and the tests' tools."""

import tomllib
from itertools import chain
from pathlib import Path

pyproject = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
project = pyproject["project"]
for requirement in chain(project["dependencies"], *project["optional-dependencies"].values()):
    name, lowest = requirement.split(">=")
    print(f"{name}=={lowest}")
print(*pyproject["dependency-groups"]["test"], sep="\n")
