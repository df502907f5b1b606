"""Every batch learner, on logs with holes, blanks, unequal steps and a large constant."""

import numpy as np
import polars as pl
import pytest

import headstart as hs
from headstart.approximators.kernel_ridge import KernelRidge
from headstart.learners.lspi import LSPI

COLUMNS = {"state": "x", "action": "a", "reward": "r"}


def in_a_fleet(method):
    return lambda g, rows: (
        hs.MultiTaskFQI(g, method=method, random_state=0).fit(rows.by_task()).policy("A")
    )


def borrowing(method):
    def fit(gamma, rows):
        tasks = rows.by_task()
        model = hs.TransferFQI(gamma, method=method, random_state=0).fit(tasks.pop("A"), tasks)
        assert model.sources_["B"].rows == len(tasks["B"])
        return model.policy_

    return fit


LEARNERS = {
    "fqi": lambda gamma, rows: hs.FQI(gamma, random_state=0).fit(rows).policy_,
    "kernel": lambda g, rows: hs.FQI(g, regressor=KernelRidge(), random_state=0).fit(rows).policy_,
    "lspi": lambda gamma, rows: LSPI(gamma).fit(rows).policy_,
    "transfer": borrowing("auto"),
    "pool": borrowing("pool"),
    "features": in_a_fleet("features"),
}
each_learner = pytest.mark.parametrize("fit", LEARNERS.values(), ids=LEARNERS)
STATES = np.arange(3.0)


def two_units(action, reward, steps, **columns):
    count = len(action)
    log = {"a": action, "r": reward, "t": np.cumsum([0, *steps[:-1]])}
    log |= {
        "x": np.random.default_rng(1).integers(0, 3, count),
        "unit": np.repeat(["A", "B"], count // 2),
    }
    return hs.read(pl.DataFrame(log), **COLUMNS, time="t", task="unit", **columns)


@each_learner
def test_the_failure_that_silences_the_logger_counts(fit):
    rng = np.random.default_rng(0)
    pushes = rng.random(1200) < 0.5
    fails = pushes & (rng.random(1200) < 0.2)
    log = np.where(pushes, "push", "gentle"), 1.0 + pushes - 20 * fails, np.where(fails, 6, 1)
    rows = two_units(*log, max_gap=1.5)
    assert rows.reward.min() == 1
    policy = fit(0.9, rows)
    assert set(policy.predict(STATES)) == {"gentle"}
    assert policy.q_values(STATES).mean(axis=0) == pytest.approx([10, 7], abs=1.5)


@each_learner
@pytest.mark.parametrize(("pay", "best"), [(20, "quick"), (60, "long")])
def test_a_step_is_discounted_by_its_length(fit, pay, best):
    is_long = np.random.default_rng(0).random(600) < 0.3
    rows = two_units(
        np.where(is_long, "long", "quick"), np.where(is_long, pay, 10), 1 + 3 * is_long
    )
    value = max(10 / (1 - 0.9), pay / (1 - 0.9**4))
    policy = fit(0.9, rows)
    assert set(policy.predict(STATES)) == {best}
    expected = np.tile([pay + 0.9**4 * value, 10 + 0.9 * value], (3, 1))
    assert policy.q_values(STATES) == pytest.approx(expected, rel=0.02)


def drifting(count=600):
    rng = np.random.default_rng(0)
    action, x = rng.choice([-1, 1], count), np.zeros(count)
    for t in range(1, count):
        x[t] = 0.7 * x[t - 1] + 0.4 * action[t - 1] + 0.2 * rng.normal()
    reward = -np.square(x - 0.5) + 0.1 * rng.normal(size=count)
    return pl.DataFrame(
        {"x": x, "a": action, "r": reward, "unit": np.repeat(["A", "B"], count // 2)}
    )


@each_learner
def test_a_constant_on_every_reward_changes_no_decision(fit):
    log, states = drifting(), np.linspace(-1, 1, 100)
    low, high = (
        fit(0.9, hs.read(log.with_columns(pl.col("r") + more), **COLUMNS, task="unit"))
        for more in (0, 1e9)
    )
    assert (low.predict(states) == high.predict(states)).mean() >= 0.98
    assert high.q_values(states) - 1e10 == pytest.approx(low.q_values(states), abs=0.15)


def test_model_free_fqi_grows_the_same_trees_at_any_level():
    logs = [hs.read(drifting().with_columns(pl.col("r") + more), **COLUMNS) for more in (0, 1e9)]
    low, high = (
        hs.FQI(0.9, replay=False, random_state=0).fit(rows).q_values(rows.state) for rows in logs
    )
    assert high - 1e10 == pytest.approx(low, abs=1e-4)


def test_a_fixed_number_of_iterations_earns_the_constant_that_often():
    rows = hs.Transitions([0, 0], ["x", "y"], [1e9, 1e9 + 1], [0, 0], [0, 0])
    values = hs.FQI(1.0, n_iterations=5).fit(rows).q_values([0])
    assert values - 5e9 == pytest.approx(np.array([[4, 5]]))


def test_a_row_without_a_reward_still_teaches_where_it_leads():
    # No step out of the hall has a reward, and only the right one leads to the prize.
    tours = ["hall,left,,0", "shed,left,0,0", "hall,right,,0", "vault,right,5,0"] * 30
    tours += ["hall,left,,0", "shed,right,0,0", "hall,right,,0", "vault,left,5,0"] * 30
    log = pl.read_csv("\n".join(["x,a,r,end", *tours]).encode())
    assert hs.FQI(0.9).fit(hs.read(log, **COLUMNS)).predict(["hall"]).tolist() == ["right"]


def test_an_action_that_is_never_paid_is_refused():
    log = pl.DataFrame({"x": 0, "a": ["wait", "sell", "sell"] * 9, "r": [None, 1, 2] * 9})
    with pytest.raises(hs.HeadstartError, match='action "wait" has a reward'):
        hs.FQI(0.9).fit(hs.read(log, **COLUMNS))


def test_an_action_that_only_ends_runs_is_still_weighed():
    log = {"ep": np.arange(60) // 2, "x": [0, 1] * 30, "a": ["wait", "sell"] * 30, "r": [0, 5] * 30}
    model = hs.FQI(0.5, random_state=0).fit(hs.read(pl.DataFrame(log), **COLUMNS, episode="ep"))
    assert model.predict([0, 1]).tolist() == ["wait", "sell"]


def test_at_gamma_zero_the_last_row_is_a_decision_too():
    log = pl.DataFrame({"x": [0] * 60, "a": ["x", "y"] * 30, "r": [1, 0] * 29 + [1, 60]})
    rows = hs.read(log, **COLUMNS, trust="rewards")
    assert hs.FQI(0).fit(rows).q_values([0]) == pytest.approx(np.array([[1, 2]]))
