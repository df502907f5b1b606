from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.tree import DecisionTreeRegressor

from headstart import FQI, HeadstartError, MultiTaskFQI, Transitions, load, read
from headstart.approximators.features import Polynomial
from headstart.approximators.linear import Linear
from headstart.transfer.fleets.separately import EachTask
from headstart.transfer.fleets.shortlist import Shortlist
from headstart.transfer.fleets.together import Together
from headstart.transfer.multi_task_fqi import UnitWarning
from headstart.transfer.samples.baselines import Pool

LINEAR = Linear(Polynomial(1))
PROBES = pl.DataFrame({"level": [-0.8, -0.5, 0.5, 0.8], "noise": [0.0] * 4})
RISING = ["down", "down", "up", "up"]


def unit(sign, n_rows=60, seed=0, noise=0.05):
    """Going up pays sign × level, and going down the opposite."""
    rng = np.random.default_rng(seed)
    now, then = ({"level": x, "noise": z} for x, z in rng.uniform(-1, 1, (2, 2, n_rows)))
    up = rng.permutation(n_rows) % 2 == 1
    reward = sign * np.where(up, 1, -1) * now["level"] + rng.normal(0, noise, n_rows)
    return Transitions(now, np.where(up, "up", "down"), reward, then, np.zeros(n_rows))


def fleet(count=6, **settings):
    return {str(i): unit((-1) ** i, seed=i, **settings) for i in range(count)}


@pytest.fixture(scope="module")
def together():
    return MultiTaskFQI(0.5, method="features", task_column="home", random_state=0).fit(fleet())


@pytest.mark.parametrize("method", ["alone", "features", "mtfl", "linear-mtfl"])
def test_opposite_units_get_opposite_policies(method):
    settings = {"random_state": 0, "n_jobs": 1}
    model = clone(MultiTaskFQI(0.5, method=method, **settings)).fit(fleet(3, n_rows=100))
    assert model.policy(0).predict(PROBES).tolist() == RISING
    assert model.policy("1").predict(PROBES).tolist() == RISING[::-1]


@pytest.mark.parametrize("method", ["auto", "transfer+features"])
def test_a_unit_with_two_rows_learns_from_its_twins(method):
    tasks = {"new": unit(1, 2), "a": unit(1, 100, seed=1), "b": unit(1, 100, seed=2)}
    model = MultiTaskFQI(0.5, method=method, random_state=0).fit(tasks)
    assert model.predict(PROBES, "new").tolist() == RISING


def test_alone_is_exactly_fqi_on_any_number_of_threads():
    tasks = fleet(3)
    model = MultiTaskFQI(0.5, method="alone", n_jobs=2, random_state=3).fit(tasks)
    expected = FQI(0.5, random_state=3).fit(tasks["2"]).q_values(PROBES)
    assert (model.q_values(PROBES, task=2) == expected).all()


def test_pooling_gives_everyone_the_majoritys_policy():
    model = MultiTaskFQI(0.5, method="pool", regressor=LINEAR).fit(fleet(3))
    assert model.predict(PROBES, "1").tolist() == RISING


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame, dict])
def test_each_row_is_answered_by_its_own_task(together, frame):
    states = frame({"noise": [0.0] * 3, "home": [1, 0, 3], "level": [0.7] * 3})
    assert together.predict(states).tolist() == ["down", "up", "down"]
    assert together.predict([[0.7, 0]] * 2, ["0", "1"]).tolist() == ["up", "down"]
    assert together.predict(states, allowed=[True, False]).tolist() == ["down"] * 3


@pytest.mark.parametrize(
    ("task", "message"),
    [(None, 'no column "home"'), ([0, 1, 9, 0], 'Row 3: There is no task "9"'), ([0], "4 states")],
)
def test_rows_without_a_known_task_are_refused(together, task, message):
    with pytest.raises(HeadstartError, match=message):
        together.predict(PROBES, task)


def test_one_file_holds_the_fleet(together, tmp_path):
    together.save(tmp_path / "fleet.headstart")
    states = PROBES.with_columns(home=pl.Series([5, 0, 1, 2]))
    assert (load(tmp_path / "fleet.headstart").q_values(states) == together.q_values(states)).all()


def test_derived_columns_and_masks_are_read_as_in_the_log():
    rng = np.random.default_rng(0)
    level, home = rng.choice([-1.0, 1.0], 400), np.arange(400) // 200
    up = rng.random(400) < 0.5
    reward = np.roll(level, 1) * np.where(up, 1, -1) * (1 - 2 * home)
    columns = {"task": home, "level": level, "move": np.where(up, "up", "down"), "reward": reward}
    log = pl.DataFrame(columns).with_columns(can_up=True, can_down=True)
    masks = {"up": "can_up", "down": "can_down"}
    rows = read(
        log, task="task", state="level", action="move", reward="reward", lag="level", allowed=masks
    )
    model = MultiTaskFQI(0.5, method="linear-mtfl", random_state=0).fit(rows.by_task())
    now = {"task": [0, 0, 1, 1], "level": [1.0, -1.0] * 2, "can_up": [True] * 4}
    states = pl.DataFrame(now).with_columns(can_down=True)
    assert model.predict(states)[[1, 3]].tolist() == ["up", "down"]
    assert model.predict(states.with_columns(can_up=False)).tolist() == ["down"] * 4


