"""Every kind of page, in a browser."""

import csv
import re
from base64 import b64decode
from contextlib import ExitStack
from datetime import date, timedelta
from functools import cache
from pathlib import Path

import altair as alt
import numpy as np
import polars as pl
import pytest
from browser import DESK, PHONE, chromium, opened, text_faults

import strategic_usage as su
from strategic_usage.report import page as pages
from strategic_usage.report.section import Page, Section

LOANS = "loans.csv --label status --good repaid"
DATED = "history.csv --label status --good repaid --date opened --gain 1 --cost 2 --delay 3"
BANKS = [f"The First National Bank of Somewhere, branch {k}" for k in range(10)]
GRID = """
seeds = 2
[market]
rounds = 3
[data]
noisy = 120
[vary]
memory = ["none", "window:2", "window:12", "discount:0.25", "discount:0.75", "everything"]
"override.0.schedule" = ["round-robin", "every:2:1", "every:1"]
"override.1.sees_everyone" = [false, true]
"""
COMMANDS = {
    "demo": "demo",
    "run": f"run {LOANS} --group region --drop size --rounds 8 --services 2",
    "long run": f"run {LOANS} --features income,years --gaming-cost 1 --rounds 120 --services 12",
    "long replay": f"run {DATED} --services 10 --override 9.memory=none --override 9.name={'Lender_' * 8}",
    "reproduction": "reproduce example-5 figure-1 proposition-9",
    "grid": "sweep grid.toml --jobs 1",
    "advice": f"advise {LOANS} --group region --competitors 0 --seeds 2 --jobs 1",
    "long advice": f"advise {DATED} --competitors 1 --seeds 2 --jobs 1",
}


@pytest.fixture(scope="module")
def tab():
    """One tab for each kind of device, since opening one costs more than drawing a report."""
    with chromium() as browser:
        yield cache(browser.new_page)


@pytest.fixture
def visit(tab):
    with ExitStack() as stack:
        yield lambda *where, **device: stack.enter_context(opened(tab(**device), *where))


