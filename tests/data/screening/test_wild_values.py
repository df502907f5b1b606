import numpy as np
import polars as pl
import pytest

import headstart as hs
from headstart.data.screening import examine
from headstart.errors import LogWarning


def screened(rows, gamma=0.9):
    passed, findings = examine({"": rows}, gamma)
    return passed[""], " ".join(map(str, findings))


def stream(values, reward=None, action=None, terminal=None):
    n, rng = len(values) - 1, np.random.default_rng(1)
    reward = rng.normal(size=n) if reward is None else reward
    action = rng.integers(2, size=n) if action is None else action
    terminal = np.zeros(n) if terminal is None else terminal
    return hs.Transitions(values[:-1], action, reward, values[1:], terminal)


@pytest.mark.parametrize("value", [255.0, -9999.0, 1234.5, 1e30])
@pytest.mark.parametrize("at", [0, 30, 49])
def test_a_wild_cell_is_named_and_takes_its_neighbours_value(tank, columns, put, at, value):
    table = tank()
    given = hs.read(put(table, "level", at, value), **columns)
    mended, said = screened(given)
    assert f'row {at + 1}, column "level"' in said
    neighbours = [table["level"][row] for row in (at - 1, at + 1) if 0 <= row < 50]
    expected = hs.read(put(table, "level", at, np.mean(neighbours)), **columns)
    for part in ("state", "next_state", "reward"):
        np.testing.assert_allclose(getattr(mended, part), getattr(expected, part))
    assert np.abs(mended.decisions().state).max() <= 10
    assert value in given.decisions().state


def test_the_policy_is_the_clean_logs_unless_the_cell_is_trusted(tank, columns, put):
    clean, wild = (hs.read(t, **columns) for t in (tank(), put(tank(), "level", 30, 65535.0)))
    expected = hs.FQI(0.9, random_state=0).fit(clean).predict(clean.state)
    with pytest.warns(LogWarning, match="row 31"):
        policy = hs.FQI(0.9, random_state=0).fit(wild)
    assert np.mean(policy.predict(clean.state) == expected) > 0.9
    kept, said = screened(wild.trusting("states"))
    assert (kept.state.max(), said) == (65535, "")


def test_a_sources_wild_cell_is_not_borrowed(tank, columns, put):
    target, source = (hs.read(t, **columns) for t in (tank(60), put(tank(), "price", 7, 500.0)))
    with pytest.warns(LogWarning, match='Task "old".*row 8, column "price"'):
        model = hs.TransferFQI(0.5, method="pool").fit(target, {"old": source})
    assert model.transitions_.state[:, 1].max() < 3


def test_each_unit_is_judged_at_its_own_size(tank, columns, put):
    small = put(tank(), "level", 30, 500.0).with_columns(unit=pl.lit("small"))
    large = tank(seed=1).with_columns(pl.col("level") * 100, unit=pl.lit("large"))
    mended, said = screened(hs.read(pl.concat([large, small]), task="unit", **columns))
    assert said.startswith('Task "small": The data frame, row 631')
    assert [rows.state.max() for rows in mended.by_task().values()] == [1000, 10]


def test_a_code_is_wild_however_often_a_sensor_drops_out():
    percent = np.random.default_rng(0).uniform(0, 100, 1000)
    percent[[5, 6, 7, 300, 800]] = 255
    mended, said = screened(stream(percent))
    assert "255 and 4 more" in said
    assert max(mended.state.max(), mended.next_state.max()) <= 100
    np.testing.assert_array_equal(mended.state[1:], mended.next_state[:-1])


