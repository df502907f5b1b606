import base64
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import headstart as hs
from headstart.report.findings import Findings
from headstart.report.fleet import FleetReport

NAMES = ["<script>", "</td><img src=x onerror=alert(1)>", r"$\bad{$ 家 \x1b" + "\x1b" + "w" * 200]


def log(count, seed, drift=0.0):
    rng = np.random.default_rng(seed)
    state = {"$a_$": rng.normal(size=count), "<b>": rng.choice(["x", "<i>"], count)}
    action = rng.choice(["<up>", "_down"], count)
    reward = np.where(action == "<up>", 1, -1) * state["$a_$"] + rng.normal(0, 0.3, count)
    reward += drift * (np.arange(count) > count / 2)
    time = 1.7e9 + 3_600 * np.arange(count)
    return hs.Transitions(state, action, reward, state, np.ones(count), time=time)


@pytest.fixture(scope="module")
def pages():
    target, sources = log(120, 0), {name: log(150, at + 1) for at, name in enumerate(NAMES)}
    model = hs.TransferFQI(0.9, method="pool", replay=False, random_state=0).fit(target, sources)
    unit = hs.Report(model, target, hs.judge(model, target, sources), name=NAMES[1])
    fleet = hs.MultiTaskFQI(0.9, method="pool", random_state=0).fit(sources)
    return {"unit": unit, "fleet": FleetReport(fleet, sources, command=NAMES[1])}


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_a_browser_shows_the_pages_without_errors_or_requests(pages, tmp_path):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, report in pages.items():
            report.save(path := tmp_path / f"{name}.html")
            page, problems, requests = browser.new_page(), [], []
            for event in ("console", "pageerror", "dialog"):
                page.on(event, lambda problem, seen=problems: seen.append(problem))
            page.on("request", lambda request, seen=requests: seen.append(request.url))
            page.set_viewport_size({"width": 360, "height": 700})
            page.goto(path.as_uri())
            assert not problems
            assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
            assert {"<script>", NAMES[1]} <= set(page.locator("td").all_inner_texts())
            assert page.locator("script").count() == 0
            widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
            assert len(widths) == len(report.figures)
            assert min(widths) > 0
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
        browser.close()


def test_the_page_opens_with_the_verdict_and_names_stay_text_in_figures(pages):
    html = pages["unit"].html()
    assert re.search("<h1>(.*)</h1>", html)[1] == "Better than what was logged"
    drawn = "".join(base64.b64decode(x).decode() for x in re.findall('base64,([^"]+)', html))
    assert all(f">{text}</text>" in drawn for text in ("$a_$", "&lt;script&gt;", "_down"))


def test_the_origins_figure_counts_the_units_own_rows(pages):
    counts = pages["unit"].figures["sources"].axes[0].collections[0].get_array()
    assert counts.sum(axis=1).tolist() == pytest.approx([120, 150, 150, 150])


def test_notebooks_get_a_summary_in_which_names_stay_text(pages):
    for page in pages.values():
        assert "&lt;script&gt;" in page.model._repr_mimebundle_()["text/html"]
        assert "<script>" not in page.model._repr_html_() + page._repr_html_()
    assert hs.FQI(0.9)._repr_mimebundle_() == {"text/plain": "FQI(gamma=0.9)"}


@pytest.mark.parametrize("drift", [0, 1])
def test_findings_match_what_was_built_into_the_log(drift):
    rows = log(600, 0, drift)
    found = Findings(hs.FQI(0.9, random_state=0).fit(rows).policy_, rows, rows)
    assert found.drift.is_clear == bool(drift)
    assert list(found.importance.values()) == pytest.approx([0.5, 0], abs=0.15)
    assert found.departure == pytest.approx(0.5, abs=0.06)
    for row in found.departures():
        assert row["chosen"] == ("_down" if row["where"].startswith("$a_$ -") else "<up>")
    low, high = map(float, re.match(r"\S+ (\S+) to (\S+),", found.wanted()[0]["where"]).groups())
    assert -0.8 < low < high < 0.8


@pytest.mark.parametrize("state", [[1.0] * 3, [[1, np.nan]] * 3, ["a", "b", "c"]])
def test_a_log_with_next_to_nothing_still_gets_a_page(state):
    rows = hs.Transitions(state, [0] * 3, [0] * 3, state, [1] * 3)
    model = hs.FQI(0.9).fit(rows)
    assert "Cannot tell" in hs.Report(model, rows, hs.judge(model, rows)).html()


def test_a_unit_with_no_rows_gets_a_page(tmp_path):
    model = hs.TransferFQI(0.9, method="pool").fit(None, {"old": log(100, 0)})
    hs.Report(model, None).save(tmp_path / "page.html")
    assert "No decisions of this unit" in Path(tmp_path / "page.html").read_text()
