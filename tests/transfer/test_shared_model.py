"""`MultiTaskFQI`'s default fits one model for the whole fleet."""

import numpy as np
import pytest

from headstart import MultiTaskFQI, Transitions
from headstart.models.fitting import Fit
from headstart.models.fleet import FleetModel

PROBES = {"level": [-0.7, 0.7], "site": [None] * 2}


def unit(n_rows, seed, scale=1.0):
    """Going up pays the level, and going down the opposite. Each unit has a site of its own."""
    rng = np.random.default_rng(seed)
    state = {"level": rng.uniform(-1, 1, n_rows), "site": [f"site {seed}"] * n_rows}
    up = rng.permutation(n_rows) % 2 == 1
    reward = np.where(up, 1, -1) * state["level"] + rng.normal(0, 0.05, n_rows)
    return Transitions(state, np.where(up, "up", "down"), scale * reward, state, np.ones(n_rows))


@pytest.fixture
def modelled(monkeypatch):
    """The number of units in each model of several that is fitted."""
    counts, fit = [], Fit.of

    def counting(space, units, *arguments, **settings):
        counts.extend([len(units)] * (len(units) > 1))
        return fit(space, units, *arguments, **settings)

    monkeypatch.setattr(Fit, "of", counting)
    return counts


def test_units_with_private_labels_share_one_model_on_any_number_of_threads(modelled):
    tasks = {str(seed): unit(60, seed) for seed in range(3)}
    tasks["0"] = tasks["0"].replace(weight=1.0 * (np.arange(60) % 3 > 0))
    one, two = (MultiTaskFQI(0.5, n_jobs=n, random_state=0).fit(tasks) for n in (1, 2))
    assert modelled == [3, 3]
    for name in tasks:
        states = PROBES | {"site": [f"site {name}"] * 2}
        assert one.policy(name).columns[1].categories == (f"site {name}",)
        assert one.predict(states, name).tolist() == ["down", "up"]
        assert (one.q_values(states, name) == two.q_values(states, name)).all()


def test_a_unit_with_wild_rewards_stays_out_of_the_others_model():
    tasks = {"few": unit(4, 0), "a": unit(80, 1), "b": unit(80, 2)}
    learner = MultiTaskFQI(0.5, random_state=0)
    expected = learner.fit(tasks).q_values(PROBES, "few")
    learner.fit(tasks | {"wild": unit(80, 3, scale=1e9)})
    assert (learner.q_values(PROBES, "few") == expected).all()
    assert learner.predict(PROBES | {"site": ["site 3"] * 2}, "wild").tolist() == ["down", "up"]


def test_units_fit_models_of_their_own_if_the_shared_one_fails(monkeypatch):
    monkeypatch.setattr(FleetModel, "fit", lambda *_: 1 / 0)
    tasks = {"a": unit(60, 1), "b": unit(60, 2)}
    model = MultiTaskFQI(0.5, replay=False, random_state=0).fit(tasks)
    assert model.units_["a"].sources["b"].effective_rows > 0
    assert not model.failures_
