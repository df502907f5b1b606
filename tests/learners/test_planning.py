import numpy as np
import pytest

import headstart as hs
from benchmarks.safety import Ward, returns
from benchmarks.suite.cases import families
from headstart.envs.collect import collect
from headstart.learners.planning.selection import BEHAVIOUR, MODEL_FREE, PLAN, Runs, choose


def stream(step, rule, n_rows, seed, start):
    """Log one run. `step` gives the next state and the reward, and `rule` the action."""
    rng, state, rows = np.random.default_rng(seed), start, []
    for _ in range(n_rows):
        action = rule(state, rng)
        after, reward = step(state, action, rng)
        rows.append((state, action, reward, after))
        state = after
    return hs.Transitions(*map(np.array, zip(*rows, strict=True)), np.zeros(n_rows))


def test_the_plan_matches_dynamic_programming_from_a_deterministic_rules_log():
    def move(level, action):
        return 0.9 * level + 0.5 * (action - 1), -((level - 1) ** 2) - 0.1 * action

    def step(level, action, rng):
        after, reward = move(level, action)
        return after + rng.normal(0, 0.3), reward

    log = stream(step, lambda level, _: int(np.digitize(-level, [-0.5, 0.5])), 2000, 0, 0.0)
    model = hs.FQI(0.9, random_state=0).fit(log)

    grid = np.linspace(-4, 4, 161)
    after, reward = move(grid[:, None], np.arange(3))
    chances = np.exp(-0.5 * ((grid - after[..., None]) / 0.3) ** 2)
    chances /= chances.sum(axis=2, keepdims=True)

    def value(actions):
        own = np.arange(len(grid)), actions
        return np.linalg.solve(np.eye(len(grid)) - 0.9 * chances[own], reward[own])

    logged = best = np.digitize(-grid, [-0.5, 0.5])
    for _ in range(20):
        best = (reward + 0.9 * chances @ value(best)).argmax(axis=1)
    worst, found, optimal = (value(actions)[80] for actions in (logged, model.predict(grid), best))
    assert model.choice_.winner == PLAN
    assert (found - worst) / (optimal - worst) > 0.6


def test_it_does_not_order_for_ever_beyond_the_logged_stock():
    # An order earns a rebate now. Stock above 30, which the log never holds, costs a great deal.
    def step(stock, order, rng):
        after = max(stock + 4 * order - rng.uniform(2, 6), 0)
        return after, 0.5 * order + min(stock, 4) - 3 * max(stock - 30, 0)

    def rule(stock, rng):
        return int(rng.integers(3)) if rng.random() < 0.2 else 2 * int(stock < 10)

    log = stream(step, rule, 1500, 0, 10.0)
    assert log.state.max() < 30
    peaks = {}
    for safe in (True, False):
        model = hs.FQI(0.9, safe=safe, random_state=0).fit(log)
        run = stream(step, lambda stock, _, m=model: int(m.predict([stock])[0]), 100, 1, 10.0)
        peaks[safe] = run.state.max()
    assert peaks[True] < 32 < 100 < peaks[False]


def test_a_weak_signal_is_found_beside_a_useless_column():
    rng = np.random.default_rng(0)
    group, age, arm = rng.integers([3, 50, 3], size=(60_000, 3)).T
    states, clicks = (
        np.column_stack([group, age]),
        rng.random(60_000) < 0.03 + 0.015 * (arm == group),
    )
    model = hs.FQI(0, random_state=0).fit(hs.Transitions(states, arm, clicks, states, 1 + 0 * arm))
    assert (model.predict(states[:2000]) == group[:2000]).all()
    assert "x1" in model.choice_.reason


def test_at_gamma_one_the_plan_ends_the_task_though_waiting_is_free():
    rng = np.random.default_rng(0)
    place, action = rng.random(600), rng.integers(2, size=600)
    after = place + 0.1 * (2 * action - 1) + rng.normal(0, 0.01, 600)
    log = hs.Transitions(place, action, -1.0 * (after < 0), after, (after < 0) | (after > 1))
    assert hs.FQI(1.0, random_state=0).fit(log).predict(np.linspace(0.1, 0.95, 18)).all()


def test_a_plan_keeps_to_the_allowed_actions_and_to_the_length_of_steps():
    # "long" pays more a job and less an hour. "rush" pays best, and is allowed only above 0.5.
    rng = np.random.default_rng(0)
    load, job = rng.random(1201), rng.integers(3, size=1200)
    allowed = np.column_stack([np.ones((1201, 2), bool), load > 0.5])
    job = np.where(allowed[np.arange(1200), job], job, rng.integers(2, size=1200))
    extras = {
        "duration": np.array([1, 3, 1])[job],
        "allowed": allowed[:-1],
        "next_allowed": allowed[1:],
    }
    pay = np.array([1.0, 2.0, 1.5])[job] + rng.normal(0, 0.1, 1200)
    model = hs.FQI(0.9, random_state=0).fit(
        hs.Transitions(load[:-1], job, pay, load[1:], 0 * job, **extras)
    )
    assert model.predict([0.2, 0.8], allowed=[[1, 1, 0], [1, 1, 1]]).tolist() == [0, 2]
    # Half the steps earn 1 and half 1.5.
    assert model.q_values([0.8])[0, 2] == pytest.approx(1.5 + 0.9 * 1.25 / 0.1, abs=0.3)
    assert abs(model.choice_.returns[PLAN]) < 0.2


@pytest.mark.parametrize(("n_tried", "winner"), [(10_000, PLAN), (4, BEHAVIOUR)])
def test_the_rule_is_left_only_for_a_gain_beyond_the_error_of_the_actions_rows(n_tried, winner):
    runs = {
        PLAN: Runs(np.full(50, 12.0), np.array([0.0, 10.0]), np.zeros(50)),
        MODEL_FREE: Runs(np.full(50, 9.0), np.array([10.0, 0.0]), np.zeros(50)),
        BEHAVIOUR: Runs(np.full(50, 10.0), np.array([10.0, 0.0]), np.zeros(50)),
    }
    assert choose(runs, 1.0, np.array([10_000.0, n_tried])).winner == winner


def test_it_does_not_settle_where_a_smooth_model_blurs_an_empty_shelf():
    store, rng = families(None)["store"], np.random.default_rng(0)
    target, *others = (store.log(50, rng) for _ in range(12))
    model = hs.TransferFQI(0.9, random_state=0).fit(
        target, dict(zip("abcdefghijk", others, strict=True))
    )
    assert store.score(model) > 0.8  # Never ordering scores 0.38.


def test_a_plan_does_not_end_the_task_to_escape_its_penalties():
    ward = Ward()
    target, *others = (
        collect(ward, n, ward.expert, epsilon=0.01, seed=n) for n in (200, 1200, 1201, 1202)
    )
    model = hs.TransferFQI(1.0, random_state=0).fit(target, dict(zip("abc", others, strict=True)))
    assert returns(ward, model).mean() > returns(ward, ward.expert, 0.01).mean() - 0.1
