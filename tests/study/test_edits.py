"""A folder is resumed only by the code that filled it. Each script is run as a notebook would run it."""

import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest

import strategic_usage as su
from strategic_usage.study.provenance import is_installed, provenance

PRELUDE = """
import dataclasses, enum, functools, operator
import numpy as np
import strategic_usage as su
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures

@dataclasses.dataclass(frozen=True)
class Keep(su.Memory):
    "Remembers the first few users."
    many: object = None
    def count(self): return self.many()
    def update(self, held, observed, fit, context):
        seen = np.arange(len(observed)) < 10 * self.count()
        return su.Held(seen, seen * 1.0)

model, memory = su.Logistic(), su.Window(2)
"""

EDITS = {
    "a deep parameter": """
model = PolynomialFeatures(VALUE)
for _ in range(6): model = make_pipeline(model)
model = make_pipeline(model, LogisticRegression())""",
    "a transformer's function": """
model = make_pipeline(FunctionTransformer(lambda x: x ** VALUE), LogisticRegression())""",
    "a closure over a list": "memory = Keep((lambda values: lambda: values[0])([VALUE]))",
    "a closure over an array": """
memory = Keep((lambda values: lambda: values[2500])(np.where(np.arange(5000) == 2500, VALUE, 0)))""",
    "a default": "memory = Keep(lambda values=[VALUE]: values[0])",
    "a keyword-only default": "memory = Keep(lambda *, value=VALUE: value)",
    "a helper's helper": "def b(): return VALUE\ndef a(): return b()\nmemory = Keep(lambda: a())",
    "a cached helper": "@functools.cache\ndef helper(): return VALUE\nmemory = Keep(lambda: helper())",
    "a recursive helper": "def down(n=3): return down(n - 1) if n else VALUE\nmemory = Keep(down)",
    "a global": "LIMITS = {'a': {'b': VALUE}}\nmemory = Keep(lambda: [LIMITS[k]['b'] for k in 'a'][0])",
    "a global set": "NAMES = set('wxyz'[:VALUE + 1])\nmemory = Keep(lambda: len(NAMES))",
    "a global found by name": "LIMIT = VALUE\nmemory = Keep(lambda: globals()['LIMIT'])",
    "a partial": "memory = Keep(functools.partial(operator.add, 0, VALUE))",
    "a function's attribute": "def many(): return many.value\nmany.value = VALUE\nmemory = Keep(many)",
    "a base class's list": """
class Base(Keep):
    values = [VALUE]
class Mine(Base):
    def count(self): return self.values[0]
memory = Mine()""",
    "a property": """
class Mine(Keep):
    value = property(lambda self: VALUE)
    def count(self): return self.value
memory = Mine()""",
    "an object's slot": """
class Config:
    __slots__ = ["value"]
    def get(self): return self.value
config = Config()
config.value = VALUE
memory = Keep(config.get)""",
    "a cached __call__": """
class Many:
    @functools.cache
    def __call__(self): return VALUE
memory = Keep(Many())""",
    "a partial method": """
class Many:
    __call__ = functools.partialmethod(lambda self, value: value, VALUE)
memory = Keep(Many())""",
    "a metaclass": """
class Meta(type):
    def many(cls): return VALUE
class Config(metaclass=Meta): pass
memory = Keep(lambda: Config.many())""",
    "an enum": "class Size(enum.Enum):\n    MINE = VALUE\nmemory = Keep(lambda: Size.MINE.value)",
    "a frame": "import pandas\nrows = pandas.DataFrame({'a': [VALUE]})\nmemory = Keep(lambda: rows.a[0])",
    "a fitted model that it consults": """
from sklearn.tree import DecisionTreeRegressor
tree = DecisionTreeRegressor(random_state=0).fit([[0], [1]], [VALUE, 9])
memory = Keep(lambda: tree.predict([[0]])[0])""",
}
PEOPLE = su.noisy(60, 2)


def _sweep(edit, value, out=None):
    names = {"__name__": "__main__"}
    exec(PRELUDE + edit.replace("VALUE", str(value)), names)
    settings = su.Settings(model=names["model"], memory=names["memory"], services=1, rounds=2, holdout=0)
    return su.sweep(PEOPLE, settings, seeds=1, jobs=1, out=out)


def identities():
    return [_sweep(edit, 1).about["identity"] for edit in EDITS.values()]


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_an_edit_that_changes_the_results_is_refused(edit, tmp_path):
    before = _sweep(edit, 1, tmp_path)
    assert before.runs["error"].item() is None
    assert not before.runs.equals(_sweep(edit, 2).runs)
    with pytest.raises(su.InputError, match="other results"):
        _sweep(edit, 2, tmp_path)
    assert _sweep(edit, 1, tmp_path).runs.equals(before.runs)


def test_an_unchanged_study_has_the_same_identity_in_a_new_process():
    script = f"import runpy; print(*runpy.run_path({__file__!r})['identities']())"
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    elsewhere = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True
    )
    assert elsewhere.stdout.split() == identities(), elsewhere.stderr


@pytest.mark.parametrize(
    "edit",
    [
        "import knobs\nmemory = Keep(lambda: knobs.value)",
        "import knobs\nmemory = Keep(lambda: getattr(knobs, 'value'))",
        "import knobs\ndef read(module): return module.value\nmemory = Keep(lambda: read(knobs))",
        "def many():\n    from knobs import value\n    return value\nmemory = Keep(many)",
    ],
)
def test_a_value_in_another_module_is_part_of_the_identity(edit, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "knobs", knobs := ModuleType("knobs"))
    knobs.value = 1
    for _ in range(2):
        _sweep(edit, 0, tmp_path)
    knobs.value = 2
    with pytest.raises(su.InputError, match="other results"):
        _sweep(edit, 0, tmp_path)