GENUINE = {
    "heavy tail": lambda rng: rng.lognormal(0, 2, 2000),
    "power law": lambda rng: rng.pareto(1.5, 2000),
    "counter": lambda rng: rng.poisson(3, 2000).cumsum() % 5000,
    "rare flag": lambda rng: np.arange(2000) == 700,
    "rare count": lambda rng: rng.poisson(0.05, 2000) + 12 * (np.arange(2000) == 700),
    "rare mode": lambda rng: rng.normal(size=2000) + 500 * (np.arange(2000) % 300 == 9),
    "brief excursion": lambda rng: rng.normal(size=2000) + 500 * (np.arange(2000) // 2 == 9),
}


@pytest.mark.parametrize("kind", GENUINE)
def test_a_genuine_rare_state_is_left_alone(kind):
    for seed in range(10):
        assert screened(stream(GENUINE[kind](np.random.default_rng(seed))))[1] == ""


def test_a_spike_that_the_reward_bears_out_is_real():
    price = np.random.default_rng(0).uniform(1, 2, 500)
    price[100] = 300
    assert "cannot be believed" in screened(stream(price))[1]
    assert screened(stream(price, reward=-price[:-1]).trusting("rewards"))[1] == ""


def gamble(loss, action=1, seed=0):
    """Action 1 pays 2 and action 0 pays 1, in 1,000 rows each; but one row pays `loss`."""
    rng, taken = np.random.default_rng(seed), np.random.default_rng(0).permutation(2000) % 2
    reward = rng.normal(1 + taken, 0.2)
    reward[np.flatnonzero(taken == action)[3]] = loss
    return stream(rng.random(2001), reward, taken)


def test_a_reward_that_decides_stops_the_fit_and_counts_in_full_once_trusted():
    rows = gamble(-5000)
    with pytest.raises(
        hs.HeadstartError, match=f"Row {rows.reward.argmin() + 1}: .*-5,000.*--trust"
    ):
        hs.FQI(0.9).fit(rows)
    with pytest.raises(hs.HeadstartError, match='Task "old"'):
        hs.TransferFQI(0.9).fit(gamble(2), {"old": rows})
    passed, said = screened(rows.trusting("rewards"))
    assert (passed.reward.min(), said) == (-5000, "")


@pytest.mark.parametrize(("loss", "action"), [(-100, 1), (-5000, 0), (500, 1)])
def test_a_wild_reward_that_changes_no_choice_passes_unchanged(loss, action):
    passed, said = screened(gamble(loss, action))
    assert said == ""
    assert loss in passed.reward


def test_a_loss_that_other_units_have_met_is_real():
    assert examine({"a": gamble(-5000), "b": gamble(-3000, seed=1)}, 0.9)[1] == []


def test_the_loss_on_the_last_row_of_a_run_is_seen(tank, columns, put):
    assert "row 50: the reward is" in screened(hs.read(put(tank(), "gain", 49, 1e6), **columns))[1]


def test_sparse_rewards_are_not_refused():
    rng, once = np.random.default_rng(0), np.arange(80) == 60
    state, action = rng.random(81), rng.integers(2, size=80)
    sparse = {
        "one success": stream(state, 1.0 * once),
        "after small costs": stream(state, 100.0 * once - 0.01 * action, action),
        "a goal": stream(state, 100.0 * once - rng.random(80), terminal=once),
        "a crash": stream(state, -100.0 * once - rng.random(80), terminal=once),
        "one replacement": stream(state, -100.0 * once - rng.random(80), once),
    }
    assert {name: screened(rows)[1] for name, rows in sparse.items()} == dict.fromkeys(sparse, "")


def test_a_crowd_of_tiny_tasks_is_screened_as_one(tank, columns, put):
    table = put(tank(), "level", 301, 700.0).with_columns(case=pl.int_range(600) // 4)
    assert 'row 302, column "level"' in screened(hs.read(table, task="case", **columns))[1]


@pytest.mark.filterwarnings("error")
def test_odd_logs_pass_through_with_their_rewards_and_finite_states():
    rng = np.random.default_rng(0)

    def odd(*shape):
        values = rng.normal(size=shape).round(rng.integers(3)) * rng.choice([0, 1e-12, 1, 1e12])
        values[rng.random(shape) < rng.choice([0, 0.02])] = rng.choice([255, -1e6, 1e38])
        return values

    for _ in range(400):
        n = rng.choice([1, 2, 9, 25, 120])
        state = odd(n + 1, rng.integers(1, 4))
        state[rng.random(state.shape) < rng.choice([0, 0.5, 1])] = np.nan
        action, terminal = (
            rng.integers(rng.choice([1, 2, 40]), size=n),
            rng.random(n) < rng.choice([0, 0.2, 1]),
        )
        more = {
            "weight": rng.random(n) < rng.choice([0, 0.9, 1]),
            "task": np.arange(n) // rng.choice([7, 999]),
        }
        rows = hs.Transitions(state[:-1], action / 2, odd(n), state[1:], terminal, **more)
        passed, _ = screened(rows, rng.choice([0, 0.9, 1]))
        np.testing.assert_array_equal(passed.reward, rows.reward)
        np.testing.assert_array_equal(np.isfinite(passed.state), np.isfinite(rows.state))
        assert not np.isinf(passed.next_state).any()
