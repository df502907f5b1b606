import gymnasium
import numpy as np
import pandas as pd
import pytest

import headstart as hs
from headstart.data.transitions import concatenate
from headstart.envs.collect import collect
from headstart.transfer.samples.auto import Auto


def tank(n_rows, seed, *, inflow=1.0, price=1.0, reverse_above=np.inf):
    """A level that three valve settings move, and a reward that peaks at level 0."""
    rng = np.random.default_rng(seed)
    states, action = rng.uniform(-2, 2, (n_rows, 2)), rng.integers(3, size=n_rows)
    push = (action - 1) * np.where(states[:, 1] > reverse_above, -1, 1)
    level = 0.8 * states[:, 0] + inflow * push + 0.3 * np.sin(3 * states[:, 0])
    after = np.column_stack([level + rng.normal(0, 0.05, n_rows), rng.uniform(-2, 2, n_rows)])
    reward = price * np.cos(2 * states[:, 0]) + rng.normal(0, 0.05, n_rows)
    return hs.Transitions(states, action, reward, after, np.zeros(n_rows))


def borrow(target, **sources):
    return Auto().transfer(target, sources, np.random.default_rng(0), 1)


def faults(borrowed):
    """The borrowed rows' weighted errors against the target's true level and reward."""
    rows = borrowed.transitions[borrowed.transitions.task != ""]
    x = rows.state[:, 0]
    level = 0.8 * x + rows.action - 1 + 0.3 * np.sin(3 * x)
    errors = np.abs([rows.next_state[:, 0] - level, rows.reward - np.cos(2 * x)])
    return np.average(errors, axis=1, weights=rows.weight)


TARGET = tank(90, 0)


def test_a_twin_is_used_untouched():
    borrowed = borrow(TARGET, twin=tank(800, 1))
    assert borrowed.sources["twin"].verdict == "used as is"
    assert borrowed.sources["twin"].effective_rows == 800
    np.testing.assert_array_equal(borrowed.transitions.reward[90:], tank(800, 1).reward)


def test_mislabelled_actions_are_renamed():
    source = tank(800, 1)
    borrowed = borrow(TARGET, odd=source.replace(action_index=(source.action_index + 1) % 3))
    assert borrowed.sources["odd"].relabelled == {"1": "0", "2": "1", "0": "2"}
    np.testing.assert_array_equal(borrowed.transitions.action[90:], source.action)


@pytest.mark.parametrize(("change", "outcome"), [({"inflow": 1.6}, "x0"), ({"price": 3}, "reward")])
def test_a_source_that_is_off_is_corrected(change, outcome):
    borrowed = borrow(TARGET, off=tank(800, 1, **change))
    assert list(borrowed.sources["off"].corrections) == [outcome]
    assert faults(borrowed).max() < 0.08


def test_a_source_is_used_only_where_it_is_right():
    source = tank(3000, 1, reverse_above=0.5)
    use = borrow(tank(120, 0), half=source).sources["half"]
    reversed_rows = (source.state[:, 1] > 0.5) & (source.action != 1)
    assert "regions" in use.verdict
    assert use.weight[reversed_rows].mean() < 0.1
    assert use.weight[~reversed_rows].mean() > 0.7


def test_one_source_can_give_dynamics_and_another_rewards():
    rng, moves, pays = np.random.default_rng(0), tank(800, 1), tank(800, 2)
    moves = moves.replace(reward=np.sin(5 * moves.state[:, 1]))
    pays = pays.replace(next_state=np.column_stack([rng.normal(size=800), pays.next_state[:, 1]]))
    borrowed = borrow(TARGET, moves=moves, pays=pays)
    verdicts = [use.verdict for use in borrowed.sources.values()]
    assert verdicts == ["used for dynamics only", "used for reward only"]
    assert faults(borrowed).max() < 0.08


def junk(seed):
    rng, source = np.random.default_rng(seed), tank(800, seed)
    return source.replace(reward=rng.normal(size=800), next_state=rng.normal(size=(800, 2)))


