"""A label means the same in every file, frame, dict and model, whichever rows are beside it."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import headstart as hs
from headstart.workflows.act import recommend
from headstart.workflows.evaluate import evaluate_logs
from headstart.workflows.fit import fit_logs, split_tasks

COLUMNS = {"state": "x", "action": "a", "reward": "r", "terminal": "end"}
SAME = [
    ["1.1", "1,1", " 1.1"],
    ["1.10"],
    ["1.100"],
    ["7", "7.0", "7 "],
    ["007"],
    ["0", "-0.0"],
    ["1,000"],
    ["1000"],
    ["1e3"],
    ["Low Gear", "LOW  gear", "low\xa0gear"],
    ["Straße", "STRASSE"],
    ["éco", "E\u0301CO"],
    ["m² (a+b)", "M² (A+B)"],
    ["3|on", "3.0 | ON"],
]
"""Each list holds spellings of one label."""


def as_csv(columns, separator=","):
    return io.BytesIO(pl.DataFrame(columns).write_csv(separator=separator).encode())


def trial(column, labels, best, actions="ABC"):
    """Return a log in which each label has its own best action."""
    rows = [
        (label, a, float(a == b)) for label, b in zip(labels, best, strict=False) for a in actions
    ] * 12
    frame = pl.DataFrame(rows, schema=[column, "a", "r"], orient="row")
    return {"x": [0.5] * len(rows), **frame.to_dict(as_series=False), "end": [1] * len(rows)}


def fleet_of(labels, best):
    tasks = hs.read(as_csv(trial("u", labels, best)), task="u", **COLUMNS).by_task()
    return hs.MultiTaskFQI(0.5, method="alone", task_column="u", random_state=0).fit(tasks).policy_


def policy_on(labels, best):
    rows = hs.read(as_csv(trial("x", labels, best)), categorical="x", **COLUMNS)
    return hs.FQI(0.5, random_state=0).fit(rows).policy_


def acted(policy, columns):
    return recommend(policy, [as_csv(columns)])["recommended"].to_list()


def run_onnx(policy, folder, strings):
    runtime = pytest.importorskip("onnxruntime")
    policy.export_onnx(folder / "p.onnx")
    return runtime.InferenceSession(folder / "p.onnx").run(None, {"x": np.array(strings, object)})


@given(
    st.lists(st.sampled_from([(n, s) for n, same in enumerate(SAME) for s in same]), min_size=1),
    st.sampled_from([",", ";"]),
)
def test_which_rows_share_a_label_depends_on_their_cells_alone(drawn, separator):
    meant, cells = zip(*drawn, strict=True)
    log = dict.fromkeys(["u", "e", "x", "n"], cells)
    log |= {"a": ["on"] * len(cells), "r": ["0,5" if separator == ";" else "0.5"] * len(cells)}
    log |= {"row": range(len(cells))}
    columns = {"action": "a", "reward": "r", "state": ["x", "row"], "next_state": ["n", "row"]}
    rows = hs.read(as_csv(log, separator), task="u", episode="e", categorical="x", **columns)
    truth = np.array(meant)[rows.state[:, 1].astype(int)]
    assert rows.task.dtype.kind == "U"
    for found in (rows.task, rows.episode, rows.state[:, 0]):
        np.testing.assert_array_equal(found[:, None] == found, truth[:, None] == truth)


@pytest.mark.parametrize("last", ["on", "off", "rare", " ON"])
def test_an_action_far_down_a_long_column_is_found(last):
    actions = ["on", "off"] * 800 + [last]
    rows = hs.read(as_csv(dict.fromkeys(["x", "r", "end"], [1] * 1601) | {"a": actions}), **COLUMNS)
    assert rows.action.tolist() == [action.strip().lower() for action in actions]


def test_a_code_far_down_a_column_of_whole_numbers_keeps_its_zeros():
    log = trial("u", ["7"] * 50, "A" * 50)
    log["u"][-1] = log["u"][-2] = "007"
    assert set(hs.read(as_csv(log), task="u", **COLUMNS).by_task()) == {"7", "007"}


def test_a_category_keeps_its_spelling_in_a_file_where_all_look_like_numbers(tmp_path):
    for name, labels in {"a": ["1.10", "007"], "b": ["low", "high", "off", "on", "1.1"]}.items():
        (tmp_path / f"{name}.csv").write_bytes(as_csv(trial("x", labels, "ABCAB")).read())
    rows = hs.read(tmp_path, **COLUMNS)
    assert rows.columns[0].categories == ("007", "1.1", "1.10", "high", "low", "off", "on")


def test_codes_keep_their_zeros_under_a_pattern():
    log = trial("x_1", ["007", "7"], "AB")
    rows = hs.read(as_csv(log), **COLUMNS | {"state": "x_*", "categorical": "x_*"})
    assert rows.columns[0].categories == ("007", "7")


@pytest.mark.parametrize("others", [[], ["spare"]])
def test_a_unit_gets_its_own_answer_also_when_asked_alone(others, tmp_path):
    fleet_of(["1.1", "1.10", *others], "ABC").save(tmp_path / "fleet")
    fleet = hs.load(tmp_path / "fleet")
    for unit, best in [("1.1", "A"), ("1.10", "B")]:
        state = {"u": [unit], "x": [0.5]}
        assert acted(fleet, state) == [best]
        for kind in (dict, pl.DataFrame, pd.DataFrame):
            assert fleet.predict(kind(state)).tolist() == [best]
    with pytest.raises(hs.HeadstartError, match=r'could be the label "1\.1" or "1\.10"'):
        fleet.predict({"u": [1.10], "x": [0.5]})
    with pytest.raises(hs.HeadstartError, match=r'row 2: There is no task "1\.100"'):
        acted(fleet, {"u": ["1.100"], "x": [0.5]})


def test_units_are_found_under_any_spelling():
    fleet = fleet_of(["7", "North Hall", "0042"], "ABC")
    asked = [7, 7.0, "7.0", " north  HALL", 42]
    assert [fleet.policy(unit).predict([0.5])[0] for unit in asked] == list("AAABC")
    assert fleet.predict(np.full(5, 0.5), task=np.array(asked, object)).tolist() == list("AAABC")
    assert acted(fleet, {"u": ["NORTH HALL", "7.0"], "x": [0.5, 0.5]}) == ["B", "A"]
    with pytest.raises(hs.HeadstartError, match='no task "42"'):
        fleet.policy("42")


def test_a_target_is_not_taken_for_a_unit_with_the_same_value():
    rows = hs.read(as_csv(trial("u", ["1.1", "2"], "AB")), task="u", **COLUMNS)
    assert split_tasks(rows, "2.0")[0] == "2"
    with pytest.raises(hs.HeadstartError, match=r'no task "1\.10"'):
        split_tasks(rows, "1.10")


@pytest.mark.parametrize(
    ("cells", "actions"),
    [
        ("2 10 2.0", [2, 10]),
        ("0.50 1.00", [0.5, 1.0]),
        ("1.1 1.10", ["1.1", "1.10"]),
        ("On on ON off", ["off", "ON"]),
    ],
)
def test_actions_are_numbers_unless_that_would_merge_two(cells, actions):
    found = hs.read(as_csv(trial("x", [1], "A", cells.split())), **COLUMNS).actions.tolist()
    assert (found, list(map(type, found))) == (actions, list(map(type, actions)))


def test_a_later_log_with_one_of_two_like_actions_is_judged_on_that_one():
    def log(actions):
        return hs.read(as_csv(trial("x", [1], ["1.10"], actions)), **COLUMNS)

    policy = hs.FQI(0.5, random_state=0).fit(log(["1.1", "1.10", "2"])).policy_
    assert policy.find_actions(log(["1.10", "2"])).tolist() == [-1, 0, 1]
    assert policy.find_actions(log(["1.1", "2"])).tolist() == [0, -1, 1]
    assert hs.evaluate(policy, log(["1.10", "2"])).value == pytest.approx(1, abs=0.02)
    pooled = hs.TransferFQI(0.5, method="pool").fit(log(["1.10", "2"]), {"s": log(["1.1", "off"])})
    assert pooled.actions_.tolist() == ["1.1", "1.10", "2", "off"]
    assert pooled.predict([1]).tolist() == ["1.10"]


def test_a_baseline_that_takes_one_of_two_like_actions_is_that_one():
    log = trial("x", [1], ["1.10"], ["1.1", "1.10"])
    rows = hs.read(as_csv(log | {"rule": ["1.10"] * len(log["a"])}), baseline="rule", **COLUMNS)
    assert set(rows.baseline.tolist()) == {"1.10"}


def test_a_category_is_the_same_in_files_frames_dicts_and_onnx(tmp_path):
    best = [f"a{n}" for n in range(len(SAME))]
    log = trial("x", [same[0] for same in SAME], best, best)
    policy = hs.FQI(0.5, random_state=0).fit(hs.read(as_csv(log), categorical="x", **COLUMNS))
    policy.save(tmp_path / "p")
    policy = hs.load(tmp_path / "p")
    cells = [spelling for same in SAME for spelling in same]
    expected = [action for same, action in zip(SAME, best, strict=True) for _ in same]
    assert [acted(policy, {"x": [cell]})[0] for cell in cells] == expected
    for kind in (dict, pl.DataFrame, pd.DataFrame):
        assert policy.predict(kind({"x": cells})).tolist() == expected
    strangers = ["1.1000", "07", "low", "", "7.00", "1.000", "lowgear"]
    chosen, values = run_onnx(policy, tmp_path, cells + strangers)
    assert chosen.tolist()[: len(cells)] == expected
    assert np.isnan(policy.read_states({"x": strangers})[0]).all()
    np.testing.assert_allclose(values, policy.q_values({"x": cells + strangers}))


def test_onnx_finds_each_of_many_categories(tmp_path):
    labels = [f"Item {n}" for n in range(600)]
    rows = hs.Transitions({"x": labels}, [0] * 600, range(600), {"x": labels}, np.ones(600))
    policy = hs.FQI(0.5, random_state=0).fit(rows).policy_
    values = run_onnx(policy, tmp_path, [f" {label.upper()}" for label in labels])[1]
    assert len(np.unique(values)) > 100
    np.testing.assert_allclose(values, policy.q_values({"x": labels}))


def test_a_number_finds_the_one_label_with_its_value():
    policy = policy_on(["0.10", "007", "3"], "ABC")
    assert policy.predict({"x": [0.1, 7, 3.0]}).tolist() == list("ABC")
    assert policy.predict({"x": np.float32([0.1])}).tolist() == ["A"]


def test_categories_that_came_as_numbers_match_any_spelling(tmp_path):
    rows = hs.read(trial("x", [0.5, 1.0, 1.25], "ABC"), categorical="x", **COLUMNS)
    policy, cells = hs.FQI(0.5, random_state=0).fit(rows).policy_, ["0.50", "1.00", "1.25"]
    assert acted(policy, {"x": cells}) == list("ABC")
    assert run_onnx(policy, tmp_path, cells)[0].tolist() == list("ABC")


def test_transitions_match_labels_as_read_does():
    state = {"x": ["Eco", "eco ", "Eco", "n/a"]}
    rows = hs.Transitions(
        state, ["On", "on", "on", "off"], np.ones(4), state, np.ones(4), task=["A", "a", "a", "b"]
    )
    assert rows.columns[0].categories == ("Eco",)
    assert rows.action.tolist() == ["on", "on", "on", "off"]
    assert {name: len(own) for name, own in rows.by_task().items()} == {"a": 3, "b": 1}


def test_evaluate_reads_a_category_as_one_though_the_rows_show_only_numbers(tmp_path):
    log = trial("x", ["1.1", "1.10", "low", "high", "off"], "ABCCC")
    fit_logs(hs.read(as_csv(log), **COLUMNS), 0.5).save(tmp_path / "p", COLUMNS)
    found = evaluate_logs(hs.load(tmp_path / "p"), [as_csv(trial("x", ["1.10"], "B"))], {})
    assert found.value.value == pytest.approx(1, abs=0.02)


def test_a_lagged_category_keeps_its_zeros_when_acting(tmp_path):
    (path := tmp_path / "log.csv").write_text("x,m,a,r,end\n" + "1,007,A,1,0\n1,7,B,0,0\n" * 5)
    rows = hs.read(path, lag="m", categorical="m", **COLUMNS)
    states = hs.FQI(0.5).fit(rows).policy_.read_states(path)[0]
    np.testing.assert_array_equal(states[:3, 1], [np.nan, 0, 1])


def test_a_file_that_lost_its_labels_spellings_answers_as_it_did(tmp_path):
    """The first release stored labels such as 1.50 as 1.5, and found them again by value."""

    def as_first_release(policy):
        policy.save(tmp_path / "new")
        with (
            zipfile.ZipFile(tmp_path / "new") as new,
            zipfile.ZipFile(tmp_path / "old", "w") as old,
        ):
            for name in new.namelist():
                data = new.read(name)
                if name == "header.json":
                    drop = lambda pairs: {k: v for k, v in pairs if k != "by_value"}  # noqa: E731
                    data = json.dumps(json.loads(data, object_pairs_hook=drop))
                old.writestr(name, data)
        hs.load(tmp_path / "old").save(tmp_path / "again")
        return hs.load(tmp_path / "again")

    fleet = as_first_release(fleet_of(["1.5", "2"], "AB"))
    assert acted(fleet, {"u": ["1.50", "2.00"], "x": [0.5, 0.5]}) == ["A", "B"]
    policy = as_first_release(policy_on(["1.5", "2"], "AB"))
    assert acted(policy, {"x": ["1.50", "2.00"]}) == ["A", "B"]


NUMBERS = {"1.5": 1.5, " 2 ": 2, "1,5": 1.5, "−3": -3, "yes": 1, "N/A": np.nan, "": np.nan}


@pytest.mark.parametrize("cell", NUMBERS)
def test_text_among_numbers_is_read_alike_in_dicts_and_files(cell, tmp_path):
    policy = hs.FQI(0.5).fit(hs.read(trial("x", [1.0, 2.0], "AB"), **COLUMNS)).policy_
    given = {"x": [cell, "4"]}
    (path := tmp_path / "s.csv").write_bytes(as_csv(given | {"note": ["-", "-"]}, ";").read())
    for states in (path, given, pl.DataFrame(given), np.array(given["x"])):
        np.testing.assert_array_equal(policy.read_states(states)[0], [[NUMBERS[cell]], [4]])


@pytest.mark.parametrize("error", ["#DIV/0!", "#NAME?", "#WERT!", "#¡VALOR!", "Err:502", "#####"])
@pytest.mark.parametrize("column", ["x", "mode", "a", "r", "u", "end"])
def test_a_spreadsheets_error_is_named(error, column):
    log = {name: list(map(str, cells)) for name, cells in trial("u", "pq", "AB").items()}
    log["mode"] = ["eco"] * len(log["u"])
    log[column][3] = error
    with pytest.raises(hs.HeadstartError, match=f'row 5, column "{column}": .* spreadsheet'):
        hs.read(as_csv(log), task="u", **COLUMNS | {"state": ["x", "mode"]})


def test_a_failed_lookup_is_unknown_and_never_a_unit():
    log = trial("x", ["eco", "#N/A", "#1"], "ABC")
    assert hs.read(as_csv(log), **COLUMNS).columns[0].categories == ("#1", "eco")
    with pytest.raises(hs.HeadstartError, match="spreadsheet"):
        hs.read(as_csv(trial("u", ["NA", "#N/A"], "AB")), task="u", **COLUMNS)
