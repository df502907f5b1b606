import io
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import headstart as hs
from headstart.envs.collect import collect

POLICY = Path(__file__).parents[1] / "policy" / "fixtures" / "forest.headstart"


@pytest.fixture(scope="module")
def saved(shop_model, tmp_path_factory):
    shop_model.save(path := tmp_path_factory.mktemp("model") / "shops.model")
    return path


def assert_same_rows(ours, theirs):
    for name, value in vars(theirs).items():
        if name == "_places" and theirs.partial is None:
            continue
        if isinstance(value, hs.Transitions):
            assert_same_rows(vars(ours)[name], value)
        elif name not in ("origin", "origin_row", "left_out", "trust"):
            np.testing.assert_equal(vars(ours)[name], value, err_msg=name)


def test_a_loaded_model_gives_the_same_bits(shop_model, saved, tmp_path):
    loaded = hs.FleetModel.load(saved)
    assert list(loaded.tasks_) == list(shop_model.tasks_)
    for name, rows in shop_model.tasks_.items():
        assert rows.partial is not None
        assert_same_rows(loaded.tasks_[name], rows)
    assert_same_rows(*(collect(m.simulator("b"), 300, seed=0) for m in (loaded, shop_model)))
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()


def test_a_new_units_policy_derives_its_columns_as_the_models_log_did(tmp_path):
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"load": rng.random(96), "on": rng.integers(2, size=96)}).with_columns(
        time=pl.datetime(2025, 1, 1) + pl.duration(hours=pl.int_range(96)),
        gain=pl.col("on") * (pl.col("load") - 0.5),
    )
    flags = {"state": "load", "action": "on", "reward": "gain", "time": "time"}
    rows = hs.read(table, **flags, calendar="hour", lag="load")
    hs.FleetModel(random_state=0).fit({"a": rows}).save(tmp_path / "model")
    learner = hs.TransferFQI(0.5, replay=False).fit(None, hs.FleetModel.load(tmp_path / "model"))
    values = learner.q_values(table.select("time", "load"))
    assert np.array_equal(values[: len(rows)], learner.q_values(rows.state))


def rewrite(old, new, name, change):
    """Copy a file, with its header or one of its arrays changed."""
    with zipfile.ZipFile(old) as source, zipfile.ZipFile(new, "w") as copy:
        assert name in source.namelist()
        for entry in source.namelist():
            with copy.open(entry, "w") as file:
                if entry != name:
                    file.write(source.read(entry))
                elif name == "header.json":
                    file.write(json.dumps(change(json.loads(source.read(entry)))).encode())
                else:
                    np.save(file, change(np.load(io.BytesIO(source.read(entry)))))
    return new


def test_no_array_can_lose_a_row_or_a_column_unnoticed(saved, tmp_path):
    with zipfile.ZipFile(saved) as archive:
        names = [name for name in archive.namelist()[1:] if "tasks/1/" not in name]
    for name in names:
        if not re.search("members/[123]|grids/", name):  # A shorter grid is still a grid.
            spoiled = rewrite(saved, tmp_path / "model", name, lambda values: values[..., 1:])
            with pytest.raises(hs.HeadstartError, match="damaged"):
                hs.FleetModel.load(spoiled)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("fit/sample/unit", lambda a: a + 1),
        ("fit/sample/action", lambda a: a - 1),
        ("fit/sample/weight", lambda a: -a),
        ("fit/shared/dynamics/members/2/losses", lambda a: 0 * a + 2),
        ("fit/shared/payoff/members/1/weights", lambda a: a.astype(np.float64)),
        ("fit/shared/ending/members/0/weights", lambda a: a * np.nan),
        ("tasks/1/action_index", lambda a: a + 1),
        ("tasks/1/state", lambda a: a + 0.5),
        ("tasks/0/reward", lambda a: a * np.nan),
        ("tasks/0/places", lambda a: a + 1e6),
    ],
)
def test_numbers_out_of_range_are_refused(name, change, saved, tmp_path):
    with pytest.raises(hs.HeadstartError, match="damaged, or is not a Headstart model"):
        hs.FleetModel.load(rewrite(saved, tmp_path / "model", f"{name}.npy", change))


def test_files_of_another_kind_or_version_say_so(saved, tmp_path):
    with pytest.raises(hs.HeadstartError, match="holds a model, not a policy"):
        hs.load(saved)
    with pytest.raises(hs.HeadstartError, match="holds a policy, not a model"):
        hs.FleetModel.load(POLICY)
    newer = rewrite(saved, tmp_path / "model", "header.json", lambda h: h | {"version": 2})
    with pytest.raises(hs.HeadstartError, match="newer Headstart"):
        hs.FleetModel.load(newer)


def test_a_file_of_version_1_still_loads():
    fixture = Path(__file__).parent / "fixtures" / "shops.model"
    fit = hs.FleetModel.load(fixture).fit_
    rows, expected = fit.rows_of(1), json.loads(fixture.with_suffix(".json").read_text())
    found = fit.unit(1, corrected=False).mean(rows.state[:3], rows.action[:3])
    np.testing.assert_allclose(found, expected, atol=1e-4)
