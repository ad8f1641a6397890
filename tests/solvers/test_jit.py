import math
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from strategic_usage import solvers

_PROGRAM = """
from constants import POWER
from strategic_usage.solvers.jit import on_compiling
from strategic_usage.solvers.kernels import exp_negative
from strategic_usage.solvers.jit import jit

@jit
def decay():
    return exp_negative(POWER)

with on_compiling(lambda: print("compiling")):
    print(decay())
"""


def test_cached_code_is_used_until_a_helper_or_a_constant_in_another_file_changes(tmp_path):
    copy = tmp_path / "strategic_usage" / "solvers"
    shutil.copytree(Path(solvers.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    (copy.parent / "__init__.py").touch()
    (tmp_path / "program.py").write_text(_PROGRAM)

    def run(power):
        (tmp_path / "constants.py").write_text(f"POWER = {power}")
        *said, value = subprocess.check_output([sys.executable, "-B", tmp_path / "program.py"]).split()
        return said, pytest.approx(float(value))

    assert run(1.0) == ([b"compiling"], math.exp(-1))
    assert run(1.0) == ([], math.exp(-1))
    assert run(2.0) == ([b"compiling"], math.exp(-2))
    helper = copy / "kernels.py"
    helper.write_bytes(helper.read_bytes().replace(b"_UNDERFLOW = 1021.0", b"_UNDERFLOW = 1.0"))
    assert run(2.0) == ([b"compiling"], 0)
