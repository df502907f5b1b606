"""Who screens a log, and how far one unit's fault reaches."""

import numpy as np
import polars as pl
import pytest

import headstart as hs
from headstart.errors import LogWarning
from headstart.learners.lspi import LSPI
from headstart.report.fleet import FleetReport
from headstart.transfer.multi_task_fqi import UnitWarning
from headstart.workflows.fit import fit_logs
from headstart.workflows.fit_fleet import fit_fleet

COLUMNS = {"task": "unit", "state": "level", "action": "pump", "reward": "pay"}


def tank(unit, *, late=False, n=300):
    rng = np.random.default_rng(unit)
    pump, level = rng.integers(2, size=n), [0.0]
    for on in pump[:-1]:
        level.append(0.8 * level[-1] + on + rng.normal(0, 0.1))
    pay = rng.normal(0, 0.1, n) + rng.choice([1, 3], n) * (pump == 0)
    log = {"unit": unit, "level": level, "pump": pump, "pay": pay}
    return pl.DataFrame(log).with_columns(pl.col("level").shift(-1) if late else "level")


def fleet(n_late, n_units=4):
    return pl.concat(tank(unit, late=unit < n_late) for unit in range(n_units))


def test_one_misaligned_unit_gets_no_policy_and_the_others_do():
    with pytest.warns(UnitWarning, match="--trust alignment"):
        model = hs.MultiTaskFQI(0.5, method="pool").fit(hs.read(fleet(1), **COLUMNS).by_task())
    assert (model.tasks_, list(model.failures_)) == (["1", "2", "3"], ["0"])
    summary = fit_fleet(hs.read(fleet(1), **COLUMNS), 0.5, method="pool").summary()
    assert (summary["failures"], summary["warnings"]) == (model.failures_, [])


def test_a_fault_in_many_units_or_in_the_files_clock_stops_the_whole_fleet():
    with pytest.raises(hs.HeadstartError, match="logged after its action"):
        hs.MultiTaskFQI(0.5).fit(hs.read(fleet(2), **COLUMNS).by_task())
    # Only the first unit lies in the rows whose clock is looked at.
    idle = pl.concat(tank(unit, n=1200) for unit in range(4)).with_columns(
        pl.col("level").shuffle(0), step=-pl.int_range(pl.len())
    )
    with pytest.raises(hs.HeadstartError, match='"step"'):
        hs.MultiTaskFQI(0.5).fit(hs.read(idle, **COLUMNS).by_task())


@pytest.mark.parametrize("use", [LSPI(0.5).fit, lambda rows: hs.evaluate(None, rows, gamma=0.5)])
def test_lspi_and_estimates_refuse_a_misaligned_log(use):
    rows = hs.read(tank(0, late=True), **COLUMNS)
    with pytest.raises(hs.HeadstartError, match="logged after its action"):
        use(rows)
    use(rows.trusting("alignment"))


def test_reports_name_a_cell_that_was_mended():
    log = fleet(0, 2)
    rows = hs.read(log.with_columns(log["level"].scatter(400, 9999)), **COLUMNS)
    with pytest.warns(LogWarning):
        model = hs.MultiTaskFQI(0.5, method="pool").fit(rows.by_task())
    pages = [
        fit_logs(rows, 0.5, target="0", method="pool").report(),
        fit_fleet(rows, 0.5, method="pool").report(),
        FleetReport(model, rows.by_task()),
    ]
    for page in pages:
        assert "9,999 cannot be believed" in page.html()


def sales(chances, n=1500):
    """Return a log whose revenue is written only where something was sold."""
    rng = np.random.default_rng(0)
    offer = rng.integers(2, size=n)
    revenue = np.where(rng.random(n) < np.take(chances, offer), rng.gamma(9, 4 - offer), np.nan)
    return pl.DataFrame({"age": rng.random(n), "offer": offer, "revenue": revenue})


@pytest.mark.parametrize(("one_step", "gamma"), [(True, 0), (False, 0), (False, 0.5)])
def test_blanks_that_may_be_zeros_stop_a_fit_and_an_estimate(one_step, gamma):
    columns = {"state": "age", "action": "offer", "reward": "revenue", "one_step": one_step}
    rows = hs.read(log := sales([0.1, 0.3]), **columns)
    for use in (hs.FQI(gamma).fit, lambda rows: hs.evaluate(None, rows, gamma=gamma)):
        with pytest.raises(hs.HeadstartError, match=r"blank rewards.*write 0.*--trust rewards"):
            use(rows)
    for read, best in ((rows.trusting("rewards"), 0), (hs.read(log.fill_nan(0), **columns), 1)):
        assert hs.FQI(gamma, random_state=0).fit(read).predict([[0.5]]).tolist() == [best]


@pytest.mark.parametrize(("chances", "one_step"), [([0.2, 0.2], False), ([0.7, 0.9], True)])
def test_rewards_that_were_lost_or_sampled_pass(chances, one_step):
    rows = hs.read(sales(chances), state="age", action="offer", reward="revenue", one_step=one_step)
    assert hs.FQI(0.5, random_state=0).fit(rows).predict([[0.5]]).tolist() == [0]
