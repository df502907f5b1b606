import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import headstart as hs
from headstart.envs.collect import collect, play
from headstart.evaluation.rollouts import roll_out


@pytest.fixture(scope="module")
def shop(shop_model):
    return shop_model.simulator("a", gamma=0.9)


@pytest.fixture(scope="module")
def shop_policy(shop_model):
    return hs.FQI(0.9, replay=False, random_state=0).fit(shop_model.tasks_["a"])


def test_gymnasium_accepts_it(cart_model, shop):
    for env in (cart_model.simulator("weak"), cart_model.simulator("empty"), shop):
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            check_env(env, skip_render_check=True)
        assert env.observation_space.sample() in env.observation_space
    assert isinstance(cart_model.simulator("weak").observation_space, gymnasium.spaces.Box)


def test_a_policy_takes_its_observations_and_masks(shop, shop_policy):
    (state, info), seen = shop.reset(seed=0), []
    for _ in range(150):
        assert state in shop.observation_space
        label = shop_policy.predict(state, allowed=info["action_mask"])
        named = dict(zip(shop.state_names, state, strict=True))
        assert np.array_equal(shop_policy.q_values(state), shop_policy.q_values(named))
        state, _, ended, cut_off, info = shop.step(shop.action_number(label))
        assert info["duration"] == pytest.approx(2 if label == "buy" else 1, abs=0.1)
        seen.append(state)
        if ended or cut_off:
            state, info = shop.reset()
    assert {state[1] for state in seen} == {"rain", "sun"}
    assert {type(state[2]) for state in seen} == {float, type(None)}
    assert np.array([1.0, "snow", 5.0, 0.0], object) not in shop.observation_space


def test_flattening_gives_numbers_in_a_box(shop):
    env = gymnasium.wrappers.FlattenObservation(shop)
    states = [env.reset(seed=seed)[0] for seed in range(30)]
    assert all(state in env.observation_space for state in states)
    assert np.shape(states) == (30, gymnasium.spaces.flatdim(shop.observation_space))


@pytest.mark.parametrize("wrap", [lambda env: env, gymnasium.Wrapper], ids=["bare", "wrapped"])
def test_a_collected_log_is_laid_out_as_the_real_one(wrap, shop, shop_model, shop_policy):
    log, real = collect(wrap(shop), 200, shop_policy, epsilon=0.5, seed=0), shop_model.tasks_["a"]
    assert (log.columns, log.actions.tolist()) == (real.columns, real.actions.tolist())
    assert log.allowed[np.arange(200), log.action_index].all()
    np.testing.assert_allclose(log.duration, 1 + (log.action == "buy"), atol=0.15)
    goes_on = log.episode[1:] == log.episode[:-1]
    np.testing.assert_allclose(np.diff(log.time)[goes_on], log.duration[:-1][goes_on])


def test_roll_outs_give_a_rules_true_return(cart_model, carts):
    def rule(states):
        return np.where(np.abs(states[:, 0]) < 0.25, 0, -np.sign(states[:, 0])).astype(int)

    rng, expected = np.random.default_rng(0), 0
    states = np.tile([0.9, -0.5], (2_000, 1))
    for step in range(20):
        expected += 0.9**step * carts.reward(states, rule(states)).mean()
        noise = rng.normal(0, [carts.NOISE, carts.DRIFT_NOISE], states.shape)
        states = carts.mean(states, rule(states), 0.5) + noise
    env = cart_model.simulator("strong", gamma=0.9)
    assert roll_out(env, rule, 2_000, starts=[0.9, -0.5], seed=0).mean() == pytest.approx(
        expected, rel=0.1
    )


def test_roll_outs_discount_by_the_time_that_passed(shop):
    def buy(states, allowed):
        return ["buy"] * len(states)

    start = {"stock": 0.5, "weather": "sun", "gauge": None, "shift": 0}
    returns = roll_out(shop, buy, 50, starts=start, horizon=3, seed=0)
    assert returns.mean() == pytest.approx(-0.5 * (1 + 0.9**2 + 0.9**4), abs=0.05)


def test_episodes_start_and_stop_as_the_logged_ones_did(cart_model):
    log = play(cart_model.simulator("weak"), None, 200, seed=0)
    firsts = cart_model.tasks_["weak"].state[::20]
    assert len(log) == 200 * 20
    assert {*map(tuple, log.state[::20])} <= {*map(tuple, firsts)}


def test_mistakes_are_named(cart_model, shop):
    with pytest.raises(hs.HeadstartError, match='Did you mean "strong"'):
        cart_model.simulator("strnog")
    shop.reset(seed=0)
    with pytest.raises(hs.HeadstartError, match="action_number"):
        shop.step("buy")
    with pytest.raises(hs.HeadstartError, match="'buy', 'rest', 'sell'"):
        collect(shop, 5, lambda states, allowed: np.zeros(len(states), int))
