import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression

import headstart as hs
from benchmarks.fuzz import fuzz
from headstart.approximators.features import Polynomial
from headstart.approximators.linear import Linear

FIXTURES = Path(__file__).parent / "fixtures"
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())


def fitted(labels, regressor):
    state = np.linspace(0, 1, 4 * len(labels))
    rows = hs.Transitions(state, labels * 4, np.sin(9 * state), state, np.ones(len(state)))
    return hs.FQI(0.5, regressor=regressor, safe=False).fit(rows)


@pytest.mark.parametrize("kind", EXPECTED["q_values"])
def test_files_of_version_1_still_load_and_save_again(kind, tmp_path):
    hs.load(FIXTURES / f"{kind}.headstart").save(tmp_path / "again")
    values = hs.load(tmp_path / "again").q_values(EXPECTED["states"])
    np.testing.assert_allclose(values, EXPECTED["q_values"][kind], atol=1e-9)


@given(
    st.sampled_from(
        [
            st.text("aé=,\"' ", min_size=1),
            st.integers(-(2**62), 2**62),
            st.floats(-9, 9),
            st.booleans(),
        ]
    ).flatmap(lambda labels: st.lists(labels, min_size=1, max_size=4, unique=True))
)
def test_any_labels_survive_saving(tmp_path_factory, labels):
    model, path = fitted(labels, Linear(Polynomial())), tmp_path_factory.mktemp("p") / "policy"
    model.save(path)
    states = np.linspace(0, 1, 9)
    assert repr(hs.load(path).predict(states).tolist()) == repr(model.predict(states).tolist())
    assert np.array_equal(hs.load(path).q_values(states), model.q_values(states))


def test_an_outside_regressor_says_that_it_cannot_be_saved(tmp_path):
    with pytest.raises(hs.HeadstartError, match="can be saved or exported"):
        fitted([0, 1], LinearRegression()).save(tmp_path / "policy")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("header", "message"),
    [
        (lambda: json.dumps({"format": "headstart-policy", "version": 99}), "newer Headstart"),
        (lambda: "[]", "damaged"),
        (lambda: bytes(2**27 + 1), "when unpacked"),
    ],
)
def test_files_that_cannot_be_used_say_why(header, message, tmp_path):
    with zipfile.ZipFile(tmp_path / "policy", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        file.writestr("header.json", header())
    with pytest.raises(hs.HeadstartError, match=message):
        hs.load(tmp_path / "policy")


def test_damaged_files_give_clean_errors_or_valid_results(tmp_path):
    assert set(fuzz(600, tmp_path)) == {"valid", "refused"}
