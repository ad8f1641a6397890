import errno
import importlib.util
import math
import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numba
import numpy as np
import pytest
from numba.core.caching import IndexDataCacheFile

from strategic_usage import solvers
from strategic_usage.solvers.kernels import exp_negative

_PROGRAM = """
from constants import POWER
from strategic_usage.solvers.jit import jit, on_compiling
from strategic_usage.solvers.kernels import exp_negative

@jit
def decay():
    return exp_negative(POWER)

with on_compiling(lambda: print("compiling")):
    print(decay())
"""


def test_cached_code_is_used_until_a_helper_or_a_constant_in_another_file_changes(tmp_path, capsys):
    copy = tmp_path / "strategic_usage" / "solvers"
    shutil.copytree(Path(solvers.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    (copy.parent / "__init__.py").touch()
    (tmp_path / "program.py").write_text(_PROGRAM)

    def run(power):
        """Import the program and the copy afresh, which is quicker than a new process."""
        (tmp_path / "constants.py").write_text(f"POWER = {power}")
        with pytest.MonkeyPatch.context() as patch, mock.patch.dict(sys.modules):
            patch.syspath_prepend(tmp_path)
            patch.setattr(sys, "dont_write_bytecode", True)
            for name in [name for name in sys.modules if name.startswith("strategic_usage")]:
                del sys.modules[name]
            importlib.import_module("program")
        *said, value = capsys.readouterr().out.split()
        return said, pytest.approx(float(value))

    # Make Numba finish its lazy imports before `sys.modules` is saved and restored.
    numba.njit(lambda: 0)()
    assert run(1.0) == (["compiling"], math.exp(-1))
    elsewhere = subprocess.check_output([sys.executable, "-Bc", "import program"], cwd=tmp_path, text=True)
    assert "compiling" not in elsewhere and float(elsewhere) == pytest.approx(math.exp(-1))
    assert run(2.0) == (["compiling"], math.exp(-2))
    helper = copy / "kernels.py"
    helper.write_bytes(helper.read_bytes().replace(b"_UNDERFLOW = 1021.0", b"_UNDERFLOW = 1.0"))
    assert run(2.0) == (["compiling"], 0)


def _doubling(folder):
    """A newly imported compiled function, as another process would have it."""
    source = folder / "doubling.py"
    if not source.exists():
        source.write_text("from strategic_usage.solvers.jit import jit\n@jit\ndef double(n):\n return 2 * n")
    spec = importlib.util.spec_from_file_location("doubling", source)
    module = sys.modules["doubling"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.double


@pytest.mark.parametrize("kind", ["nbi", "nbc"])
def test_a_damaged_cache_mends_itself(tmp_path, kind):
    double = _doubling(tmp_path)
    double(1)
    (damaged,) = Path(double.stats.cache_path).glob(f"*.{kind}")
    damaged.write_bytes(b"")
    assert _doubling(tmp_path)(2) == 4
    double = _doubling(tmp_path)
    assert double(3) == 6 and double.stats.cache_hits


def test_on_a_full_disk_code_runs_and_the_folder_is_named(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", full)
    double = _doubling(tmp_path)
    with pytest.warns(UserWarning, match="No space left") as caught:
        assert double(2) == 4 and double(0.5) == 1
    assert len(caught) == 1 and double.stats.cache_path in str(caught[0].message)


_MARKETS = """
import strategic_usage as su
for learner in su.Logistic(), su.BoostedTrees(2), su.HardMargin(), su.HardMargin(su.RBF(1)):
    print(su.simulate(su.Market(su.separable(40), [su.Service(learner)] * 2), 3).state.scores.sum())
"""


def test_every_solver_runs_uncompiled_too(capsys):
    exec(_MARKETS)
    plain = subprocess.check_output(
        [sys.executable, "-c", _MARKETS], env=os.environ | {"NUMBA_DISABLE_JIT": "1"}
    )
    assert list(map(float, plain.split())) == pytest.approx(list(map(float, capsys.readouterr().out.split())))


def test_the_exponential_agrees_with_numpy_to_the_last_digits():
    compiled = numba.njit(lambda z: exp_negative(z))
    z = np.concatenate([np.geomspace(1e-20, 707, 3000), [0.0]])
    errors = np.abs(np.array([compiled(value) for value in z]) / np.exp(-z) - 1)
    assert (errors < 5e-16 + np.spacing(z)).all()  # The last digit of z alone moves e^(−z) by its spacing.
    assert compiled(1e300) == compiled(np.inf) == 0