def test_junk_is_dropped_and_leaves_exactly_learning_alone():
    model = hs.TransferFQI(0.9, random_state=3).fit(TARGET, {"a": junk(1), "b": junk(2)})
    assert model.shares_ == {"a": 0, "b": 0}
    alone = hs.FQI(0.9, random_state=3).fit(TARGET)
    np.testing.assert_array_equal(model.q_values(TARGET.state), alone.q_values(TARGET.state))


def test_the_targets_rows_take_over_from_a_flawed_source():
    source = tank(1500, 1)
    source = source.replace(reward=source.reward + 0.25 * np.sin(2 * source.state[:, 1]))
    assert borrow(tank(30, 0), flawed=source).sources["flawed"].effective_rows == 1500
    late = borrow(tank(1500, 0), flawed=source)
    assert "reward" in late.sources["flawed"].corrections
    expected = late.unit.model.mean(source.state, source.action_index)[:, -1]
    assert np.abs(expected - np.cos(2 * source.state[:, 0])).mean() < 0.03
    assert faults(late)[1] < 0.08  # The flaw alone would make it 0.16.


def test_without_target_rows_the_sources_consensus_is_used():
    sources = {"a": tank(400, 1), "b": tank(400, 2), "c": tank(400, 3), "junk": junk(4)}
    model = hs.TransferFQI(0.9, random_state=0).fit(None, sources)
    assert [use.verdict for use in model.sources_.values()] == ["consensus"] * 3 + ["dropped"]
    assert model.predict([[-1, 0], [1, 0]]).tolist() == [2, 0]


def test_the_result_does_not_depend_on_threads():
    sources = {"a": tank(400, 1), "b": tank(400, 2, inflow=1.6)}
    one, two = (
        hs.TransferFQI(0.9, n_jobs=n, random_state=0).fit(TARGET, sources).q_values(TARGET.state)
        for n in (1, 2)
    )
    np.testing.assert_array_equal(one, two)


def messy(n_rows, seed, actions):
    rng = np.random.default_rng(seed)
    size = np.where(rng.random(n_rows + 1) < 0.2, np.nan, rng.normal(seed, 1, n_rows + 1))
    states = pd.DataFrame({"size": size, "kind": rng.choice(["p", "q", f"r{seed}"], n_rows + 1)})
    action, reward = rng.choice(actions, n_rows), rng.normal(3 * seed, 1, n_rows)
    weight = rng.integers(3, size=n_rows) + (np.arange(n_rows) == 0)
    ends = rng.random(n_rows) < 0.3 * seed
    return hs.Transitions(states[:-1], action, reward, states[1:], ends, weight=weight)


@pytest.mark.parametrize("n_rows", [1, 4, 9, 60])
def test_gaps_categories_weights_and_other_actions(n_rows):
    target = messy(n_rows, 0, ["a", "b"])
    sources = {
        "twin": concatenate([messy(150, 0, ["a", "b"]), messy(50, 0, ["c"])]),
        "other": messy(100, 1, ["b", "d"]),
        "tiny": messy(2, 2, ["a"]),
        "ended": messy(30, 4, ["a"]),
    }
    model = hs.TransferFQI(0.9, random_state=0).fit(target, sources)
    assert np.isfinite(model.q_values({"size": [0.0, np.nan], "kind": ["p", "new"]})).all()
    assert {name: use.rows for name, use in model.sources_.items()} == {
        name: len(rows) for name, rows in sources.items()
    }


def test_a_mapped_source_reaches_the_main_job():
    source = tank(400, 1)
    renamed = [
        pd.DataFrame(s, columns=["level", "wind"]) for s in (source.state, source.next_state)
    ]
    source = hs.Transitions(renamed[0], source.action, source.reward, renamed[1], source.terminal)
    model = hs.TransferFQI(0.9, mappings="learn", random_state=0).fit(TARGET, {"other": source})
    assert list(model.mappings_) == ["other"]
    assert model.sources_["other"].verdict == "used as is"