def write_eleven_years(path):
    people = su.drifting(6600, periods=132)
    columns = {
        "opened": [
            date(2012 + t // 12, t % 12 + 1, 1) + timedelta(k % 28)
            for k, t in enumerate(people.periods.tolist())
        ],
        "status": np.where(people.y > 0, "repaid", "default"),
    }
    pl.DataFrame(people.x).with_columns(**{name: pl.Series(own) for name, own in columns.items()}).write_csv(
        path
    )


@pytest.mark.parametrize("kind", COMMANDS)
@pytest.mark.usefixtures("without_pictures")
def test_every_report_draws_offline_and_can_be_read_on_a_phone(command, loans, visit, kind):
    Path("loans.csv").write_bytes(loans.read_bytes())
    Path("grid.toml").write_text(GRID)
    if DATED in COMMANDS[kind]:
        write_eleven_years("history.csv")
    arguments = COMMANDS[kind].split()
    assert (ended := command(*arguments, "--out", "out")).status == 0, ended.err
    first = Path("out/report.html").read_bytes()
    Path("out/report.html").unlink()
    assert command("report", "out").status == 0
    assert len(Path("out/report.html").read_bytes()) == pytest.approx(len(first), abs=50)
    for width in [PHONE] if kind.startswith("long") else [PHONE, DESK]:
        page = visit("out", width)
        assert text_faults(page) == []
        assert page.locator(".scroll").evaluate_all("all => all.every(t => t.scrollWidth <= t.clientWidth)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator(".answer p").first.inner_text() == su.load("out").about["answer"][0]
        assert page.locator("pre").inner_text().startswith(f"strategic-usage {arguments[0]}")
    for saved in re.findall(rb"data:text/csv;base64,([^\"]*)", first):
        cells = {cell for row in csv.reader(b64decode(saved).decode().splitlines()) for cell in row}
        assert not [cell for cell in cells if re.fullmatch(r"'[-+][\d,.]+%?|.*\d%? \(.*\d to .*\)", cell)]


def page_of(chart, folder, monkeypatch):
    monkeypatch.setitem(pages._PAGES, "run", lambda *_: Page("One chart", [Section("", [("", chart)])]))
    html = pages.render("run", {"seeds": [0], "settings": {}, "versions": {}}, {})
    (folder / "report.html").write_text(html, "utf-8")
    return folder


@pytest.mark.parametrize(
    ("mark", "fault"),
    [
        ({}, "overlap"),
        ({"angle": 315}, "overlap"),
        ({"limit": 20}, "cut"),
        ({"fontSize": 5}, "too small"),
    ],
)
def test_the_check_of_text_finds_a_bad_chart(visit, tmp_path, monkeypatch, mark, fault):
    frame = pl.DataFrame({"x": [0, 50, 51, 100], "name": BANKS[:4]}).with_columns(pl.col("name").str.tail(8))
    chart = alt.Chart(frame, height=100).mark_text(**mark).encode(x="x:Q", text="name:N")
    faults = text_faults(visit(page_of(chart, tmp_path, monkeypatch), PHONE))
    assert fault in {found.partition(":")[0] for found in faults}


def test_the_page_keeps_apart_the_axes_and_legend_of_a_careless_chart(visit, tmp_path, monkeypatch):
    frame = pl.DataFrame({"x": [f"{k} months" for k in range(10)], "y": range(10), "name": BANKS})
    chart = (
        alt.Chart(frame, height=200, title=BANKS[0] * 2)
        .mark_point()
        .encode(
            alt.X("x:N", title=BANKS[1] * 2, axis=alt.Axis(labelAngle=0, labelOverlap=False)),
            alt.Y("y:Q", title=BANKS[2]),
            alt.Color("name:N", legend=alt.Legend(columns=3, labelLimit=60)),
        )
    )
    folder = page_of(chart, tmp_path, monkeypatch)
    assert text_faults(visit(folder, PHONE)) == []
    html = (folder / "report.html").read_text("utf-8")
    (folder / "report.html").write_text(html.replace("patch: keepTextApart,", ""), "utf-8")
    assert {fault.partition(":")[0] for fault in text_faults(visit(folder, PHONE))} >= {"overlap", "cut"}


@pytest.mark.usefixtures("without_pictures")
def test_the_demo_has_one_slider_for_both_markets_and_tooltips_on_a_tap(command, visit):
    command("demo", "--out", "out")
    page = visit("out", PHONE, has_touch=True)
    assert "sellers" in page.locator(".answer p").first.inner_text()
    page.locator(".chart .mark-symbol.role-mark path").first.tap(force=True)
    assert "Usage by bad users" in page.locator("#vg-tooltip-element.visible").inner_text()
    figure = page.locator("figure:has(input[type=range])").first
    lines = figure.locator(".mark-line.role-mark path")

    def drawn():
        return lines.evaluate_all("all => all.map(line => line.getAttribute('d'))")

    first = drawn()
    assert figure.locator("input").input_value() == "0" and first[:3] == first[3:]
    figure.locator("input").fill("13")
    page.wait_for_timeout(300)
    assert not set(drawn()) & set(first) and drawn()[:3] != drawn()[3:]


def test_long_names_stay_in_the_legend_and_printed_charts_can_be_read(visit, tmp_path):
    names = BANKS[:6]
    services = [su.Service(su.HardMargin(su.RBF(1)), name=name) for name in names]
    su.save(su.simulate(su.Market(su.marketplace(60), services), 3), tmp_path)
    su.write_report(tmp_path)
    phone = visit(tmp_path, PHONE)
    labels = phone.locator(".chart").first.locator(".role-legend-label text")
    assert [" ".join(label.locator("tspan").all_text_contents()) for label in labels.all()] == names
    assert text_faults(phone) == []

    page = visit(tmp_path)
    points = """all => all.map(text => 0.75 * parseFloat(text.getAttribute('font-size'))
        * Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b))"""
    page.emulate_media(media="print")
    page.add_style_tag(content="body { width: 186mm; }")  # A4, less its margins.
    assert min(page.locator(".chart svg text").evaluate_all(points)) >= 7


def test_names_stay_text_in_the_page_the_charts_and_the_csv(loans, visit, tmp_path):
    read = su.read_population(
        loans, label="status", good="repaid", group="region", drop=["size"], prepare="standard"
    )
    people = su.Population(read.x, read.y, group=read.groups, feature_names=["</script><b>x", "a'b\".c"])
    su.save(su.simulate(su.Market(people, [su.Service(su.Logistic(), name="</script><b>x")]), 4), tmp_path)
    su.write_report(tmp_path)
    page = visit(tmp_path)
    page.locator(".chart .mark-symbol.role-mark path").first.hover(force=True)
    assert "</script><b>x" in page.locator("#vg-tooltip-element.visible").inner_text()
    assert page.locator("b").count() == 0
    assert {"=1+1", "</script><b>x"} <= set(page.locator("td").all_inner_texts())
    assert {"</script><b>x", "a'b\".c"} <= set(page.locator("svg text").all_text_contents())
    with page.expect_download() as download:
        page.locator("a[download='by-group.csv']").click()
    saved = csv.reader(Path(download.value.path()).read_text(encoding="utf-8-sig").splitlines())
    _, *rows = saved
    assert {row[0] for row in rows} == {"'=1+1", "</script><b>x", "[red]north"}
    assert sum(float(row[1]) + float(row[3]) for row in rows) == 600


def test_the_report_of_a_million_users_is_small_and_holds_only_counts(tmp_path):
    people = su.marketplace(1_000_000)
    su.save(su.simulate(su.Market(people, [su.Service(su.HardMargin(su.Polynomial()))] * 3)), tmp_path)
    page = su.write_report(tmp_path).read_text(encoding="utf-8")
    assert len(page) < 5e6 and su.load(tmp_path).tables["bins"]["users"].sum() == 1_000_000
    assert not [value for value in people.x[:50].ravel() if f"{abs(value):.12f}"[:11] in page]


def test_a_csv_that_is_cut_short_says_so(tmp_path):
    market = su.Market(su.Population([1, 2, 3], [1, -1, -1]), [su.Service(su.HardMargin())] * 10)
    su.save(su.simulate(market, 501, stop_early=False), tmp_path)
    assert su.write_report(tmp_path).read_text(encoding="utf-8").count("the first 5,000 of 5,010 rows") == 1
