"""An instant is an instant, and calendar columns are on the log's clock. The oracle is zoneinfo."""

import io
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

import headstart as hs
from headstart.workflows.act import recommend

COLUMNS = {"time": "t", "state": "x", "action": "a", "reward": "r"}
BERLIN, INDIA = ZoneInfo("Europe/Berlin"), timezone(timedelta(hours=5, minutes=30))


def ticks(start, count, minutes=60):
    first = datetime.fromisoformat(start).replace(tzinfo=UTC)
    return [first + timedelta(minutes=minutes * step) for step in range(count)]


def written(instants, zone):
    return [instant.astimezone(zone).isoformat() for instant in instants]


def on_wall(instants, zone):
    return [f"{instant.astimezone(zone):%Y-%m-%d %H:%M:%S}" for instant in instants]


def hours(instants, zone):
    return [(local := t.astimezone(zone)).hour + local.minute / 60 for t in instants]


def log(times, **more):
    count = len(times)
    actions = np.random.default_rng(0).choice(["on", "off"], count)
    return {"t": times, "x": np.arange(count), "a": actions, "r": np.ones(count)} | more


def as_csv(columns):
    return io.BytesIO(pl.DataFrame(columns).write_csv().encode())


def fitted(source, **columns):
    rows = hs.read(source, calendar=["hour", "weekday"], **COLUMNS | columns)
    return hs.FQI(0.5, n_iterations=1, random_state=0).fit(rows).policy_


def hours_read(policy, times):
    return policy.read_states({"t": times, "x": np.zeros(len(times))})[0][:, 1].tolist()


@pytest.mark.parametrize(
    "text",
    [
        "2025-01-13T15:30:00+05:30",
        "2025-01-13 15:30+0530",
        "2025-01-13 15:30:00.000 +05:30",
        "13 Jan 2025 3:30 PM UTC+5:30",
        "2025-01-13 15:30:00 +0530 IST",
        "2025-01-13 15:30:00 IST+05:30",
        "Mon Jan 13 2025 15:30:00 GMT+0530 (India Standard Time)",
        "2025-01-13T15:30:00+05:30[Asia/Kolkata]",
        "20250113T153000+0530",
        "2025-01-13 06:30 −03:30",
        "2025-01-13 11:00 CET+01:00",
        "2025-01-13 11:00+01",
        "2025-01-13 05:00 EST",
    ],
)
def test_zones_in_text(text):
    rows = hs.read(log([text]), next_state="x", **COLUMNS)
    assert rows.time.tolist() == [datetime(2025, 1, 13, 10, tzinfo=UTC).timestamp()]


@pytest.mark.parametrize("zone", ["", "Z", "-03:30"])
@pytest.mark.parametrize("last", ["10:00:02", "10:00:02.000007", "10:00:02.123456789"])
def test_fractions_of_a_second(zone, last):
    times = [f"2025-01-13T{clock}{zone}" for clock in ("10:00:00", "10:00:01.25", last)]
    expected = [datetime.fromisoformat(text if zone else text + "Z").timestamp() for text in times]
    assert hs.read(log(times), next_state="x", **COLUMNS).time.tolist() == expected


@pytest.mark.parametrize("text", ["2025-01-13 15:30 IST", "2025-01-13 15:00-16:00"])
def test_what_is_no_clear_zone_is_refused(text):
    with pytest.raises(hs.HeadstartError, match=r"row 1.*Write it like"):
        hs.read(log([text]), next_state="x", **COLUMNS)


