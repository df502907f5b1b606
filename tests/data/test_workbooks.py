import io
import zipfile

import pytest
import xlsxwriter

import headstart as hs
from headstart.data.opening import open_table
from headstart.data.survey import survey
from headstart.data.table import Wanted

NAMES = {"state": "s", "action": "a", "reward": "r"}
LOG = [["s", "a", "r"], [1.5, "on", 1], [2.5, "off", 2], [3.5, "on", 3], [4.5, "off", 4]]
STALE = [LOG[0], [9, "old", 9], [9, "old", 9]]


def workbook(*sheets, edit=lambda sheet: None, hidden=(), corner=(0, 0)):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        for number, rows in enumerate(sheets):
            sheet = book.add_worksheet()
            for at, row in enumerate(rows):
                sheet.write_row(corner[0] + at, corner[1], row)
            (sheet.hide if number in hidden else sheet.activate)()
        edit(sheet)
    return io.BytesIO(file.getvalue())


def test_a_hidden_sheet_gives_way_to_a_visible_one():
    assert hs.read(workbook(STALE, LOG, hidden=[0]), **NAMES).reward.tolist() == [1, 2, 3]
    assert survey(workbook(STALE, LOG, hidden=[0]))["rows"] == 4
    assert survey(workbook([["Notes"], ["None"]], LOG))["rows"] == 4
    assert len(hs.read(workbook(LOG, [["Charts"]], hidden=[0]), **NAMES)) == 3
    with pytest.raises(hs.HeadstartError, match='hidden sheet "Sheet1"'):
        hs.read(workbook(STALE, [["s", "a", "gain"], *LOG[1:]], hidden=[0]), **NAMES)
    with pytest.raises(hs.HeadstartError, match='"Sheet1" and "Sheet2"'):
        hs.read(workbook(STALE, LOG), **NAMES)


@pytest.mark.parametrize("error", ["#DIV/0!", "#N/A", "#NAME?", "#REF!"])
def test_an_error_cell_is_the_text_that_a_csv_would_hold(error):
    def edit(sheet):
        sheet.write("A1", "Title")
        sheet.write_formula("E5", "=1/0", None, error)

    table = open_table(workbook(LOG, edit=edit, corner=(2, 2)), Wanted(("s", "r")))
    assert table.frame["s"].to_list() == [1.5, 2.5, 3.5, 4.5]
    if error != "#N/A":
        assert table.frame["r"].to_list() == ["1", error, "3", "4"]
    assert table.place(1).endswith("row 5")


def test_numbers_among_text_keep_every_digit():
    rows = hs.read(workbook([*LOG, [1 / 3e9, "on", 5], ["-", "on", 6]]), **NAMES)
    assert rows.state[-1, 0] == pytest.approx(1 / 3e9, rel=1e-15, abs=0)


def test_a_merged_cell_fills_its_rows():
    def edit(sheet):
        sheet.write("E2", "unit")
        sheet.merge_range("E3:E4", "north")
        sheet.merge_range("E5:E6", "south")

    tasks = hs.read(workbook(LOG, edit=edit, corner=(1, 1)), **NAMES, task="unit").by_task()
    assert {name: rows.reward.tolist() for name, rows in tasks.items()} == {
        "north": [1],
        "south": [3],
    }


def test_a_merged_reward_is_refused():
    with pytest.raises(hs.HeadstartError, match='row 3, column "r": this cell is merged'):
        hs.read(workbook(LOG, edit=lambda sheet: sheet.merge_range("C2:C3", 7)), **NAMES)


def test_a_header_of_merged_cells():
    def edit(sheet):
        sheet.merge_range("A1:A2", "r")
        sheet.merge_range("B1:C1", "East")
        sheet.merge_range("D1:E1", "West")

    rows = [[], ["", "s", "a", "s", "a"], ["EUR", "kW", "", "kW"]]
    rows += [[at, 10 + at, "on", 20 + at, "off"] for at in range(3)]
    found = hs.read(workbook(rows, edit=edit), state="West s", action="East a", reward="r")
    assert (found.state.tolist(), found.action.tolist()) == ([[20], [21]], ["on", "on"])


def test_a_formula_without_a_result_is_no_blank():
    book = workbook(LOG, edit=lambda sheet: sheet.write_formula("C3", "=A3*2", None, ""))
    with pytest.raises(hs.HeadstartError, match=r"row 3, .*never calculated"):
        hs.read(book, **NAMES)


def test_an_empty_column_prints_nothing(caplog):
    assert len(hs.read(workbook([[*LOG[0], "note"], *LOG[1:]]), **NAMES)) == 3
    assert not caplog.records


def test_a_zip_archive_is_no_workbook():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("log.csv", "s,a,r\n")
    with pytest.raises(hs.HeadstartError, match="zip archive"):
        hs.read(io.BytesIO(file.getvalue()), **NAMES)
