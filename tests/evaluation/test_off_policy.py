import numpy as np
import pytest

import headstart as hs
from benchmarks.suite.trades import Building
from headstart.envs.collect import collect, play
from headstart.evaluation.off_policy.episodes import Episodes
from headstart.evaluation.rollouts import roll_out

GAMMA = 0.9
METHODS = ("auto", "fqe", "importance", "doubly-robust")
RULE = np.array([0, 1, 1, 0])
DRAW = np.random.default_rng(0)
MOVES, REWARDS = DRAW.dirichlet(np.ones(4), (4, 2)), DRAW.uniform(0, 2, (4, 2))


def rule(states):
    return RULE[states[:, 0].astype(int)]


def exact(chances):
    """Solve the Bellman equation of a stochastic policy, and return the first state's value."""
    moves, rewards = np.einsum("sa,sat->st", chances, MOVES), (chances * REWARDS).sum(axis=1)
    return np.linalg.solve(np.eye(4) - GAMMA * moves, rewards)[0]


def chain_log(lengths, seed, *, logs_chances=False):
    """Log episodes that all start in state 0 and are cut off. Action 1 has the chance 0.3."""
    rng, rows = np.random.default_rng(seed), []
    for episode, length in enumerate(lengths):
        state = 0
        for _ in range(length):
            action = int(rng.random() < 0.3)
            after = int(MOVES[state, action].cumsum().searchsorted(rng.random()))
            rows.append((state, action, REWARDS[state, action] + rng.normal(), after, episode))
            state = after
    state, action, reward, after, episode = np.array(rows).T
    chance = np.where(action, 0.3, 0.7) if logs_chances else None
    return hs.Transitions(
        state, action, reward, after, 0 * reward, episode=episode, probability=chance
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("lengths", [[1, 3, 8, 20] * 100, [3_000]], ids=["cut off", "one run"])
def test_intervals_hold_the_exact_value(method, lengths):
    truth = exact(np.eye(2)[RULE])
    found = [
        hs.evaluate(rule, chain_log(lengths, s, logs_chances=s % 2), method=method, gamma=GAMMA)
        for s in range(10)
    ]
    assert sum(each.low <= truth <= each.high for each in found) >= 8
    assert np.mean([each.value for each in found]) == pytest.approx(truth, abs=0.35)
    assert np.median([each.high - each.low for each in found]) < 3


def test_the_logged_behaviour_counts_what_follows_a_cut_off():
    found = hs.evaluate(None, chain_log([4] * 1_000, 0), gamma=GAMMA)
    assert found.low < exact(np.tile([0.7, 0.3], (4, 1))) < found.high < found.low + 1.5


def test_a_certain_world_is_valued_exactly():
    state, action = np.repeat(range(4), 2), np.tile([0, 1], 4)
    after = np.where(action, state + 1, 0)
    rows = hs.Transitions(state, action, after == 4, after, after == 4, episode=np.zeros(8))
    found = hs.evaluate(lambda states: np.ones(len(states)), rows[np.arange(8)], gamma=GAMMA)
    assert found.value == pytest.approx(GAMMA**3)


def test_importance_sampling_is_the_literal_formula():
    rng = np.random.default_rng(0)
    state, action = rng.random((400, 2)), rng.integers(0, 2, (400, 2))
    reward, chance = rng.random((400, 2)), rng.uniform(0.3, 0.7, (400, 2))
    rows = hs.Transitions(
        state.ravel(), action.ravel(), reward.ravel(), state[:, ::-1].ravel(), [0, 1] * 400,
        episode=np.repeat(range(400), 2), probability=chance.ravel(),
    )  # fmt: skip
    ratio = np.cumprod((action == (state > 0.5)) / chance, axis=1)
    expected = ((ratio * reward).sum(axis=0) / ratio.sum(axis=0)) @ [1, GAMMA]
    found = hs.evaluate(lambda s: 1 * (s[:, 0] > 0.5), rows, method="importance", gamma=GAMMA)
    assert found.value == pytest.approx(expected)


def thermostat(states):
    return np.where(states[:, 0] < 19.5, 2, np.where(states[:, 0] < 20.5, 1, 0))


def test_replay_is_used_where_there_is_weather_and_threads_change_nothing():
    env = Building()
    rows = play(env, None, 150, seed=0)
    starts = rows.state[rows.time == 0]
    truth = roll_out(env, thermostat, 3_000, starts=starts, horizon=150, seed=0).mean()
    found = hs.evaluate(thermostat, rows, gamma=env.gamma, n_jobs=1)
    assert found.method == "replay"
    assert found.low < truth < found.high < found.low + 8
    assert found == hs.evaluate(thermostat, rows, gamma=env.gamma, n_jobs=2)


def test_the_interval_widens_where_the_log_lacks_the_policys_actions():
    rows = collect(Building(), 2_000, thermostat, seed=0)
    same = hs.evaluate(thermostat, rows, gamma=0.95)
    other = hs.evaluate(lambda states: 2 - thermostat(states), rows, gamma=0.95)
    assert same.unsupported < 0.05 < 0.3 < other.unsupported
    assert other.high - other.low > 5 * (same.high - same.low)


def test_a_policy_is_kept_to_the_allowed_actions():
    action = np.tile([0, 1], 100)
    state, only_first = np.zeros(200), np.tile([True, False], (200, 1))
    rows = hs.Transitions(state, action, action, state, np.ones(200))
    model = hs.FQI(GAMMA).fit(rows)
    assert hs.evaluate(model, rows).value == pytest.approx(1)
    assert hs.evaluate(model, rows.replace(allowed=only_first)).value == pytest.approx(0)


def test_episodes_survive_interleaving_holes_and_endings():
    rows = hs.Transitions(
        [0, 10, 1, 11, 5, 20], [0] * 6, [0] * 6, [1, 11, 2, 12, 6, 21], [0, 0, 0, 1, 0, 0],
        episode=list("ababab"),
    )  # fmt: skip
    episodes = Episodes.of(rows)
    assert episodes.first.tolist() == [0, 1, 5]
    assert episodes.successor.tolist() == [2, 3, -1, -1, -1, -1]
    assert episodes.returns(np.ones(6), np.full(6, 0.5)).tolist() == [1.5, 1.5, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("policy", "settings", "message"),
    [
        (rule, {"method": "fqi", "gamma": 0.9}, 'Did you mean "fqe"'),
        (rule, {}, "Give `gamma`"),
        (rule, {"gamma": 1}, "no terminal row"),
        ("policy.headstart", {"gamma": 0.9}, "not str"),
        (lambda states: [0], {"gamma": 0.9}, "an action for each"),
    ],
)
def test_bad_arguments_are_explained(policy, settings, message):
    with pytest.raises(hs.HeadstartError, match=message):
        hs.evaluate(policy, chain_log([20], 0), **settings)


@pytest.mark.parametrize("replacements", [0, 5])
def test_a_policy_that_outruns_the_logged_states_gets_no_confident_value(replacements):
    """Wear rises by 1 a step and costs as much. No logged machine got past 30."""
    rng = np.random.default_rng(0)
    wear = (np.arange(30) + rng.random((20, 1))).ravel()
    renews = np.isin(np.arange(600), 29 + 30 * np.arange(replacements))
    after = np.where(renews, 0, wear + 1)
    rows = hs.Transitions(wear, renews, -wear, after, 0 * renews, episode=np.arange(600) // 30)
    found = hs.evaluate(lambda states: np.zeros(len(states), bool), rows, gamma=0.98)
    assert found.unsupported > 0.3
    assert found.high - found.low > 300
