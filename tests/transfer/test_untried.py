"""Every output says which candidate won, and names an action that only sources logged."""

import json
from html import unescape

import numpy as np
import polars as pl
import pytest

import headstart as hs
from headstart.cli.summaries import show_fit, show_fleet
from headstart.learners.summary import ORIGINS
from headstart.workflows.fit import fit_logs
from headstart.workflows.fit_fleet import fit_fleet

PAYS = {"idle": 0.0, "run": 1.0, "boost": 2.0, "vent": -5.0}
WARNING = 'recommends "boost", which only other units have logged'


@pytest.fixture(scope="module")
def logs():
    """The old unit has two more actions than the new one: the best of all, and the worst."""
    rng = np.random.default_rng(0)
    action = np.append(rng.choice(["idle", "run"], 60), rng.choice(list(PAYS), 200))
    x = rng.random(260)
    reward = np.array([PAYS[taken] for taken in action]) + x + rng.normal(0, 0.1, 260)
    log = {"unit": np.repeat(["new", "old"], [60, 200]), "x": x, "a": action, "r": reward}
    names = {"task": "unit", "state": "x", "action": "a", "reward": "r"}
    return hs.read(pl.DataFrame(log), **names, one_step=True)


def test_a_units_outputs(logs, capsys):
    fit = fit_logs(logs, 0, target="new")
    choice, summary = fit.model.choice_, json.loads(json.dumps(fit.summary()))
    assert fit.model.untried_actions_ == summary["untried_actions"] == ["boost"]
    assert summary["choice"] == vars(choice)
    show_fit(fit)
    report = fit.report()
    for text in (capsys.readouterr().out, fit.model._repr_html_(), report.html()):
        assert f"{ORIGINS[choice.winner]} {choice.reason}" in unescape(text)
        assert WARNING in unescape(text)


@pytest.mark.parametrize("method", ["auto", "pool", "transfer+features"])
def test_a_fleets_outputs(logs, capsys, method):
    fit = fit_fleet(logs, 0, method=method)
    units, choice = fit.summary()["units"], fit.model.units_["new"].choice
    assert [unit["untried_actions"] for unit in units.values()] == [["boost"], []]
    assert units["new"]["choice"] == vars(choice)
    show_fleet(fit)
    page = unescape(fit.report().html())
    assert choice.reason in page
    assert '"boost"' in unescape(fit.model._repr_html_())
    for text in (capsys.readouterr().out, page):
        assert ORIGINS[choice.winner] in text
        assert text.count(WARNING) == 1


def test_an_action_that_is_never_allowed_is_not_named(logs):
    tasks = logs.by_task()
    allowed = np.tile(logs.actions != "boost", (len(tasks["old"]), 1))
    masked = {"old": tasks["old"].replace(allowed=allowed)}
    own = tasks["new"].replace(allowed=allowed[:60])
    model = hs.TransferFQI(0, method="pool", replay=False).fit(own, masked)
    assert model.untried_actions_ == []


def test_convergence_is_shown_only_for_model_free_fqi(logs):
    rows = logs.by_task()["old"]
    report = hs.Report(model := hs.FQI(0, replay=False).fit(rows), rows)
    assert "convergence" in report.figures
    assert "<h2>Convergence" in report.html()
    model.choice_ = type(model.choice_)("plan", "It won.")
    report = hs.Report(model, rows)
    assert "convergence" not in report.figures
    assert "Convergence" not in report.html()
