"""A category that only one other unit has stays out of a unit's policy file and ONNX model."""

import numpy as np
import pytest

import headstart as hs
from headstart.transfer.fleets.methods import FLEET_METHODS

MODES = {
    "a": ["common", "alices-own"],
    "b": ["common", "paired", "bobs-secret"],
    "c": ["common", "paired", "carols-secret"],
}


def fleet_log(modes=MODES, rows=60):
    rng = np.random.default_rng(0)
    unit = np.repeat(list(modes), rows)
    mode = np.concatenate([np.resize(own, rows) for own in modes.values()])
    action = rng.choice(["on", "off"], len(unit))
    log = {"unit": unit, "mode": mode, "x": rng.random(len(unit)), "a": action}
    log["r"] = 1.0 * ((action == "on") == (mode == "common"))
    return hs.read(log, task="unit", state=["x", "mode"], action="a", reward="r", lag="mode")


def written(policy, folder):
    """Return everything that is handed out for a policy."""
    policy.save(folder / "p")
    policy.export_onnx(folder / "p.onnx")
    return (folder / "p").read_bytes() + (folder / "p.onnx").read_bytes()


def modes_of(policy):
    return {text for column in policy.columns for text in column.categories or () if text}


@pytest.mark.parametrize("method", ["auto", "alone", "pool", "compliance", "relevance"])
def test_a_target_learns_of_no_label_that_one_source_has(method, tmp_path):
    sources = fleet_log().by_task()
    model = hs.TransferFQI(0.5, method=method, random_state=0).fit(sources.pop("a"), sources)
    assert b"secret" not in written(model.policy_, tmp_path)
    assert {"common", "alices-own"} <= modes_of(model.policy_) <= {*MODES["a"], "paired"}
    assert model.predict({"x": 0.5, "mode": "common", "mode_lag1": None}).tolist() == ["on"]


def test_a_new_unit_learns_the_labels_that_two_sources_have():
    model = hs.TransferFQI(0.5, method="pool").fit(None, fleet_log().by_task())
    assert modes_of(model.policy_) == {"common", "paired"}


@pytest.mark.parametrize("method", ["auto", "pool"])
def test_a_column_may_be_left_without_any_label(method, tmp_path):
    model = hs.TransferFQI(0.5, method=method).fit(None, {"b": fleet_log().by_task()["b"]})
    assert b"secret" not in written(model.policy_, tmp_path)
    assert not modes_of(hs.load(tmp_path / "p"))
    hs.Report(model, None).save(tmp_path / "report.html")


def test_one_units_rows_bring_none_of_the_others_labels():
    logs = fleet_log()
    for rows in (logs.by_task()["a"], logs[logs.task == "a"]):
        assert modes_of(hs.FQI(0.5).fit(rows).policy_) == set(MODES["a"])


@pytest.mark.parametrize("method", FLEET_METHODS)
def test_a_fleets_units_keep_their_labels_to_themselves(method, tmp_path):
    model = hs.MultiTaskFQI(0.5, method=method, random_state=0).fit(fleet_log().by_task())
    model.save(tmp_path / "fleet")
    fleet = hs.load(tmp_path / "fleet")
    assert b"secret" not in written(fleet.policy("a"), tmp_path)
    assert set(MODES["b"]) <= modes_of(fleet.policy("b")) <= {*MODES["b"]}
    modes = [*{mode for own in MODES.values() for mode in own}, None]
    states = {"x": np.full(len(modes), 0.5), "mode": modes, "mode_lag1": modes[::-1]}
    for unit in MODES:
        np.testing.assert_allclose(
            fleet.q_values(states, unit), model.policy(unit).q_values(states)
        )
    assert model.similarity_.shape == (3, 3)


@pytest.mark.parametrize("count", [3, 30])
def test_a_joint_policy_answers_as_before_on_the_labels_that_it_keeps(count, tmp_path):
    modes = {"a": [f"mine-{n}" for n in range(count)], "b": [f"b-secret-{n}" for n in range(count)]}
    logs = fleet_log(modes)
    logs = logs.replace(reward=logs.state[:, 1])
    whole = hs.FQI(0.5, random_state=0).fit(logs).policy_
    own = whole.knowing_only(hs.FQI(0.5).fit(logs.by_task()["a"]).policy_.columns)
    assert b"secret" not in written(own, tmp_path)

    def values(policy, labels):
        return policy.q_values({"x": [0.5] * count, "mode": labels, "mode_lag1": labels})

    own = hs.load(tmp_path / "p")
    np.testing.assert_array_equal(values(own, modes["a"]), values(whole, modes["a"]))
    np.testing.assert_array_equal(values(own, modes["b"]), values(whole, [None] * count))


def test_a_unit_fitted_on_a_fleets_features_learns_no_private_label():
    tasks = fleet_log().by_task()
    new = tasks.pop("a")
    assert modes_of(hs.MultiTaskFQI(0.5, method="features").fit(tasks).fit_new(new)) == {
        "common",
        "paired",
    }
