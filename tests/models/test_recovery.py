"""The model against the laws that made its logs."""

import numpy as np
import pytest

import headstart as hs
from headstart.envs.collect import collect


def follow(env, states, label, seed=0):
    """Return the next states, rewards and endings after one action in each state."""
    starts = env.as_starts(states)
    action = np.full(len(starts), env.action_number(label))
    after, reward, ended = env.advance(starts, action, np.random.default_rng(seed))
    return env.observe(after), reward, ended


STATES = np.random.default_rng(9).uniform(-0.6, 0.6, (3_000, 2))


def test_each_units_gain_is_recovered(cart_model, carts):
    for name, gain in carts.GAINS:
        up, down = (follow(cart_model.simulator(name), STATES, a)[0] for a in (1, -1))
        assert (up - down)[:, 0].mean() / 2 == pytest.approx(gain, abs=0.02)


def test_a_unit_without_rows_is_a_typical_one(cart_model):
    up, down = (follow(cart_model.simulator("empty"), STATES, a)[0] for a in (1, -1))
    assert (up - down)[:, 0].mean() / 2 == pytest.approx(0.35, abs=0.06)


@pytest.mark.parametrize("action", [-1, 0, 1])
def test_the_errors_are_the_noise_and_no_more(cart_model, carts, action):
    after, reward, ended = follow(cart_model.simulator("strong"), STATES, action)
    errors = after - carts.mean(STATES, action, 0.5)
    noise = [carts.NOISE, carts.DRIFT_NOISE]
    np.testing.assert_allclose(np.sqrt(np.mean(errors**2, axis=0)), noise, rtol=0.2)
    assert np.abs(reward - carts.reward(STATES, action)).mean() < 0.06
    assert not ended.any()


def test_no_action_moves_an_exogenous_column(cart_model):
    up, down = (follow(cart_model.simulator("weak"), STATES, a)[0] for a in (1, -1))
    assert np.array_equal(up[:, 1], down[:, 1])


@pytest.fixture(scope="module")
def shop_log(shop_model):
    return collect(shop_model.simulator("b"), 8_000, seed=0)


def test_a_clock_ticks_exactly(shop_log):
    assert np.array_equal(shop_log.next_state[:, 3], (shop_log.state[:, 3] + 1) % 4)


def test_a_category_changes_by_its_true_chance(shop_log):
    now, after = shop_log.state[:, 1], shop_log.next_state[:, 1]
    assert set(after) == {0, 1}
    for code in (0, 1):
        assert np.mean(after[now == code] == code) == pytest.approx(0.8, abs=0.06)


def test_gaps_are_as_common_as_logged_and_leave_the_known_values_alone(shop_log):
    gauge = shop_log.next_state[:, 2]
    assert np.isnan(gauge).mean() == pytest.approx(0.2, abs=0.04)
    assert (np.nanmean(gauge), np.nanstd(gauge)) == pytest.approx((5, 1), abs=0.15)
    assert not np.isnan(shop_log.next_state[:, 0]).any()


def test_masks_follow_their_rule(shop_log):
    assert shop_log.allowed[:, :2].all()
    assert np.mean(shop_log.allowed[:, 2] == (shop_log.state[:, 0] > 1)) > 0.98


def test_stock_rewards_and_endings_follow_their_rules(shop_log):
    stock, weather = shop_log.state[:, :2].T
    after = stock + np.array([2, 0, -1])[shop_log.action_index]
    reward = (1 + weather) * (shop_log.action == "sell") - 0.5 * (shop_log.action == "buy")
    goes_on = ~shop_log.terminal
    assert np.abs(shop_log.next_state[:, 0] - after)[goes_on].mean() < 0.02
    assert np.abs(shop_log.reward - reward).mean() < 0.03
    assert shop_log.terminal[after > 9].mean() > 0.5
    assert shop_log.terminal[after < 7].mean() < 0.005


def test_the_memory_is_off_where_the_state_is_whole(cart_model, shop_model):
    assert not cart_model.fit_.shared.space.remembers
    assert not shop_model.fit_.shared.space.remembers


def test_the_memory_stands_in_for_a_velocity_that_was_not_logged():
    rng = np.random.default_rng(0)
    action, x = rng.choice([-1, 1], 1_500), np.zeros(1_502)
    for t in range(1_500):
        x[t + 2] = 0.95 * x[t + 1] + 0.8 * (x[t + 1] - x[t]) + 0.1 * action[t]
    rows = hs.Transitions(x[1:-1], action, -np.abs(x[1:-1]), x[2:], np.zeros(1_500))
    model = hs.FleetModel(random_state=0).fit({"only": rows})
    log = collect(model.simulator("only", horizon=50), 2_000, seed=0)
    before, now, after = np.roll(log.state[:, 0], 1), log.state[:, 0], log.next_state[:, 0]
    errors = after - (0.95 * now + 0.8 * (now - before) + 0.1 * log.action)
    assert np.abs(errors[log.time > 0]).mean() < 0.1 * np.abs(0.8 * np.diff(x)).mean()
