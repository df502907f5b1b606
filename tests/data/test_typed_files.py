import io
import os
import uuid
from datetime import timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import headstart as hs
from headstart.data.opening import open_table
from headstart.data.table import Wanted

NAMES = {"state": "s", "action": "a", "reward": "r"}
LOG = pd.DataFrame({"s": [0.5, 1.5, 2.5, 3.5], "a": [0, 1, 0, 1], "r": [1.0, 2, 3, 4]})


def saved(write):
    write(file := io.BytesIO())
    return io.BytesIO(file.getvalue())


def as_stream(frame, file):
    table = pa.table(frame)
    with pa.ipc.new_stream(file, table.schema) as stream:
        stream.write_table(table)


@pytest.fixture(params=["pandas", "dict", "parquet", "feather", "stream"])
def held(request):
    return {
        "pandas": lambda frame: frame,
        "dict": lambda frame: dict(frame.items()),
        "parquet": lambda frame: saved(frame.to_parquet),
        "feather": lambda frame: saved(frame.to_feather),
        "stream": lambda frame: saved(lambda file: as_stream(frame, file)),
    }[request.param]


@pytest.mark.parametrize("unit", ["s", "ns"])
@pytest.mark.parametrize(
    "zone",
    [None, "Asia/Kathmandu", timezone(timedelta(hours=5.5)), timezone(-timedelta(hours=3.5))],
)
def test_times_keep_their_instant_and_their_clock(held, zone, unit):
    times = pd.date_range("2025-03-01 22:00", periods=4, freq="h", tz=zone).as_unit(unit)
    before = dict(os.environ)
    rows = hs.read(held(LOG.assign(t=times)), **NAMES, time="t", calendar="hour")
    assert rows.time.tolist() == [time.timestamp() for time in times[:3]]
    assert rows.state[:, 1].tolist() == [22, 23, 0]
    assert dict(os.environ) == before


@pytest.mark.parametrize("unit", ["Y", "Y-JUN", "Q", "Q-MAR", "M", "W", "W-WED", "D", "h", "15min"])
def test_a_period_is_the_time_at_which_it_starts(held, unit):
    periods = pd.period_range("2024-11-20", periods=4, freq=unit)
    cells = open_table(held(LOG.assign(t=periods)), Wanted(("t",))).frame["t"]
    assert cells.cast(pl.Datetime).to_list() == list(periods.start_time)


def test_uuids_are_labels_in_their_usual_spelling(held):
    units = [uuid.UUID(int=7)] * 2 + [uuid.uuid5(uuid.NAMESPACE_DNS, "b")] * 2
    rows = hs.read(held(LOG.assign(unit=units)), **NAMES, task="unit")
    assert set(rows.by_task()) == set(map(str, units))


def test_whole_numbers_held_as_categories_are_categories(held):
    frame = LOG.assign(s=pd.Categorical([30, 10, 20, 10]), a=LOG["a"].astype("category"))
    rows = hs.read(held(frame), **NAMES)
    assert rows.columns[0].categories == ("10", "20", "30")
    assert rows.action.tolist() == [0, 1, 0]


def test_arrow_tables_and_numpy_times():
    assert hs.read(pa.table(LOG), **NAMES).reward.tolist() == [1, 2, 3]
    times = np.arange(4).astype("M8[h]")
    assert hs.read(dict(LOG.items(), t=times), **NAMES, time="t").time.tolist() == [0, 3600, 7200]


def test_a_numpy_integer_rounds_no_number_after_it():
    cells = [np.int64(1), np.float64(2.5), 3.5, 4]
    assert hs.read(dict(LOG.items(), r=cells), **NAMES).reward.tolist() == [1, 2.5, 3.5]


def test_folders_name_the_columns_of_a_partitioned_log(tmp_path):
    sites = ["1.1", "1.10", "a/b"]
    log = pd.DataFrame(
        [(site, day, day, 0, day) for site in sites for day in range(12)],
        columns=["site", "day", "s", "a", "r"],
    )
    log.to_parquet(tmp_path, partition_cols=["site", "day"])
    (tmp_path / "_SUCCESS").touch()
    for source in (tmp_path, tmp_path / "**" / "*.parquet"):
        tasks = hs.read(
            source, **NAMES | {"state": ["s", "day"]}, task="Site", time="day"
        ).by_task()
        assert sorted(tasks) == sites
        assert tasks["1.10"].state.tolist() == [[day, day] for day in range(11)]


def test_the_pieces_of_one_log_are_not_tasks(tmp_path):
    for at in range(2):
        with (tmp_path / f"data-0000{at}-of-00002.arrow").open("wb") as file:
            as_stream(LOG[2 * at : 2 * at + 2], file)
    (tmp_path / "state.json").write_text('{"_split": null}')
    rows = hs.read(tmp_path, **NAMES, time="s")
    assert (rows.task, rows.reward.tolist()) == (None, [1, 2, 3])


def test_arrow_files_in_a_folder_are_tasks(tmp_path):
    LOG.to_feather(tmp_path / "north.feather")
    LOG.to_feather(tmp_path / "south.arrow")
    assert list(hs.read(tmp_path, **NAMES).by_task()) == ["north", "south"]


def test_a_delta_table_is_not_taken_for_its_files(tmp_path):
    LOG.to_parquet(tmp_path / "part-00000.parquet")
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(hs.HeadstartError, match="Delta table"):
        hs.read(tmp_path, **NAMES)
