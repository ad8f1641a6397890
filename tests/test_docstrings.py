"""Every `>>>` example in the source runs, in an empty folder, and prints what it shows."""

import doctest
import inspect
from importlib import import_module
from pathlib import Path

import pytest

import strategic_usage as su

SOURCE = Path(__file__).parents[1] / "src"
MODULES = [
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(SOURCE.rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


@pytest.mark.parametrize("name", MODULES)
def test_the_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    failed, attempted = doctest.testmod(import_module(name), verbose=False, optionflags=flags)
    assert attempted and not failed


@pytest.mark.parametrize("name", su.__all__)
def test_a_public_name_has_a_docstring_and_a_function_has_an_example(name):
    public = getattr(su, name)
    assert public.__doc__ and not public.__doc__.startswith(f"{name}(")  # A dataclass makes up that one.
    assert ">>> " in public.__doc__ or not inspect.isfunction(public)
