"""Opening a report in Chromium, and finding the text in its charts that cannot be read."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

PHONE, DESK = 390, 1280

_TEXT_FAULTS = """charts => charts.flatMap(chart => {
    const faults = [], frame = chart.getBoundingClientRect();
    const texts = [...chart.querySelectorAll("text")].filter(
        text => text.textContent.trim() && getComputedStyle(text).opacity > 0);
    // A line's corners on the screen, less the room above its capitals and below its baseline.
    const lines = texts.flatMap(text => [...(text.children.length ? text.children : [text])].map(line => {
        const {x, y, width, height} = line.getBBox(), matrix = text.getScreenCTM();
        const [top, bottom] = [y + 0.15 * height, y + 0.85 * height];
        const corners = [[x, top], [x + width, top], [x + width, bottom], [x, bottom]].map(
            ([x, y]) => new DOMPoint(x, y).matrixTransform(matrix));
        const size = parseFloat(getComputedStyle(text).fontSize) * Math.hypot(matrix.a, matrix.b);
        return {words: line.textContent, corners, size};
    })).filter(line => line.words.trim());
    // Two rectangles are apart if a side of either has the whole of the other beyond it.
    const beyond = (own, other) => own.some((from, k) => {
        const to = own[(k + 1) % 4];
        return other.every(p => (to.x - from.x) * (p.y - from.y) <= (to.y - from.y) * (p.x - from.x));
    });
    const [left, right] = [Math.max(frame.left, 0), Math.min(frame.right, innerWidth)];
    lines.forEach(({words, corners, size}, k) => {
        const outside = corners.some(
            p => p.x < left - 1 || p.x > right + 1 || p.y < frame.top - 1 || p.y > frame.bottom + 1);
        if (outside || /^[^…]*…$/.test(words)) faults.push(`cut: ${words}`);
        if (size < 7.5) faults.push(`too small: ${words}`);
        for (const other of lines.slice(0, k))
            if (!beyond(corners, other.corners) && !beyond(other.corners, corners))
                faults.push(`overlap: ${other.words} | ${words}`);
    });
    return faults;
})"""


@contextmanager
def chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (path := shutil.which("chromium")):
        pytest.skip("Chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        flags = ["--disable-background-networking", "--disable-gpu", "--disable-software-rasterizer"]
        yield driver.chromium.launch(executable_path=path, args=flags)


@contextmanager
def opened(page, folder, width=DESK):
    """The folder's report, once its charts are drawn. Any error in it, or any request, fails the test."""
    address, faults = Path(folder, "report.html").resolve().as_uri(), []
    listeners = {
        "console": lambda m: (m.type == "error" or "Infinite extent" in m.text) and faults.append(m.text),
        "pageerror": lambda error: faults.append(error),
        "request": lambda r: r.url == address or r.url.startswith("data:") or faults.append(r.url),
    }
    page.set_viewport_size({"width": width, "height": 900})
    page.emulate_media(media="screen")
    page.mouse.move(0, 0)
    for event, listener in listeners.items():
        page.on(event, listener)
    try:
        page.goto(address, timeout=120_000)
        page.wait_for_function("() => !document.querySelector('.chart:not(.drawn)')", timeout=120_000)
        yield page
    finally:
        for event, listener in listeners.items():
            page.remove_listener(event, listener)
        assert not faults, faults


def text_faults(page):
    """Every text in the page's charts that overlaps another, is cut, or is under 7.5 pixels high."""
    charts = page.locator(".chart > svg")
    assert charts.count() == page.locator(".chart").count() > 0
    return charts.evaluate_all(_TEXT_FAULTS)
