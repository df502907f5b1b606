import numpy as np
import pytest

import headstart as hs
from headstart.approximators.base import Inputs
from headstart.approximators.trend_forest import TrendForestRegression
from headstart.learners.replay.influence import find_controlled
from headstart.learners.replay.outcomes import OutcomeModel, Scatter
from headstart.learners.replay.what_if import replay


@pytest.fixture(scope="module")
def cart():
    """Position, velocity, wind and a clock. The action pushes, and the reward is speed in wind."""
    rng = np.random.default_rng(0)
    states, action = rng.normal(size=(1500, 4)), rng.integers(3, size=1500)
    position, velocity, wind, clock = states.T
    gusts = 0.8 * wind + rng.normal(0, 0.5, 1500)
    after = np.column_stack([position + 0.3 * velocity, velocity + action - 1, gusts, clock + 1])
    return Inputs(states, action, after, np.ones(1500), 3), velocity * wind - action


def test_finds_direct_and_indirect_influence(cart):
    assert find_controlled(cart[0], np.random.default_rng(0), 2.5).tolist() == [
        True,
        True,
        False,
        False,
    ]


def test_every_action_faces_the_logged_weather_and_its_true_effect(cart):
    (inputs, reward), rng = cart, np.random.default_rng(0)
    controlled = np.array([True, True, False, False])
    model = OutcomeModel.fit(inputs, reward, np.zeros(1500, bool), controlled, rng, 1)
    rows = replay(inputs, model, 3000, rng)
    after = rows.next_features.reshape(3000, 4, 4)[:, :3]
    logged = dict(zip(inputs.features[:, 2], inputs.next_features[:, 2], strict=True))
    assert ([logged[wind] for wind in rows.features[:, 2]] == after[:, :, 2].T).all()
    _, velocity, wind, _ = rows.features.T[:, :, None]
    assert np.abs(after[:, :, 1] - (velocity + np.arange(3) - 1)).mean() < 0.01
    assert np.abs(rows.reward[:, :3] - (velocity * wind - np.arange(3))).mean() < 0.01


def test_drawn_outcomes_keep_their_chances():
    rng = np.random.default_rng(0)
    chance, action = rng.random(20_000), np.zeros(20_000, int)
    scatter = Scatter(chance, 1.0 * (rng.random(20_000) < chance), action)
    for asked in (0.1, 0.7):
        mean = np.full(20_000, asked) + rng.uniform(-0.05, 0.05, 20_000)
        drawn = scatter.snap(mean + scatter.errors(mean, action, rng.random(20_000)))
        assert set(drawn) == {0, 1}
        assert drawn.mean() == pytest.approx(asked, abs=0.03)


def test_replay_sees_a_small_gap_through_loud_weather():
    # Switching on costs 0.1 now and earns 0.3 next step, beside weather worth ±5.
    wrong = {True: [], False: []}
    for seed in range(3):
        rng = np.random.default_rng(seed)
        on, weather = rng.integers(2, size=801), rng.normal(size=801)
        states = np.column_stack([on, weather])
        reward = 0.3 * on[:-1] - 0.1 * on[1:] + 5 * weather[:-1]
        log = hs.Transitions(states[:-1], on[1:], reward, states[1:], np.zeros(800))
        for replays, mistakes in wrong.items():
            model = hs.FQI(0.9, replay=replays, random_state=seed).fit(log)
            assert model.replayed_ == replays
            mistakes.append(np.mean(model.predict(states) == 0))
    assert np.mean(wrong[True]) < 0.1
    assert np.mean(wrong[False]) > 0.25


def test_a_trend_stays_tame_where_near_collinear_columns_part():
    # The last column copies the first, but for a trace that happens to follow the noise.
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 600))
    features = np.column_stack([x, x + 1e-3 * (noise + 3 * rng.normal(size=600))])
    regression = TrendForestRegression(features, np.zeros(600, int), 1, np.ones(600))
    model = regression.fit(x + noise, rng)
    assert np.abs(model(np.array([[0.0, 1.0], [1.0, 0.0]]), np.zeros(2, int))).max() < 2


def test_replay_does_not_run_down_a_stock_that_the_log_never_saw_empty():
    # Sales are 4√goodwill, which looks flat in the log, where goodwill stays near 8. Steadily
    # spending 0, 1, 2 or 3 earns 0, 7.5, 9.9 or 11.3 a step.
    spent = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        action, goodwill = rng.integers(4, size=100), [8.0]
        for amount in action:
            goodwill.append(0.8 * goodwill[-1] + amount + rng.normal(0, 0.3))
        states = np.column_stack([goodwill, rng.normal(size=101)])
        reward = 4 * np.sqrt(states[:-1, 0]) - 1.4 * action + rng.normal(0, 3, 100)
        log = hs.Transitions(states[:-1], action, reward, states[1:], np.zeros(100))
        lowest = np.column_stack([np.full(50, min(goodwill)), rng.normal(size=50)])
        spent.append(hs.FQI(0.9, random_state=seed).fit(log).predict(lowest).mean())
    assert min(spent) > 1
