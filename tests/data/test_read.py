import gzip
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import headstart as hs
from headstart.data.content import LARGE

CLEAN = """home,time,load,mode,battery,saving,done
é,2025-01-13 10:00:00,1234.5,eco,-1,0.25,false
é,2025-01-13 11:00:00,1.5,boost,0,-0.5,false
é,2025-01-13 12:00:00,,eco,1,1.25,true
z,2025-01-13 12:00:00,2.5,eco,1,0.125,false
z,2025-01-13 13:00:00,3.5,boost,0,2.5,false
"""
COLUMNS = {"task": "home", "time": "time", "state": ["load", "mode"], "action": "battery"}
COLUMNS |= {"reward": "saving", "terminal": "done"}
HEADER, *ROWS = CLEAN.splitlines()
FRAME = pl.read_csv(CLEAN.encode(), try_parse_dates=True)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",").replace("2025-01-13", "13.01.2025")


def read(data, **columns):
    data = data.encode() if isinstance(data, str) else data
    return hs.read(io.BytesIO(data) if isinstance(data, bytes) else data, **COLUMNS | columns)


def small(text, **columns):
    return hs.read(io.StringIO(text), **{"state": "s", "action": "a", "reward": "r"} | columns)


def written(method):
    method(file := io.BytesIO())
    return file.getvalue()


def test_a_clean_log():
    rows = read(CLEAN)
    np.testing.assert_array_equal(rows.state, [[2.5, 1], [1234.5, 1], [1.5, 0], [np.nan, 1]])
    np.testing.assert_array_equal(rows.next_state[:3], [[3.5, 0], [1.5, 0], [np.nan, 1]])
    assert rows.action.tolist() == [1, -1, 0, 1]
    assert rows.terminal.tolist() == [False, False, False, True]
    assert rows.left_out == {"z": {"last of its run": 1}}
    assert read(CLEAN, reward=None, cost="saving").reward.tolist() == [-0.125, -0.25, 0.5, -1.25]


RESAVED = {
    "european": EUROPEAN.replace("1234", "1.234").encode("cp1252"),
    "utf-16 tabs": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "mark and sep": ("sep=;\n" + EUROPEAN).encode("utf-8-sig"),
    "title": "Fleet,,,,,,\n\n" + CLEAN.replace("true\n", "true\n\n,,,,,,\n  \n"),
    "case": CLEAN.replace(HEADER, HEADER.upper()).replace("eco,-1", " ECO ,-1.0"),
    "spaces": CLEAN.replace(",", ", ").replace("1234.5", '"1,234.5"').replace("\n", "\r"),
    "flags": CLEAN.replace("false", "No").replace("true", "YES").replace(",,", ",n/a,"),
    "shuffled": "\n".join([HEADER, *(ROWS[at] for at in (4, 2, 0, 3, 1))]),
    "american": CLEAN.replace("2025-01-13", "1/13/2025").replace(" 13:00:00", " 1:00 PM"),
    "zones": CLEAN.replace(":00:00", ":00:00Z").replace("11:00:00Z", "13:00:00+02:00"),
    "gzip": gzip.compress(CLEAN.encode()),
    "parquet": written(FRAME.write_parquet),
    "json lines": FRAME.write_ndjson(),
    "xlsx": written(lambda file: FRAME.write_excel(file, position="B3")),
    "polars": FRAME,
    "pandas": pd.read_csv(io.StringIO(CLEAN), parse_dates=["time"], index_col="home"),
}


@pytest.mark.parametrize("name", RESAVED)
def test_a_resaved_log_reads_like_the_clean_one(name):
    assert read(RESAVED[name]).to_frame().equals(read(CLEAN).to_frame())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("load", "lode", 'no column "load". Did you mean "lode"'),
        ("1.5", "n/v", 'row 3, column "load": "n/v" is not a number'),
        ("1.5,", "", "row 3 has 6 cells"),
        ("1.5", "1,5", "row 3 has 8 cells"),
        ("11:00", "10:00", "row 3.* is repeated from .*row 2"),
        ("2025-01-13", "01/02/2025", "day first or month first"),
        ("11:00:00", "11:00:00+01:00", "only some times have a zone"),
        ("eco,-1", "eco.,-1", "only by its full stop"),
        ("true", "maybe", "neither yes nor no"),
        ("2.5,false\n", "2.5,false\nTotal,,9,,1,3,\n", "row 7 is a row of totals"),
        (CLEAN, "", "is empty"),
        (CLEAN, HEADER, "no rows"),
    ],
)
def test_faults_are_named(old, new, message):
    with pytest.raises(hs.HeadstartError, match=message):
        read(CLEAN.replace(old, new))


def test_a_comma_that_could_mean_two_things_is_refused():
    with pytest.raises(hs.HeadstartError, match="decimals or thousands"):
        small('s,a,r\n"1,234",x,1\n"2,345",y,1\n')


@given(
    st.lists(st.floats(-1e100, 1e100), min_size=2, max_size=9),
    st.sampled_from([(",", False), (";", True), ("\t", False)]),
    st.sampled_from(["utf-8", "utf-16"]),
)
def test_doubles_are_read_exactly(values, dialect, encoding):
    frame = pl.DataFrame({"s": values, "a": "x", "r": 0.5})
    data = frame.write_csv(separator=dialect[0], decimal_comma=dialect[1]).encode(encoding)
    rows = hs.read(io.BytesIO(data), state="s", action="a", reward="r")
    assert [*rows.state[:, 0], rows.next_state[-1, 0]] == values


