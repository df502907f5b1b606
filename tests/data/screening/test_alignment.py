import io
import pickle
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

import headstart as hs
from benchmarks.checks import logs
from headstart.data import screening
from headstart.data.screening import examine
from headstart.data.screening.regression import RIDGE, Ridge

FAULTS = {
    "newest row is first": lambda table: table.reverse(),
    "after its action": lambda table: table.with_columns(pl.col("level", "price").shift(-1))[:-1],
    "a row late": lambda table: table.with_columns(pl.col("gain").shift(1, fill_value=0)),
}


def said(rows, gamma=0.9):
    return " ".join(map(str, examine({"": rows}, gamma)[1]))


def dated(table):
    hours = np.datetime64("2025-03-14", "ms") + np.arange(len(table)) * np.timedelta64(1, "h")
    return table.with_columns(logged=hours)


@pytest.mark.parametrize("by_rule", [0, 0.9])
@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_stops_the_fit_and_is_named(tank, columns, fault, by_rule):
    table = tank(by_rule=by_rule)
    assert said(hs.read(table, **columns)) == ""
    with pytest.raises(hs.HeadstartError, match=f"{fault}.*--trust alignment") as stop:
        hs.FQI(0.9).fit(hs.read(FAULTS[fault](table), **columns))
    assert str(pickle.loads(pickle.dumps(stop.value))) == str(stop.value)
    assert said(hs.read(FAULTS[fault](table), **columns, trust="alignment")) == ""


def test_every_estimator_stops_for_arrays_and_names_the_task(tank, columns):
    good, bad = (hs.read(table, **columns) for table in (tank(), tank(seed=1).reverse()))
    good, bad = (
        hs.Transitions(rows.state, rows.action, rows.reward, rows.next_state, rows.terminal)
        for rows in (good, bad)
    )
    with pytest.raises(hs.HeadstartError, match=r'^Each action goes with the change in "x0"'):
        hs.TransferFQI(0.9).fit(bad, {"north": good})
    with pytest.raises(hs.HeadstartError, match='Task "south"'):
        hs.TransferFQI(0.9).fit(good, {"north": good, "south": bad})
    with pytest.raises(hs.HeadstartError, match='Task "south"'):
        hs.MultiTaskFQI(0.9).fit({"north": good, "south": bad})
    with pytest.raises(hs.HeadstartError, match="newest row"):
        hs.judge(hs.FQI(0.9), bad)


def test_units_too_short_to_show_a_fault_show_it_together(tank, columns):
    units = {f"u{seed}": hs.read(tank(12, seed).reverse(), **columns) for seed in range(20)}
    assert not any(map(said, units.values()))
    with pytest.raises(hs.HeadstartError, match="newest row"):
        hs.MultiTaskFQI(0.9).fit(units)


@pytest.mark.parametrize(
    "form", ["csv", "day first", "unix", "parquet", "xlsx", "pandas", "stream"]
)
def test_an_unnamed_clock_shows_the_order_where_nothing_else_does(tank, columns, tmp_path, form):
    def save(table):
        path = tmp_path / "log"
        if form == "day first":
            table = table.with_columns(pl.col("logged").dt.strftime("%d/%m/%Y %H:%M"))
        if form == "unix":
            table = table.with_columns(pl.col("logged").dt.epoch("s"))
        if form == "pandas":
            return table.to_pandas()
        if form == "stream":
            return io.StringIO(table.write_csv())
        writers = {"parquet": table.write_parquet, "xlsx": table.write_excel}
        with path.open("wb") as file:
            writers.get(form, table.write_csv)(file)
        return path

    table = dated(tank(10))
    assert '--time "logged"' in said(hs.read(save(table.reverse()), **columns))
    assert said(hs.read(save(table.reverse()), **columns, time="logged")) == ""
    assert said(hs.read(save(table), **columns)) == ""


def test_a_falling_clock_is_harmless_where_order_is(tank, columns):
    table = dated(tank(200))
    newest_run_first = table.sort("run", descending=True, maintain_order=True)
    assert said(hs.read(newest_run_first, **columns)) == ""
    assert said(hs.read(table.reverse(), **columns), gamma=0) == ""
    paired = table.with_columns(pl.col("level", "price").shift(-1).name.prefix("next_"))[:-1]
    assert said(hs.read(paired.reverse(), **columns, next_state="next_*")) == ""


def test_hours_that_fall_are_reversed_but_a_countdown_is_not(tank, columns):
    table = tank(15).with_columns(hour=23 - pl.int_range(15), t=15 - pl.int_range(15))
    assert '"hour" falls' in said(
        hs.read(table.drop("t"), **columns | {"state": ["level", "hour"]})
    )
    assert said(hs.read(table.drop("hour"), **columns | {"state": ["level", "t"]})) == ""
    assert said(hs.read(dated(table), **columns | {"state": ["level", "hour"]})) == ""


