"""Each mistake gets one sentence that says where it is."""

import numpy as np
import pytest

from strategic_usage.core.errors import InputError
from strategic_usage.data import features as encoder
from strategic_usage.data.read import read_population

TOP = "x,z,y\n" + "".join(f"{k}.5,{k % 3},{k % 2}\n" for k in range(150))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        (" \n\n", {}, "is empty"),
        ("x,y\n", {}, "no rows"),
        ("y\n1\n0\n", {}, "one column"),
        (np.random.default_rng(0).bytes(5000), {}, "not a table"),
        (b"PK\x03\x04 broken", {}, "is damaged"),
        (b"PAR1\x15\x00 broken", {}, "Parquet"),
        (TOP + "1,2,1,4\n" + "1,2,1\n", {}, "row 152: there are 4 cells"),
        (TOP + "1,2\n", {}, "row 152: there are 2 cells"),
        ("x,z,y\n1,2,1,4\n1,2,0\n3,4,1\n", {}, "row 2: there are 4 cells"),
        ("x,z,y\n1,1\n1,2,0\n3,4,1\n", {}, "row 2: there are 2 cells"),
        ("1,1\n1,2,0\n3,4,1\n", {"label": 3}, "row 1: there are 2 cells"),
        (TOP + '"1,2,1\n1,2,1\n', {}, "row 152: a quotation mark"),
        (TOP + "inf,2,1\n", {}, "row 152, column 'x': 'inf' is not a finite"),
        (TOP + "1e200,2,1\n", {}, "row 152, column 'x': .* too large"),
        (TOP + "oops,2,1\n", {}, "row 152, column 'x': 'oops' is not a number"),
        (TOP + "1,oops,1\n", {}, "row 152, column 'z': 'oops' is not a number"),
        ("x,y\noops,1\n2,0\n3,1\n", {}, "row 2, column 'x': 'oops'"),
        ("x,y\n1,1\n2,0\noops,1\n", {}, "row 4, column 'x': 'oops'"),
        (TOP + "5%,2,1\n", {}, "row 152, column 'x'.* % on only some"),
        (TOP + '"1,5",2,1\n', {}, "row 152, column 'x'.* not written like"),
        ("x,y\n$1,1\n$2,0\n€3,1\n", {}, "row 4.* mixes currencies"),
        ("x,y\n01/02/2024,1\n03/04/2024,0\n", {}, "column 'x': '01/02/2024'.*--dates day-first"),
        ("x,y\n2024-01-02,1\n2024-02-30,0\n2024-01-05,1\n", {}, "row 3.* is not a date"),
        ("x;y\n950;1\n1.234;0\n", {}, "column 'x': '1.234'.*--decimal ,"),
        ("x,y\n1,1\n2,1\n", {}, "every label is '1'"),
        ("x,y\n1,\n2,\n", {}, "no row has a label"),
        (TOP, {"good": "yes"}, "'yes' does not occur, only '0' and '1'"),
        (TOP + "1,2,yes\n", {}, "row 152, column 'y': 'yes' looks like a slip"),
        ("x,y\n1,paid\n2,late\n3,piad\n4,paid\n", {"good": "paid"}, "row 4.*'piad' looks like a slip"),
        (TOP, {"label": "x"}, "at most 20 values"),
        (TOP, {"label": "status"}, "no column 'status'.* x, z and y"),
        (TOP, {"drop": [4]}, "no column '4'"),
        (TOP, {"drop": ["x", "z"]}, "no column to use"),
        (TOP, {"features": ["y"]}, "label cannot be a feature"),
        (TOP, {"sheet": "a"}, "not a workbook"),
        ("y,x,y\n1,2,1\n0,3,0\n", {}, "2 columns named 'y'"),
        (TOP + "1,-2,1\n", {"amount": "z"}, "row 152, column 'z': '-2' is no amount"),
        (TOP + "1,,1\n", {"amount": "z"}, "row 152, column 'z': an empty cell is no amount"),
    ],
    ids=lambda value: repr(value)[-24:],
)
def test_mistake(read_text, content, options, message):
    with pytest.raises(InputError, match=rf"^t\.csv.*{message}") as error:
        read_text(content, **options)
    assert "\n" not in str(error.value)


def test_not_a_file(tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        read_population(tmp_path, label=1, good=1)
    with pytest.raises(InputError, match=r"no file .*absent\.csv"):
        read_population(tmp_path / "absent.csv", label=1, good=1)


def test_too_many_cells(read_text, monkeypatch):
    monkeypatch.setattr(encoder, "MOST_FEATURE_CELLS", 299)
    with pytest.raises(InputError, match="150 rows × 2 features is 300"):
        read_text(TOP)


def test_a_full_stop_makes_no_other_label(read_text):
    people = read_text("x,y\n1,paid\n2,lost.\n3,Paid.\n4,lost\n", good="paid", bad="lost")
    assert people.y.tolist() == [1, -1, 1, -1]