@pytest.mark.parametrize(
    ("zone", "source"),
    [
        (INDIA, lambda t: as_csv(log(written(t, INDIA)))),
        (INDIA, lambda t: pd.DataFrame(log(pd.to_datetime(t).tz_convert(INDIA)))),
        (UTC, lambda t: log([instant.timestamp() for instant in t])),
        (BERLIN, lambda t: as_csv(log(written(t, BERLIN)))),
        (BERLIN, lambda t: log([f"{text}[Europe/Berlin]" for text in written(t[:9], BERLIN)])),
        (BERLIN, lambda t: pd.DataFrame(log(pd.to_datetime(t[:9]).tz_convert(BERLIN)))),
        (BERLIN, lambda t: log(written(t[:90], BERLIN) + written(t[90:], UTC))),
    ],
)
def test_later_times_are_put_on_the_logs_clock(zone, source, tmp_path):
    fitted(source(ticks("2025-03-28", 100))).save(tmp_path / "p")
    policy, later = hs.load(tmp_path / "p"), ticks("2026-01-01T23:00", 12, 60 * 24 * 31 + 45)
    spellings = [written(later, other) for other in (UTC, INDIA, ZoneInfo("America/Denver"))]
    spellings += [later, [t.timestamp() for t in later], on_wall(later, zone)]
    for times in spellings:
        assert hours_read(policy, times) == hours(later, zone)
    weekdays = policy.read_states({"t": later, "x": np.zeros(12)})[0][:, 2]
    assert weekdays.tolist() == [t.astimezone(zone).weekday() for t in later]


def test_rows_written_in_another_zone_are_on_the_logs_clock():
    instants = ticks("2025-01-13", 30)
    times = written(instants[:20], INDIA) + written(instants[20:], UTC)
    rows = hs.read(log(times), calendar="hour", **COLUMNS)
    assert rows.state[:, 1].tolist() == hours(instants[:-1], INDIA)


def test_a_clock_without_a_zone_takes_no_instants():
    instants = ticks("2025-01-13", 30)
    source = log(on_wall(instants, BERLIN))
    assert hours_read(fitted(source), ["2025-07-01 14:00"]) == [14]
    with pytest.raises(hs.HeadstartError, match="name the log's `zone`"):
        hours_read(fitted(source), ["2025-07-01 12:00Z"])
    assert hours_read(fitted(source, zone="Europe/Berlin"), ["2025-07-01 12:00Z"]) == [14]


def test_a_policy_that_names_no_clock_takes_times_as_written():
    policy = fitted(log(written(ticks("2025-01-13", 30), BERLIN)))
    del policy.preparation["zone"]
    assert hours_read(policy, ["2025-07-01 12:00Z", "2025-07-01 12:00+05:30"]) == [12, 12]


def test_a_named_zone_sets_the_clock():
    instants = ticks("2025-03-29", 24 * 215)
    for times in (written(instants, UTC), on_wall(instants, BERLIN)):
        rows = hs.read(log(times), calendar="hour", zone="Europe/Berlin", **COLUMNS)
        assert rows.time.tolist() == [instant.timestamp() for instant in instants[:-1]]
        assert rows.state[:, 1].tolist() == hours(instants[:-1], BERLIN)
    with pytest.raises(hs.HeadstartError, match=r"row 27.*Europe/Berlin skipped"):
        hs.read(log(on_wall(instants, UTC)), zone="Europe/Berlin", **COLUMNS)
    with pytest.raises(hs.HeadstartError, match="`zone` is a name"):
        hs.read(log(times), zone="Europe/Atlantis", **COLUMNS)


@pytest.mark.parametrize("method", ["alone", "pool"])
def test_each_unit_keeps_its_own_clock(method, tmp_path):
    instants, zones = ticks("2025-01-13", 200), {"pune": INDIA, "leeds": UTC}
    times = [text for zone in zones.values() for text in written(instants, zone)]
    by_day = np.concatenate([np.array(hours(instants, zone)) < 12 for zone in zones.values()])
    source = log(times, u=np.repeat(list(zones), 200), x=np.zeros(400))
    source["r"] = 1.0 * ((source["a"] == "on") == by_day)
    tasks = hs.read(source, task="u", calendar="hour", **COLUMNS).by_task()
    hs.MultiTaskFQI(0.1, method=method, task_column="u").fit(tasks).save(tmp_path / "fleet")
    fleet = hs.load(tmp_path / "fleet")
    now = {"t": ["2025-06-01T09:00Z"] * 2, "x": [0, 0]}
    assert fleet.predict(now, task=["Pune", "leeds"]).tolist() == ["off", "on"]
    assert fleet.predict(now, task="pune").tolist() == ["off", "off"]
    acted = recommend(fleet, [as_csv(now | {"u": ["leeds", "pune"]})])
    assert acted["recommended"].to_list() == ["on", "off"]
    target = hs.TransferFQI(0.1, method=method).fit(tasks.pop("pune"), tasks).policy_
    assert target.preparation["zone"] == fleet.policy("pune").preparation["zone"] == "+05:30"


