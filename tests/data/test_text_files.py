import io
import json

import numpy as np
import pandas as pd
import pytest

import headstart as hs
from headstart.data.survey import survey

NAMES = {"state": "s", "action": "a", "reward": "r"}


def read(data, **columns):
    return hs.read(io.BytesIO(data.encode() if isinstance(data, str) else data), **NAMES | columns)


def shape(text):
    found = survey(io.StringIO(text))
    return [column["name"] for column in found["columns"]], found["rows"]


def labelled(words, note=""):
    return "s,a,r,note\n" + "".join(f"{at},{w},1,{note}\n" for at, w in enumerate(words * 2))


WESTERN = ["éco arrêt goût", "Größe Kühlung Öl", "año frío ¿qué", "ação limões", "på høj værdi"]
WESTERN += ["säätö yö", "°C m³/h €/kWh £5", "lágt rafhlaða", "l’eau 1–2 “on”"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("words", WESTERN)
def test_western_text_is_read_as_written(words, encoding):
    found = read(labelled(words.split()).encode(encoding)).actions
    assert set(found) == set(words.split())


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1250", "příkon vypnuto"),
        ("cp1250", "ciepło prąd"),
        ("cp1250", "fűtés nyitva"),
        ("cp1251", "да нет"),
        ("cp1253", "ναι όχι"),
        ("cp1254", "kapalı açık"),
        ("cp850", "éco arrêt"),
        ("mac_roman", "éco Größe"),
        ("shift_jis", "運転 停止"),
        ("gbk", "运行 停止"),
    ],
)
def test_another_code_page_is_refused_where_it_is_used(encoding, words):
    with pytest.raises(hs.HeadstartError, match=r'row 2, column "a".*line 2\. Save it as UTF-8'):
        read(labelled(words.split()).encode(encoding))
    assert len(read(labelled(["on", "off"], note=words).encode(encoding))) == 3


def test_one_stray_byte_garbles_nothing():
    text = labelled(["kühl", "früh"]).encode()
    assert read(text + b"9,fr\xc3\xbch,1,20\xb0\n").actions.tolist() == ["früh", "kühl"]
    with pytest.raises(hs.HeadstartError, match=r"row 6, .*but for the byte 0xFC on line 6"):
        read(text + b"9,fr\xfch,1,\n")


def test_a_name_in_another_code_page_is_blamed_on_the_code_page():
    with pytest.raises(hs.HeadstartError, match=r"no column.*Save it as UTF-8"):
        read("нагрузка,a,r\n1,x,1\n2,y,1\n".encode("cp1251"), state="нагрузка")


CLOSED = "s;a;r\n" + "".join(f'"{at},5";"x";"{at},25";\n' for at in range(150))


def test_a_separator_may_close_each_row():
    assert shape(CLOSED) == (["s", "a", "r"], 150)
    assert read(CLOSED).reward[:2].tolist() == [0.25, 1.25]
    assert len(read(CLOSED.removesuffix(";\n"))) == 149


@pytest.mark.parametrize(("row", "count"), [('"x";"120,25";', 2), ('"120";"5";"x";"1"', 4)])
def test_a_closing_separator_hides_no_shifted_row(row, count):
    with pytest.raises(hs.HeadstartError, match=f"row 122 has {count} cells"):
        read(CLOSED.replace('"120,5";"x";"120,25";', row))


BODY = "".join(f"2025-03-01 0{at}:00,{at}.5,{'xy'[at % 2]},{at}\n" for at in range(6))


@pytest.mark.parametrize(
    ("top", "names"),
    [
        ("t,s,a,r\n,kW,,EUR\n", "t,s,a,r"),
        ("t,s,a,r\n,-,,-\n", "t,s,a,r"),
        ("t,s,a,r\n,[kW],,\n", "t,s,a,r"),
        ("Export 2\n\n,Pump,Pump,Pump\n,s,a,r\nclock,(bar),,(EUR)\n", "clock,s,a,r"),
        ("TOA5,Mast,CR300,4711\nt,s,a,r\nTS,V,,mm\n,Avg,Smp,Tot\n", "t,s,a,r"),
        ("Site,Mill,Number,7\n\nt,s,a,r\n", "t,s,a,r"),
        (",seen,done,got\n,s,a,r\nt,,,\n", "t,s,a,r"),
    ],
)
def test_stacked_headers(top, names):
    assert read(top + BODY).reward.tolist() == [0, 1, 2, 3, 4]
    if "seen" not in top and "TOA5" not in top:
        assert shape(top + BODY) == (names.split(","), 6)
    with pytest.raises(hs.HeadstartError, match=f"row {top.count(chr(10)) + 3}, "):
        read(top + BODY.replace("2.5", "oops"))


def test_a_repeated_name_takes_the_name_of_its_group():
    text = ",East,,West,\nday,Power,Mode,Power,Mode\n,W,,W,\n1,10,on,20,off\n2,11,off,21,on\n"
    assert shape(text) == (["day", "East Power", "East Mode", "West Power", "West Mode"], 2)
    rows = read(text, state="West Power", action="East Mode", reward="day")
    assert (rows.state.tolist(), rows.action.tolist()) == ([[20]], ["on"])


@pytest.mark.parametrize("first", ["NA,x,NA", ",rare,", "err,x,err"])
def test_a_first_row_without_numbers_is_no_row_of_units(first):
    assert shape(f"s,a,r\n{first}\n1,x,1\n2,y,1\n3,x,1\n")[1] == 4


def test_json_as_python_writes_it():
    records = [
        {"s": {"v": value}, "a": "NaN, or so", "r": reward}
        for value, reward in [(0.1, 1), (float("nan"), True), (3, 2.5), (4, 0)]
    ]
    for text in ("\n".join(map(json.dumps, records)), json.dumps(records, indent=2)):
        rows = read(text, state="s.v")
        np.testing.assert_array_equal(rows.state[:, 0], [0.1, np.nan, 3])
        assert (rows.reward.tolist(), rows.actions.tolist()) == ([1, 1, 2.5], ["NaN, or so"])


def test_json_by_column():
    columns = {"s": [1, 2, 3], "a": ["x", "y", "x"], "r": [4, 5, 6]}
    for text in (json.dumps(columns), pd.DataFrame(columns).to_json()):
        assert read(text).reward.tolist() == [4, 5]


def test_broken_json_is_named_by_its_line():
    with pytest.raises(hs.HeadstartError, match=r"not valid JSON.*line 2"):
        read('{"s": 1, "a": 1, "r": 1}\n{"s": 1, "a": 1, "r')


def test_the_shared_cases(shared_data):
    cases = shared_data.parent / "cases"
    rows = hs.read(cases / "stray.csv", state=["load", "mode"], action="a", reward="r")
    assert {"éco", "arrêt"} <= set(rows.actions)
    for name in ("semicolons.csv", "stacked_header.csv"):
        found = survey(cases / name)
        assert (len(found["columns"]), found["rows"]) == (4, 30)
