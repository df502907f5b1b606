import numpy as np
import pytest

import headstart as hs

planning_or_not = pytest.mark.parametrize("replay", [True, False])


def one_step(states, action, reward):
    return hs.Transitions(states, action, reward, states, np.ones(len(states)))


def test_without_a_model_an_action_is_not_chosen_where_it_was_never_tried():
    # "fast" pays well, but was only ever used on the left.
    rng = np.random.default_rng(0)
    x = rng.random(2000)
    action = np.where((x < 0.5) & (rng.random(2000) < 0.5), "fast", "slow")
    log = one_step(x, action, (action == "fast") + rng.normal(0, 0.2, 2000))
    model = hs.FQI(0.9, replay=False, random_state=0)
    assert model.fit(log).predict([0.2, 0.8]).tolist() == ["fast", "slow"]
    assert model.set_params(safe=False).fit(log).predict([0.8]) == "fast"


def test_the_backup_does_not_count_on_untried_actions():
    # From 0, "b" pays 1 and ends. "a" leads to 1, where only "a" was tried, and pays nothing.
    rows = [(0, "a", 0, 1, False), (0, "b", 1, 0, True), (1, "a", 0, 1, True)] * 40
    log = hs.Transitions(*zip(*rows, strict=True))
    np.testing.assert_allclose(hs.FQI(1).fit(log).q_values([0]), [[0, 1]], atol=1e-9)
    np.testing.assert_allclose(hs.FQI(1, safe=False).fit(log).q_values([0]), [[1, 1]])


@planning_or_not
def test_without_signal_the_policy_does_what_was_logged(replay):
    rng = np.random.default_rng(0)
    states = rng.random((1500, 3))
    usual = (states[:, 0] * 3).astype(int)
    log = one_step(
        states,
        np.where(rng.random(1500) < 0.2, rng.integers(3, size=1500), usual),
        rng.normal(size=1500),
    )
    model = hs.FQI(0.9, replay=replay, random_state=0).fit(log)
    assert np.mean(model.predict(states) == usual) > 0.85


def test_broad_logs_call_for_no_caution():
    rng = np.random.default_rng(0)
    log = one_step(rng.random((1000, 3)), rng.integers(4, size=1000), rng.normal(size=1000))
    assert hs.FQI(0.9, replay=False, random_state=0).fit(log).policy_.caution is None


def test_a_narrow_log_keeps_leaves_as_fine_as_its_behaviour_however_long_the_run():
    # The rewards are noise, which alone would call for a single leaf.
    rng = np.random.default_rng(0)
    states = rng.random((2000, 2))
    log = one_step(states, (states[:, 0] * 8).astype(int) % 2, rng.normal(size=2000))
    for n_iterations in (None, 8):
        model = hs.FQI(0.9, n_iterations=n_iterations, replay=False, random_state=0).fit(log)
        trees = model.policy_.q_function.trees
        assert trees.is_leaf.sum() / len(trees) > 30