def test_lopsided_logs_keep_the_safety_rule_in_each_units_own_scale():
    tasks = {
        name: rows[(rows.action == "down") | (rows.state[:, 0] < 0)]
        for name, rows in ((str(i), unit(1, 200, seed=i)) for i in range(3))
    }
    tasks["2"] = tasks["2"].replace(reward=1e6 * tasks["2"].reward)
    model = MultiTaskFQI(0.5, method="linear-mtfl", random_state=0).fit(tasks)
    assert model.predict([[0.8, 0]] * 3, [0, 1, 2]).tolist() == ["down"] * 3
    assert model.fit_new(tasks["0"][:10]).predict([[0.8, 0]]).tolist() == ["down"]


def test_it_shows_which_units_are_alike_and_which_columns_matter(together):
    signs = (-1) ** np.arange(6)
    assert np.allclose(together.similarity_, np.outer(signs, signs), atol=0.05)
    assert together.column_importance_["level"] > 0.98
    assert together.features_.strength[0] > 5 * together.features_.strength[1]


def test_the_learned_features_serve_a_new_unit_with_four_rows(together):
    policy = together.fit_new(unit(-1, n_rows=4, seed=99))
    assert policy.predict(PROBES).tolist() == RISING[::-1]


def test_borrowed_rows_join_the_shared_fit():
    method = Together(borrow="pool", shortlist=Shortlist(1))
    model = MultiTaskFQI(0.5, method=method, random_state=0).fit(fleet(4, n_rows=30))
    assert list(model.units_["1"].sources) == ["3"]
    assert model.predict(PROBES, "1").tolist() == RISING[::-1]


def test_a_unit_with_wild_rewards_keeps_its_scale_and_spoils_no_other():
    tasks = fleet(4)
    tasks["2"] = tasks["2"].replace(reward=1e9 * tasks["2"].reward)
    model = MultiTaskFQI(0.5, method="features", safe=False, random_state=0).fit(tasks)
    for name, scale in (("0", 1), ("2", 1e9)):
        gap = np.diff(model.q_values(PROBES, name))[:, 0]
        assert np.allclose(gap / scale, 2 * PROBES["level"], atol=0.15)


def test_shortlists_hold_the_like_units_within_their_bounds():
    tasks = fleet(20, n_rows=30)
    lists = Shortlist(max_sources=5)(tasks, 0)
    assert all(len(sources) == 5 and name not in sources for name, sources in lists.items())
    assert all(int(s) % 2 == int(name) % 2 for name, sources in lists.items() for s in sources)
    assert len(Shortlist(max_rows=70)(tasks, 0)["0"]) == 3


@dataclass
class Fragile:
    def transfer(self, target, sources, rng, n_threads):
        if len(target) == 13:
            raise ZeroDivisionError("unlucky")
        return Pool().transfer(target, sources, rng, n_threads)


@pytest.mark.parametrize("method", [EachTask(Fragile()), Together(borrow=Fragile())])
def test_bad_units_are_reported_and_the_rest_are_fitted(method):
    odd = Transitions([0.0], ["up"], [0], [0.0], [0])
    tasks = {"odd": odd, "good": unit(1), "empty": unit(1)[:0], "13": unit(1, 13), "none": None}
    regressor = LINEAR if isinstance(method, EachTask) else None
    with pytest.warns(UnitWarning, match="No policy for 4"):
        model = MultiTaskFQI(0.5, method=method, regressor=regressor).fit(tasks)
    assert model.tasks_ == ["good"]
    assert model.predict(PROBES, "good").tolist() == RISING
    assert "most tasks have level, noise" in model.failures_["odd"]
    with pytest.raises(HeadstartError, match=r"could not be fitted\. ZeroDivisionError: unlucky"):
        model.policy(13)


def test_an_action_that_a_unit_never_took_is_never_chosen_for_it():
    full = unit(1)
    tasks = {"full": full, "timid": full[full.action == "down"]}
    model = MultiTaskFQI(0.5, method="alone", regressor=LINEAR).fit(tasks)
    assert model.predict(PROBES, "timid").tolist() == ["down"] * 4
    assert np.isfinite(model.similarity_).all()
    with pytest.raises(HeadstartError, match="no action that its task knows"):
        model.predict(PROBES, "timid", allowed=[False, True])


@pytest.mark.parametrize(
    ("settings", "tasks", "message"),
    [
        ({"method": "featurs"}, fleet(2), 'Did you mean "features"'),
        ({"method": "mtfl", "regressor": DecisionTreeRegressor()}, fleet(2), "MultiTaskFeatures"),
        ({"gamma": 3, "method": "alone"}, fleet(2), "`gamma` is 3"),
        ({}, {}, "no tasks"),
        ({}, unit(1), "by_task"),
        ({}, {1: unit(1), "1": unit(1)}, "name of its own"),
    ],
)
def test_mistakes_are_explained(settings, tasks, message):
    with pytest.raises(HeadstartError, match=message):
        MultiTaskFQI(**{"gamma": 0.5, **settings}).fit(tasks)