def test_terminal_rows_that_come_first_show_the_order():
    rng, stage = np.random.default_rng(0), np.arange(90) % 3
    table = pl.DataFrame({"case": np.arange(90) // 3, "stage": stage, "done": stage == 2})
    table = table.with_columns(dose=rng.integers(2, size=90), result=rng.random(90))
    names = {"episode": "case", "state": "stage", "action": "dose", "reward": "result"}
    assert said(hs.read(table, **names, terminal="done")) == ""
    assert "terminal row starts" in said(hs.read(table.reverse(), **names, terminal="done"))


def test_late_rewards_are_found_in_a_bandit_log():
    rng = np.random.default_rng(0)
    arm = rng.integers(3, size=1000)
    table = pl.DataFrame({"arm": arm, "click": rng.random(1000) < 0.1 + 0.35 * arm})
    names = {"action": "arm", "reward": "click", "one_step": True}
    table = table.cast(pl.Int64)
    assert said(hs.read(table, **names), 0) == ""
    late = table.with_columns(pl.col("click").shift(1, fill_value=0))
    assert "a row late" in said(hs.read(late, **names), 0)


def test_a_delay_passes_once_the_state_shows_it():
    rng = np.random.default_rng(0)
    advert, season = rng.integers(2, size=800), rng.uniform(0, 2, 800)
    sales = np.roll(advert, 1) * season + rng.normal(0, 0.1, 800)
    table = pl.DataFrame({"season": season, "advert": advert, "sales": sales})
    names = {"state": "season", "action": "advert", "reward": "sales"}
    assert "`lag`" in said(hs.read(table, **names))
    assert said(hs.read(table, **names, lag="advert")) == ""
    with_cost = table.with_columns(pl.col("sales") - 0.3 * pl.col("advert"))
    assert said(hs.read(with_cost, **names)) == ""


def test_a_trader_who_follows_the_last_move_is_aligned():
    price = np.random.default_rng(0).standard_normal(802).cumsum()
    position = np.sign(np.diff(price))[:-1]
    steps = price[1:-1], position, position * np.diff(price)[1:], price[2:], np.zeros(800)
    assert said(hs.Transitions(*steps)) == ""


def test_the_suite_passes_when_clean_and_stops_when_reversed():
    rng = np.random.default_rng(0)
    for name, log in logs.suite(800, rng):
        assert said(log) == "", name
        assert "newest row" in said(logs.spoil(log, "newest first")), name
    for name, log in (*logs.suite(400, rng, epsilon=0), *logs.delayed(400, rng)):
        assert said(log) == "", name


def test_refits_are_not_screened_again(tank, columns, monkeypatch):
    seen = []
    monkeypatch.setattr(screening, "find_misalignment", lambda rows: seen.append(len(rows)))
    target, source = (hs.read(tank(250, seed), **columns) for seed in (0, 1))
    learner = hs.TransferFQI(0.5, method="pool", replay=False, n_jobs=1)
    assert hs.judge(learner, target, {"other": source}).gains
    assert seen == [250, 250]


def test_leave_one_out_errors_are_those_of_refitting_without_each_row():
    rng = np.random.default_rng(0)
    features, targets = rng.normal(size=(30, 5)), rng.normal(size=(30, 2))
    design, expected = np.column_stack([np.ones(30), features]), []
    for row in range(30):
        x, y = np.delete(design, row, axis=0), np.delete(targets, row, axis=0)
        weights = np.linalg.solve(x.T @ x + np.diag([0] + [RIDGE] * 5), x.T @ y)
        expected.append((targets[row] - design[row] @ weights) ** 2)
    in_two_steps = Ridge.of(targets).given(features[:, :2]).given(features[:, 2:])
    np.testing.assert_allclose(in_two_steps.losses, expected)


def test_a_system_still_moving_from_its_last_step_is_not_taken_for_late_rewards():
    # The element is hidden. It goes on warming the room, which pays only while warmth is wanted.
    rng, room, element, rows = np.random.default_rng(0), 0.0, 0, []
    wanted = rng.choice([-1.0, 1.0], 1001)
    for now, later in pairwise(wanted):
        power, warming = int(rng.integers(2)), element - 0.5 + rng.normal(0, 0.1)
        after = 0.9 * room + warming
        rows.append(((room, now), power, now * warming, (after, later), False))
        room, element = after, power
    assert said(hs.Transitions(*map(np.array, zip(*rows, strict=True)))) == ""