@pytest.mark.parametrize(
    ("cells", "actions"),
    [("0 10 2", [0, 2, 10]), ("0.5 -1 1", [-1, 0.5, 1]), ("007 7 none", ["007", "7", "none"])],
)
def test_actions_keep_their_labels(cells, actions):
    text = "s,a,r\n" + "".join(f"1,{cell},1\n" for cell in cells.split())
    assert small(text).actions.tolist() == actions


def test_holes_break_runs():
    text = "t,s,a,r\n" + "".join(f"{t},{t},x,1\n" for t in (0, 1, 2, 5, 6))
    rows = small(text, time="t")
    assert rows.state[:, 0].tolist() == [0, 1, 5]
    assert rows.episode_index().tolist() == [0, 0, 1]
    assert rows.left_out[""]["before a hole in time"] == 1
    assert len(small(text, time="t", max_gap=3)) == 4
    assert len(read(CLEAN.replace("13:00", "15:00"), max_gap="3h")) == 4


def test_flags_end_runs():
    rows = small(
        "s,a,r,end,cut\n1,x,1,0,0\n2,x,1,0,1\n3,x,1,1,1\n4,x,1,0,0\n5,,,1,0\n",
        terminal="end",
        truncated="cut",
    )
    assert rows.state[:, 0].tolist() == [1, 3, 4]
    assert rows.terminal.tolist() == [False, True, True]


def test_files_serve_as_tasks(tmp_path):
    for name in ("north", "south"):
        (tmp_path / f"{name}.csv").write_text("s,a,r\n1,x,1\n2,y,1\n")
    for source in (tmp_path, tmp_path / "*.csv"):
        tasks = hs.read(source, state="s", action="a", reward="r").by_task()
        assert {name: len(rows) for name, rows in tasks.items()} == {"north": 1, "south": 1}


def test_a_continuous_action_needs_bins():
    text = "s,a,r\n" + "".join(f"1,{a},1\n" for a in np.linspace(17, 23, 50))
    with pytest.raises(hs.HeadstartError, match="looks continuous"):
        small(text)
    assert len(small(text, bins=4).actions) == 4
    assert small(text, bins=[18, 22]).action.tolist() == [18] * 25 + [22] * 24


def test_derived_columns():
    rows = read(CLEAN, calendar=["hour", "weekday"], lag="battery").by_task()["é"]
    np.testing.assert_array_equal(rows.state[:, 2:], [[10, 0, np.nan], [11, 0, -1], [12, 0, 0]])
    np.testing.assert_array_equal(rows.next_state[:2], rows.state[1:])


def test_optional_columns():
    text = "s,a,r,p,rule,can_y\n1,x,1,0.5,y,no\n2,y,1,0.25,x,yes\n3,x,1,1,x,no\n"
    rows = small(text, probability="p", baseline="rule", allowed="can_y")
    assert rows.probability.tolist() == [0.5, 0.25]
    assert rows.baseline.tolist() == ["y", "x"]
    assert rows.allowed.tolist() == [[True, False], [True, True]]
    assert rows.next_allowed.tolist() == [[True, True], [True, False]]
    with pytest.raises(hs.HeadstartError, match="forbids"):
        small(text, allowed={"x": "can_y"})


def test_a_file_that_unpacks_too_far_is_refused():
    with pytest.raises(hs.HeadstartError, match="when unpacked"):
        read(gzip.compress(bytes(2**24)) * 100)


@pytest.mark.parametrize("style", ["plain", "gaps", "european", "marked", "gzip", "parquet"])
def test_a_large_file_is_read_in_place_as_its_bytes_would_be(style, tmp_path):
    rng, count = np.random.default_rng(0), 40_000
    frame = pl.DataFrame(
        {"s": rng.normal(size=count), "a": rng.choice(["on", "off"], count), "r": rng.random(count)}
    )
    if style == "gaps":
        frame = frame.with_columns(s=pl.when(pl.col("s") < 3).then("s"))
    settings = {
        "gaps": {"null_value": "NA"},
        "european": {"separator": ";", "decimal_comma": True},
        "marked": {"include_bom": True, "line_terminator": "\r\n"},
    }.get(style, {})
    data = written(lambda file: frame.write_csv(file, **settings))
    if style == "gzip":
        data = gzip.compress(data, 0)
    if style == "parquet":
        data = written(frame.with_columns(x=rng.random(count), y=rng.random(count)).write_parquet)
    assert len(data) > LARGE
    (path := tmp_path / "log").write_bytes(data)
    rows = hs.read(path, state="s", action="a", reward="r")
    np.testing.assert_array_equal(rows.state[:, 0], frame["s"][:-1].to_numpy())
    assert rows.reward.tolist() == frame["r"][:-1].to_list()
    assert rows.action.tolist() == frame["a"][:-1].to_list()


def test_a_thousands_point_far_below_decimal_commas_is_no_decimal_point():
    rows = small("s;a;r\n" + 2000 * "1,5;0;7\n" + "1.234;1;2.000\n1;0;0\n")
    assert (rows.state[-1, 0], rows.reward[-1]) == (1234, 2000)


def test_codes_keep_their_zeros_in_a_categorical_next_state():
    rows = small("s,n,a,r\n007,008,0,1\n008,007,1,1\n", next_state="n", categorical="s")
    assert rows.columns[0].categories == ("007", "008")
    assert rows.next_state[:, 0].tolist() == [1, 0]
