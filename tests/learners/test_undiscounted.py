"""At γ = 1, a policy must arrive, although going in circles has the same value."""

import gymnasium as gym
import numpy as np
import pytest

import headstart as hs

MOVES = 0.1 * np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])


def fit(rows):
    return hs.FQI(1.0, replay=False, random_state=0).fit(rows)


def tabulate(outcomes):
    """Return rows for each (state, action, reward, next state), in which None ends the task."""
    state, action, reward, after = zip(*outcomes * 40, strict=True)
    after = np.array(after, np.float64)
    return hs.Transitions(np.c_[list(state)], action, reward, np.c_[after], np.isnan(after))


@pytest.mark.parametrize(("lake", "shortest"), [("4x4", 6), ("8x8", 14)])
@pytest.mark.parametrize(("goal", "hole"), [(1, 0), (0, -1), (1, -1e6)])
def test_a_table_takes_the_shortest_of_equally_paid_ways(lake, shortest, goal, hole):
    env = gym.make("FrozenLake-v1", map_name=lake, is_slippery=False).unwrapped
    outcomes = [
        (state, action, (goal if won else hole) * ends, None if ends else after)
        for state in np.flatnonzero(np.isin(env.desc, [b"S", b"F"]))
        for action, [(_, after, won, ends)] in env.P[state].items()
    ]
    model, state = fit(tabulate(outcomes)), 0
    for _ in range(shortest):
        [(_, state, won, _)] = env.P[state][model.predict([[state]])[0]]
    assert won
    assert model.q_values([[0]]).max() == pytest.approx(goal, abs=1e-8)


def test_waiting_does_not_keep_a_prize_whose_price_comes_later():
    outcomes = [(0, "wait", 0, 0), (0, "go", 10, 1), (1, "wait", -4, None), (1, "go", -3, None)]
    model = fit(tabulate(outcomes))
    assert model.predict([[0], [1]]).tolist() == ["go", "go"]
    assert model.q_values([[0]]).max() == pytest.approx(7)


def test_a_state_that_is_never_left_is_worth_nothing_and_the_values_settle():
    outcomes = [(0, "x", 0, 1), (0, "y", -1, None), (1, "x", 0, 1), (1, "y", 0, 1)]
    model = fit(tabulate(outcomes))
    assert model.converged_
    assert model.q_values([[0]])[0] == pytest.approx([0, -1], abs=1e-6)


@pytest.mark.parametrize(("goal", "hole"), [(1, 0), (0, -1)])
def test_the_forest_crosses_a_room(goal, hole):
    rng = np.random.default_rng(0)

    def step(state, action):
        after = (state + MOVES[action] + rng.normal(0, 0.01, state.shape)).clip(0, 1)
        return after, (after > 0.85).all(axis=1), (np.abs(after - 0.5) < 0.12).all(axis=1)

    state, action = rng.random((3000, 2)), rng.integers(4, size=3000)
    after, won, lost = step(state, action)
    model = fit(hs.Transitions(state, action, goal * won + hole * lost, after, won | lost))
    state, arrived, ended = 0.3 * rng.random((100, 2)), *np.zeros((2, 100), bool)
    for _ in range(60):
        state, won, lost = step(state, model.predict(state))
        arrived, ended = arrived | (won & ~ended), ended | won | lost
    assert arrived.sum() >= 95