@pytest.mark.parametrize(
    "edit",
    [
        "import threading\nlock = threading.Lock()\nmemory = Keep(lambda: lock.locked() + VALUE)",
        "many = np.frompyfunc(lambda x: x + VALUE, 1, 1)\nmemory = Keep(lambda: many(0))",
    ],
)
def test_what_cannot_be_fingerprinted_is_played_and_stored_but_never_resumed(edit, tmp_path):
    assert _sweep(edit, 1, tmp_path).runs.equals(su.load(tmp_path).runs)
    with pytest.raises(su.InputError, match="never resumed"):
        _sweep(edit, 1, tmp_path)


def test_an_edited_plug_in_file_does_not_resume(command):
    study = 'seeds = 1\n[data]\nmarketplace = 50\n[market]\nmodel = "scorecard:make"\nrounds = 1'
    Path("study.toml").write_text(study)
    for knots, status in (3, 0), (3, 0), (12, 2):
        Path("scorecard.py").write_text(
            "from sklearn import linear_model as m, pipeline as p, preprocessing as t\n"
            f"def make(): return p.make_pipeline(t.SplineTransformer({knots}), m.LogisticRegression())"
        )
        assert command("sweep", "study.toml", "--out", "out").status == status
        del sys.modules["scorecard"]


@pytest.mark.parametrize("seed", [0, 2])
@pytest.mark.parametrize("edited", ["x", "C"])
@pytest.mark.parametrize("finished", [True, False])
def test_an_edited_file_that_a_swept_function_reads_does_not_resume(tmp_path, seed, edited, finished):
    def make_market(seed):
        with np.load(tmp_path / f"{seed}.npz") as file:
            return su.Market(su.Population(file["x"], PEOPLE.y), [su.Service(su.Logistic(float(file["C"])))])

    def interrupt(done, total):
        if done == total and not finished:
            raise KeyboardInterrupt

    def sweep():
        with suppress(KeyboardInterrupt):
            su.sweep(make_market, seeds=3, rounds=2, jobs=1, out=tmp_path / "out", progress=interrupt)

    content = {"x": PEOPLE.x, "C": 1}
    for each in range(3):
        np.savez(tmp_path / f"{each}.npz", **content)
    sweep()
    np.savez(tmp_path / f"{seed}.npz", **content | {edited: 2 * content[edited]})
    with pytest.raises(su.InputError, match="other results"):
        sweep()
    np.savez(tmp_path / f"{seed}.npz", **content)
    sweep()
    assert len(su.load(tmp_path / "out").runs) == 3


@pytest.mark.parametrize("argument", ["metrics", "trace"])
def test_an_edited_metric_or_trace_does_not_resume(tmp_path, argument):
    def sweep(function):
        su.sweep(PEOPLE, **{argument: {"mine": function}}, seeds=1, rounds=1, out=tmp_path)

    sweep(lambda given: len(given.models))
    sweep(lambda given: len(given.models))
    with pytest.raises(su.InputError, match="other results"):
        sweep(lambda given: -len(given.models))


@dataclass(frozen=True)
class Shift(su.Dynamics):
    by: float

    def move(self, roster, last, context):
        return roster


class Open(su.Gate):
    def apply(self, scores, carry, context):
        return scores


def test_every_field_of_a_market_and_every_array_of_its_users_is_part_of_the_identity():
    def identity(market):
        return provenance([market], {}, [0])["identity"]

    given = {"population": PEOPLE, "services": [su.Service(su.Logistic())] * 2}
    changes = {
        "population": su.noisy(60, 2, seed=1),
        "services": [su.Service(su.Logistic(), delay=1)] * 2,
        "choice": su.BestResponse(3),
        "pools": [[0, 1]],
        "arrivals": su.Arrivals(0.5, 0.5),
        "comeback": Shift(1),
        "gaming": Shift(1),
        "dynamics": [Shift(1)],
        "register": Open(),
        "gates": [Open()],
        "holdout": 0.1,
        "stakes": su.Stakes(1, 2),
        "tolerance": 1e-5,
    }
    assert changes.keys() == {field.name for field in fields(su.Market)}
    markets = [su.Market(**given | {name: value}) for name, value in changes.items()]
    for name in "group", "amount", "periods", "identities", "weights", "gain", "cost":
        for first in 1, 2:
            people = su.Population(PEOPLE.x, PEOPLE.y, **{name: [first] + [1, 2] * 29 + [1]})
            markets.append(su.Market(**given | {"population": people}))
    markets.append(played := su.Market(**given))
    assert len(set(before := list(map(identity, markets)))) == len(markets)
    assert su.simulate(played, 2).summary and identity(played) == before[-1]


def test_models_that_read_alike_never_share_a_label():
    names = {"__name__": "__main__"}
    exec(PRELUDE + "memories = [Keep(lambda k=k: k) for k in (1, 2)]", names)
    cells = su.sweep(PEOPLE, vary={"memory": names["memories"]}, seeds=1, rounds=1, jobs=1).cells
    assert cells["memory"].to_list() == ["Keep(many=<lambda>) #1", "Keep(many=<lambda>) #2"]


def test_a_package_that_pip_put_in_any_folder_is_installed_and_a_file_beside_it_is_not(tmp_path, monkeypatch):
    for name in "boosting/__init__.py", "mine.py", "boosting-1.dist-info/RECORD":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / name).write_text("boosting/__init__.py,,\nboosting/mine.py,,\n")
    for module, file in ("boosting", "boosting/__init__.py"), ("mine", "mine.py"):
        monkeypatch.setitem(sys.modules, module, SimpleNamespace(__file__=str(tmp_path / file)))
    assert is_installed("boosting") and not is_installed("mine")
