import io
import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import headstart as hs

FIXTURE = Path(__file__).parent / "fixtures" / "network.headstart"


def many_states(count):
    """Return states in and far beyond the logged range, with gaps and unseen categories."""
    rng = np.random.default_rng(0)
    load = np.where(rng.random(count) < 0.1, np.nan, rng.normal(0.5, 1, count))
    load[:2] = 1e300, -1e300
    return {"load": load, "mode": rng.choice(["eco", "boost", "new", ""], count).astype(object)}


def exported(policy, path, inputs, **options):
    policy.export_onnx(path, **options)
    onnx.checker.check_model(path)
    return onnxruntime.InferenceSession(path).run(["recommended", "q_values"], inputs)


def test_a_file_of_version_2_still_loads_and_saves_again(tmp_path):
    expected = json.loads(FIXTURE.with_suffix(".json").read_text())
    hs.load(FIXTURE).save(tmp_path / "again")
    values = hs.load(tmp_path / "again").q_values(expected["states"])
    np.testing.assert_allclose(values, expected["q_values"], atol=1e-9)


def test_onnxruntime_decides_as_predict_does(tmp_path):
    policy, states = hs.load(FIXTURE), many_states(50_000)
    allowed = np.random.default_rng(0).random((50_000, 3)) < [0.7, 0.7, 2]
    inputs = states | {"allowed_actions": allowed}
    choice, values = exported(policy, tmp_path / "policy.onnx", inputs, masked=True)
    assert len(set(choice)) == 3
    assert (choice == policy.predict(states, allowed)).all()
    np.testing.assert_allclose(values, policy.q_values(states), atol=1e-12)


def test_a_states_values_do_not_depend_on_the_states_beside_it():
    policy = hs.load(FIXTURE)
    states = policy.read_states(many_states(300))[0]
    alone = np.concatenate([policy.values_at(state[None]) for state in states])
    assert np.array_equal(alone, policy.values_at(states))


def test_a_forgotten_category_is_unknown_and_in_no_file(tmp_path):
    whole = hs.load(FIXTURE)
    columns = tuple(replace(c, categories=("eco",)) if c.categories else c for c in whole.columns)
    policy, states = whole.knowing_only(columns), many_states(500)
    policy.save(tmp_path / "policy")
    hidden = states | {"mode": np.where(states["mode"] == "boost", "new", states["mode"])}
    expected = whole.q_values(hidden)
    assert not np.allclose(expected, whole.q_values(states))
    assert np.array_equal(hs.load(tmp_path / "policy").q_values(states), expected)
    np.testing.assert_allclose(exported(policy, tmp_path / "onnx", states)[1], expected, atol=1e-12)
    assert not any(b"boost" in path.read_bytes() for path in tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("value", lambda a: a[:-1]),
        ("value", lambda a: a.astype(np.float32)),
        ("value", lambda a: a.astype(">f8")),
        ("advantage", lambda a: np.append(a, 0.0)),
        ("advantage", lambda a: a[None]),
        ("advantage", lambda a: np.append(a[1:], np.nan)),
        ("scaling", lambda a: a[:, 1:]),
        ("scaling", lambda a: 0 * a),
        ("widths", lambda a: a + 1),
        ("widths", lambda a: 0 * a),
        ("widths", lambda a: -a),
        ("widths", lambda a: a[:1]),
        ("widths", lambda a: a[:, None]),
    ],
)
def test_damaged_arrays_are_refused(name, spoil, tmp_path):
    with zipfile.ZipFile(FIXTURE) as old, zipfile.ZipFile(tmp_path / "policy", "w") as new:
        for entry in old.namelist():
            with new.open(entry, "w") as file:
                if entry == f"0/q_function/{name}.npy":
                    np.save(file, spoil(np.load(io.BytesIO(old.read(entry)))))
                else:
                    file.write(old.read(entry))
    with pytest.raises(hs.HeadstartError, match="damaged"):
        hs.load(tmp_path / "policy")


def test_the_same_fit_gives_the_same_bytes_on_any_number_of_threads(tmp_path):
    rng = np.random.default_rng(0)
    state, action = rng.uniform(-1, 1, (200, 4)), rng.choice([-1, 1], 200)
    after = 0.9 * state + 0.1 * action[:, None]  # Trees find a slanted boundary hard.
    rows = hs.Transitions(state, action, -(after.sum(axis=1) ** 2), after, np.zeros(200))
    for n_jobs in (1, 2):
        fitted = hs.FQI(0.7, n_jobs=n_jobs, random_state=0).fit(rows)
        assert fitted.policy_.q_function.kind == "network"
        fitted.save(tmp_path / str(n_jobs))
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()
