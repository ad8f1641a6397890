import csv
import shutil
from pathlib import Path

import pytest

import strategic_usage as su

TABLE = [
    "--label",
    "status",
    "--good",
    "repaid",
    "--group",
    "region",
    "--drop",
    "size",
    "--rounds",
    8,
    "--services",
    2,
]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (path := shutil.which("chromium")):
        pytest.skip("Chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=["--disable-background-networking"])


@pytest.fixture
def visit(browser):
    """Opens a report once its charts have drawn; any error or request fails the test."""
    faults = []

    def open_page(folder, width=1280, **device):
        page, address = (
            browser.new_page(viewport={"width": width, "height": 900}, **device),
            Path(folder, "report.html").resolve().as_uri(),
        )
        page.on(
            "console",
            lambda message: (
                (message.type == "error" or "Infinite extent" in message.text) and faults.append(message.text)
            ),
        )
        page.on("pageerror", faults.append)
        page.on(
            "request",
            lambda request: (
                request.url == address or request.url.startswith("data:") or faults.append(request.url)
            ),
        )
        page.goto(address)
        for chart in page.locator(".chart").all():
            chart.locator("svg .role-mark > *").first.wait_for(state="attached", timeout=20_000)
        return page

    yield open_page
    assert faults == []


@pytest.mark.parametrize("kind", ["demo", "run", "reproduce", "sweep", "advise"])
def test_every_report_draws_offline_and_fits_a_phone(command, loans, visit, kind):
    Path("study.toml").write_text(
        'seeds = 3\n[data]\nmarketplace = 99\n[vary]\nmemory = ["none", "everything"]'
    )
    arguments = {
        "run": [loans, *TABLE],
        "reproduce": ["example-5", "figure-1"],
        "sweep": ["study.toml", "--jobs", 1],
        "advise": [loans, *TABLE[:-2], "--competitors", 0, "--delay", 0, "--seeds", 2, "--jobs", 1],
    }.get(kind, [])
    assert command(kind, *arguments, "--out", "out").status == 0
    first = Path("out/report.html").read_bytes()
    Path("out/report.html").unlink()
    assert command("report", "out").status == 0 and len(
        Path("out/report.html").read_bytes()
    ) == pytest.approx(len(first), abs=50)
    for width in 1280, 390:
        page = visit("out", width)
        assert page.locator(".chart").count() >= 1
        assert page.locator(".scroll").evaluate_all("all => all.every(t => t.scrollWidth <= t.clientWidth)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator(".answer p").first.inner_text() == su.load("out").about["answer"][0]
        assert page.locator("pre").inner_text().startswith(f"strategic-usage {kind}")


def test_the_demo_has_one_slider_for_both_markets_and_tooltips_on_a_tap(command, visit):
    command("demo", "--out", "out")
    page = visit("out", 390, has_touch=True)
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
    names = [f"The First National Bank of Somewhere {k}" for k in range(6)]
    services = [su.Service(su.HardMargin(su.RBF(1)), name=name) for name in names]
    su.save(su.simulate(su.Market(su.marketplace(60), services), 3), tmp_path)
    su.write_report(tmp_path)
    chart = visit(tmp_path, 390).locator(".chart").first
    labels = chart.locator(".role-legend-label text")
    assert labels.all_text_contents() == names
    assert all(box["x"] + box["width"] <= 390 for box in (label.bounding_box() for label in labels.all()))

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
    table = page.locator("div:has(> h3:text-is('By group')) table")
    shown = table.evaluate("table => [...table.rows].map(row => [...row.cells].map(c => c.textContent))")
    assert list(saved) == [["'=1+1" if cell == "=1+1" else cell for cell in row] for row in shown]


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