def test_a_later_log_is_judged_on_the_policys_clock():
    instants = ticks("2025-01-13", 400)

    def rows(times):
        source = log(times, x=np.zeros(400))
        source["r"] = 1.0 * ((source["a"] == "on") == (np.array(hours(instants, INDIA)) < 12))
        return hs.read(source, calendar=["hour", "weekday"], **COLUMNS)

    policy = hs.FQI(0.5, random_state=0).fit(rows(written(instants, INDIA)))
    local, universal = (hs.evaluate(policy, rows(written(instants, z))) for z in (INDIA, UTC))
    assert universal.value == pytest.approx(local.value)
    assert local.value == pytest.approx(2, abs=0.1)
    unzoned = hs.FQI(0.5).fit(rows(on_wall(instants, INDIA)))
    with pytest.raises(hs.HeadstartError, match="name the log's `zone`"):
        hs.evaluate(unzoned, rows(written(instants, UTC)))


AUTUMNS = {
    "Europe/Berlin": "2025-10-25T12:00",
    "Europe/London": "2024-10-26T12:00",
    "America/Chicago": "2025-11-01T20:00",
    "Australia/Sydney": "2025-04-05T06:00",
    "America/Santiago": "2025-04-05T18:00",
}


@pytest.mark.parametrize("zone", AUTUMNS)
@pytest.mark.parametrize("minutes", [5, 30, 60])
@pytest.mark.parametrize("step", [1, -1])
def test_the_repeated_autumn_hour_is_read_in_order(zone, minutes, step):
    instants = ticks(AUTUMNS[zone], 24 * 60 // minutes, minutes)
    source = pl.DataFrame(log(on_wall(instants, ZoneInfo(zone))))
    assert source["t"].n_unique() < len(source)
    rows = hs.read(source[::step], calendar="hour", **COLUMNS)
    assert rows.state[:, 0].tolist() == list(range(len(instants) - 1))
    assert set(np.diff(rows.time)) == {60 * minutes}
    assert rows.state[:, 1].tolist() == pytest.approx(hours(instants[:-1], ZoneInfo(zone)))


def test_each_units_clock_goes_back_or_not_by_itself():
    instants = ticks("2025-03-29", 24 * 220)
    zones = {"bonn": BERLIN, "ohio": ZoneInfo("America/New_York"), "sea": UTC}
    units = [
        pl.DataFrame(log(on_wall(instants, z), u=[u] * len(instants))) for u, z in zones.items()
    ]
    tasks = hs.read(pl.concat(units).sort("x"), task="u", **COLUMNS).by_task()
    for rows in tasks.values():
        assert rows.state[:, 0].tolist() == list(range(len(instants) - 1))
        assert set(np.diff(rows.time)) == {3600}


def test_irregular_events_in_the_repeated_hour_keep_their_order():
    clock = ["01:31", "02:12", "02:48", "02:09", "02:33", "03:05"]
    source = log(["26.10.2025"] * 6, at=clock)
    rows = hs.read(source, **COLUMNS | {"time": ["t", "at"]}, max_gap="2h")
    assert (np.diff(rows.time) / 60).tolist() == [41, 36, 21, 24]


@pytest.mark.parametrize(
    ("day", "clock"),
    [
        ("2025-10-19", "01:00 02:00 02:00 03:00"),
        ("2025-10-26", "08:00 09:00 09:00 10:00"),
        ("2025-10-26", "02:20 02:25 02:25 02:30"),
        ("2025-10-26", "01:30 02:00 02:00 02:30 02:30 03:00"),
    ],
)
def test_other_repeats_are_still_refused(day, clock):
    with pytest.raises(hs.HeadstartError, match="is repeated"):
        hs.read(log([f"{day} {time}" for time in clock.split()]), **COLUMNS)