def test_small_twins_are_kept_and_small_junk_is_dropped():
    twins = {f"twin {i}": tank(50 + i, i + 1) for i in range(5)}
    borrowed = borrow(TARGET, **{f"junk {i}": junk(i)[:52] for i in range(5)}, **twins)
    kept = {name: use.effective_rows for name, use in borrowed.sources.items() if use.weight.any()}
    assert kept == pytest.approx({name: len(rows) for name, rows in twins.items()}, rel=0.15)
    for name, rows in twins.items():
        np.testing.assert_array_equal(borrowed.transitions.by_task()[name].state, rows.state)


def test_a_constant_reward_drops_no_source():
    def pole(length, n_rows):
        env = gymnasium.make("CartPole-v1")
        env.unwrapped.length, env.unwrapped.polemass_length = length, 0.1 * length
        return collect(env, n_rows, seed=n_rows)

    borrowed = borrow(pole(0.5, 100), short=pole(0.4, 700), long=pole(0.7, 701))
    assert min(use.effective_rows for use in borrowed.sources.values()) > 200


def test_a_stronger_engine_keeps_the_rows_of_every_action():
    def car(force, n_rows):
        env = gymnasium.make("MountainCar-v0")
        env.unwrapped.force = force
        return collect(env, n_rows, seed=n_rows)

    source = car(0.0015, 1000)
    borrowed = borrow(car(0.001, 150), strong=source)
    use, rows = borrowed.sources["strong"], borrowed.transitions.by_task()["strong"]
    assert (use.weight == 1).all()
    assert "x1" in use.corrections
    # Gymnasium's own formula, with the target's force.
    pushed = rows.state[:, 1] + 0.001 * (rows.action - 1) - 0.0025 * np.cos(3 * rows.state[:, 0])
    assert np.abs(rows.next_state[:, 1] - pushed).mean() < 5e-5


def test_rules_with_other_settings_are_not_taken_for_other_labels():
    def ruled(n_rows, seed, threshold, inflow):
        rows = tank(3 * n_rows, seed, inflow=inflow)
        return rows[
            rows.action == np.digitize(-rows.state[:, 0], [threshold - 0.5, threshold + 0.5])
        ]

    sources = {f"s{i}": ruled(600, i + 1, t, 1 - t / 2) for i, t in enumerate((-0.8, 0.1, 0.9))}
    borrowed = borrow(ruled(120, 0, 0.4, 1.2), **sources)
    assert not any(use.relabelled for use in borrowed.sources.values())


def test_a_loss_that_only_the_sources_met_is_not_corrected_away():
    def machine(n_rows, seed, risk):
        rng = np.random.default_rng(seed)
        states, pushes = rng.random(n_rows + 1), rng.integers(2, size=n_rows)
        reward = 1 + pushes * (1 - 200 * (rng.random(n_rows) < risk)) + rng.normal(0, 0.2, n_rows)
        return hs.Transitions(states[:-1], pushes, reward, states[1:], np.zeros(n_rows))

    sources = {f"s{i}": machine(1200, i + 1, 0.02) for i in range(2)}
    model = hs.TransferFQI(0.9, random_state=0).fit(machine(60, 0, 0), sources)
    assert not model.predict(np.linspace(0, 1, 20)).any()


def test_a_constant_added_to_every_reward_changes_no_decision():
    source, states = tank(400, 1, inflow=1.3), tank(300, 2).state
    low, high = (
        hs.TransferFQI(0.9, random_state=0).fit(
            TARGET.replace(reward=TARGET.reward + more),
            {"s": source.replace(reward=source.reward + more)},
        )
        for more in (0, 1e9)
    )
    assert np.mean(low.predict(states) == high.predict(states)) > 0.98
    assert high.q_values(states) - 1e10 == pytest.approx(low.q_values(states), abs=0.1)
    assert high.transitions_.reward - 1e9 == pytest.approx(low.transitions_.reward, abs=1e-3)
