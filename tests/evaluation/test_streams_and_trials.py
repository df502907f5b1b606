"""Estimates on streams, steps of unequal length and trials, against closed forms."""

import numpy as np
import polars as pl
import pytest

import headstart as hs
from headstart.evaluation.off_policy.estimators import METHODS

COLUMNS = {"state": "x", "action": "a", "reward": "r"}


def always(action):
    return lambda states: [action] * len(states)


def weather(count=3_000, more=0.0):
    """A stream that starts in a rare, rich state. Acting earns 1 more than resting."""
    rng = np.random.default_rng(0)
    x, acts = (rng.random(count) < 0.1).astype(int), rng.random(count) < 0.5
    x[0] = 1
    reward = np.round(10 * x + acts + 0.1 * rng.normal(size=count), 3) + more
    return pl.DataFrame({"x": x, "a": np.where(acts, "act", "rest"), "r": reward})


@pytest.mark.parametrize("method", METHODS)
def test_a_stream_is_valued_over_its_states(method):
    rows = hs.read(weather(), **COLUMNS)
    estimate = hs.evaluate(always("act"), rows, gamma=0.5, method=method)
    assert estimate.low < 4 < estimate.high < 5  # From its first row it would be 13.
    assert estimate.per_step == pytest.approx(estimate.value / 2)


def test_the_logged_value_of_a_stream_is_its_mean_reward_and_episodes_keep_their_starts():
    log = weather().with_columns(ep=np.arange(3_000) // 30)
    logged = hs.evaluate(None, hs.read(log, **COLUMNS), gamma=0.9)
    assert logged.per_step == pytest.approx(log["r"].mean(), abs=0.02)
    assert "a step" in str(logged)
    log = log.with_columns(x=np.arange(3_000) % 30 == 0).with_columns(r=10 * pl.col("x"))
    episodic = hs.evaluate(None, hs.read(log, **COLUMNS, episode="ep"), gamma=0.5)
    assert (episodic.value, episodic.per_step) == (pytest.approx(10), None)


def jobs(share, count=600):
    is_long = np.random.default_rng(0).random(count) < share
    log = {
        "t": np.cumsum(np.append(0, 1 + 3 * is_long[:-1])),
        "x": 0,
        "r": np.where(is_long, 60, 10),
    }
    log["a"] = np.where(is_long, "long", "quick")
    return hs.read(pl.DataFrame(log), **COLUMNS, time="t")


@pytest.mark.parametrize("method", METHODS)
def test_estimators_discount_by_length(method):
    estimate = hs.evaluate(always("long"), jobs(0.4), gamma=0.9, method=method)
    assert estimate.value == pytest.approx(60 / (1 - 0.9**4), rel=5e-3)


def test_a_policy_keeps_the_step_that_it_learned_in():
    model = hs.FQI(0.9).fit(jobs(0.3))
    assert hs.evaluate(model, jobs(0.9)).value == pytest.approx(60 / (1 - 0.9**4), rel=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_a_constant_moves_an_estimate_and_not_its_interval(method):
    low, high = (
        hs.evaluate(always("act"), hs.read(weather(500, more), **COLUMNS), gamma=0.9, method=method)
        for more in (0, 1e9)
    )
    assert (high.low - 1e10, high.high - 1e10) == pytest.approx((low.low, low.high), abs=1e-3)


def test_a_constant_leaves_the_verdict_as_it_was():
    low, high = (
        hs.judge(hs.FQI(0.5, random_state=0), hs.read(weather(more=more), **COLUMNS))
        for more in (0, 1e9)
    )
    assert low.against() == high.against() == "better"
    gains = [verdict.gains["logged behaviour"].low for verdict in (low, high)]
    assert gains[0] == pytest.approx(gains[1], abs=1e-3)


def test_filled_in_rewards_do_not_narrow_an_interval():
    rng = np.random.default_rng(0)
    log = pl.DataFrame({"x": 0, "a": "go", "r": rng.normal(size=4_000)})
    sparse = log.with_columns(r=np.where(rng.random(4_000) < 0.25, log["r"], np.nan))
    full, thin = (hs.evaluate(None, hs.read(each, **COLUMNS), gamma=0.5) for each in (log, sparse))
    assert thin.high - thin.low > 1.5 * (full.high - full.low)


def trial(seed, count=2_000):
    """Treatment is worth 1, and given more often where an unlogged need is high."""
    rng = np.random.default_rng(seed)
    need = rng.random(count) < 0.5
    treated = rng.random(count) < np.where(need, 0.8, 0.2)
    log = {"x": rng.random(count), "a": treated.astype(int), "r": treated - 2.0 * need}
    return pl.DataFrame(log | {"p": np.where(treated == need, 0.8, 0.2), "one": 1.0})


def test_logged_probabilities_undo_what_the_state_cannot():
    estimates = [
        hs.evaluate(always(1), hs.read(trial(seed), **COLUMNS, probability="p"), gamma=0)
        for seed in range(20)
    ]
    assert sum(each.low < 0 < each.high for each in estimates) >= 17
    assert {each.method for each in estimates} == {"doubly-robust"}
    assert max(each.high - each.low for each in estimates) < 0.4  # Without them it reads −0.6.


def test_probabilities_that_contradict_the_log_are_not_relied_on():
    rows = hs.read(trial(0), **COLUMNS, probability="one", one_step=True)
    assert hs.evaluate(always(1), rows, gamma=0).method == "corrected fqe"


@pytest.mark.parametrize("method", ["auto", "importance"])
def test_a_rule_that_draws_lots_is_weighed_by_its_chances(method):
    rng = np.random.default_rng(0)
    arm = rng.integers(0, 20, 4_000)
    log = pl.DataFrame({"x": 0, "a": arm, "r": rng.normal(size=4_000), "p": 1 / 20})
    rows = hs.read(log, **COLUMNS, probability="p", one_step=True)
    lots = hs.evaluate(
        lambda states: rng.integers(0, 20, len(states)), rows, gamma=0, method=method
    )
    assert lots.value == pytest.approx(log["r"].mean(), abs=0.015)
    assert lots.high - lots.low < 0.08  # One draw would use a twentieth of the rows, and give 0.28.
