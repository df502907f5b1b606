import gymnasium as gym
import numpy as np
import pytest

from benchmarks.yardstick import logs, references, results, summary
from benchmarks.yardstick.__main__ import main
from benchmarks.yardstick.episodes import evaluate
from benchmarks.yardstick.families import load

CLASSIC, SEED = ["cartpole", "pendulum", "mountain-car"], 100


@pytest.fixture(autouse=True)
def _cache(tmp_path, monkeypatch):
    for module in logs, results:
        monkeypatch.setattr(module, "CACHE", tmp_path)


def gymnasium_return(family, identifier, start, settings):
    """Run one episode in Gymnasium's own environment, with the target's parameters."""
    env, total = gym.make(identifier).unwrapped, 0
    env.reset()
    vars(env).update(family.unit(SEED), state=start)
    if family.name == "cartpole":
        env.total_mass, env.polemass_length = env.masscart + env.masspole, env.masspole * env.length
    for t in range(family.horizon):
        action = int(family.control(family.observe(np.array([env.state])), **settings)[0])
        for _ in range(getattr(family, "frames", 1)):
            given = family.torques[[action]] if family.name == "pendulum" else action
            _, reward, ended, *_ = env.step(given)
            if ended:
                return total + family.gamma**t * reward
        total += family.gamma**t * reward
    return total


@pytest.mark.parametrize(
    ("name", "identifier"),
    list(zip(CLASSIC, ["CartPole-v1", "Pendulum-v1", "MountainCar-v0"], strict=True)),
)
def test_lockstep_returns_are_those_of_gymnasiums_own_episodes(name, identifier, monkeypatch):
    family = load(name)
    monkeypatch.setattr(family, "n_episodes", 4)
    settings = family.site_settings(SEED, "settings")
    starts = family.start(family.unit(SEED), 4, family.rng(SEED, "evaluation"))
    expected = np.mean([gymnasium_return(family, identifier, s, settings) for s in starts])
    found = evaluate(family, SEED, lambda seen: family.control(seen, **settings))
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("kind", "share"), [("same", 0), ("settings", 0), ("noisy", 0.05), ("random", 0.5)]
)
def test_each_kind_of_log_departs_from_its_rule_as_often_as_it_says(kind, share):
    family = load("cartpole")
    _, sources = logs.case(family, kind, SEED)
    departures = [
        log.action != family.control(log.state, **family.site_settings(SEED, kind, number))
        for number, log in enumerate(sources.values(), 1)
    ]
    assert np.mean(departures) == pytest.approx(share, rel=0.15)


def test_a_smaller_log_is_the_start_of_a_larger_one_and_episodes_are_in_order():
    (none, _), (few, _), (many, _) = (
        logs.case(load("cartpole"), "noisy", SEED, rows) for rows in (0, 200, 3_000)
    )
    assert (none, len(few), len(many)) == (None, 200, 3_000)
    np.testing.assert_array_equal(few.state, many.state[:200])
    continues = np.diff(many.episode) == 0
    np.testing.assert_array_equal(many.next_state[:-1][continues], many.state[1:][continues])
    assert not many.terminal[:-1][continues].any()


@pytest.mark.parametrize("name", CLASSIC)
def test_the_stored_returns_belong_to_todays_families(name):
    for label in "random", "controller":
        stored, _ = results.kept()[label][results.anchor_key(name, SEED)]
        assert getattr(references, label)(load(name), SEED) == pytest.approx(stored, rel=0.01)


def test_the_figures_match_a_case_worked_by_hand(monkeypatch, capsys):
    monkeypatch.setattr(results, "kept", dict)
    for label, value in {"random": 10, "controller": 60, "planner": 90}.items():
        for seed in 0, 1:
            results.add(label, results.anchor_key("cartpole", seed), value, 0)
    # The reference is 110 for seed 0, where `mine` sets it, and 90 for seed 1.
    cells = [("cartpole", "noisy", 200, seed) for seed in (0, 1)]
    for label, values in {"mine": (110, 50), "release-pool": (60, 70)}.items():
        for cell, value in zip(cells, values, strict=True):
            results.add(label, results.key(*cell), value, 0)
    summary.show(["mine"], cells)
    lines = [line.split("|") for line in capsys.readouterr().out.splitlines() if "|" in line]
    mine = {line[1].strip(): line[-2].strip() for line in lines}
    assert mine["mean score"] == "0.75"
    assert mine["share of the gap closed, noisy"] == "43%"  # (0.75 - 0.5625) / (1 - 0.5625)
    assert mine["fits over 0.1 below their controller"] == "50.0%"
    assert mine["shortfall over release-pool's"] == "0.67"


def test_set_aside_families_run_only_when_asked_for(capsys):
    with pytest.raises(SystemExit):
        main(["--families", "acrobot"])
    assert "only with --set-aside" in capsys.readouterr().err


def test_the_default_beats_the_controllers_on_a_slice():
    main(["--families", *CLASSIC, "--kinds", "noisy", "--seeds", str(SEED)])
    leads = []
    for family in map(load, CLASSIC):
        value, _ = results.read("default")[results.key(family.name, "noisy", 200, SEED)]
        rule = results.anchor("controller", family, SEED)
        leads.append(results.score(family, SEED, value) - results.score(family, SEED, rule))
    assert min(leads) > 0.1
