"""The returns that set the scale. None of them reads a log."""

from functools import cache

import numpy as np

from benchmarks.yardstick.episodes import evaluate, returns

GENERATIONS, POPULATION, ELITE = 6, 24, 5


def random(family, seed):
    rng = family.rng(seed, "random policy")
    return evaluate(family, seed, lambda seen: rng.integers(family.n_actions, size=len(seen)))


def controller(family, seed):
    """Return what the target's own rule earns, without the random actions of a noisy log."""
    settings = family.site_settings(seed, "settings")
    return evaluate(family, seed, lambda seen: family.control(seen, **settings))


def tuned(family, seed):
    settings = tune(family, seed)
    return evaluate(family, seed, lambda seen: family.control(seen, **settings))


def planner(family, seed):
    """Return what the rollout algorithm earns. It sees the true state, but not the noise to come.

    At each step it tries every action on the true simulator, with the tuned controller taking over
    afterwards. A family without a lookahead has only that controller.
    """
    if family.lookahead is None:
        return tuned(family, seed)
    unit, settings = family.unit(seed), tune(family, seed)
    rng, imagination = family.rng(seed, "evaluation"), family.rng(seed, "planning")
    states = family.start(unit, family.n_episodes, rng)

    def act(states, _):
        return _plan(family, unit, states, settings, imagination)

    return float(returns(family, unit, states, act, rng, sees_state=True).mean())


def _plan(family, unit, states, settings, rng):
    """Return the first action of each state's best plan. All plans meet the same futures."""
    ahead = family.lookahead
    shape = len(states), family.n_actions, len(ahead.holds), ahead.draws
    origin, first, hold, draw = np.indices(shape).reshape(4, -1)
    hold, states = np.take(ahead.holds, hold), states[origin]
    total, live = np.zeros(len(states)), np.arange(len(states))
    for t in range(ahead.steps):
        noise = rng.standard_normal((shape[0], ahead.draws, family.n_noises)) * (ahead.draws > 1)
        ruled = family.control(family.observe(states), **settings)
        actions = np.where(t < hold[live], first[live], ruled)
        states, rewards, ended = family.step(unit, states, actions, noise[origin[live], draw[live]])
        total[live] += family.gamma**t * rewards
        states, live = states[~ended], live[~ended]
        if not len(live):
            break
    return total.reshape(shape).mean(axis=3).max(axis=2).argmax(axis=1)


@cache
def tune(family, seed):
    """Return the settings that the cross-entropy method finds on the target's true simulator."""
    unit, rng = family.unit(seed), family.rng(seed, "tuning")
    low, high = np.transpose([setting.tuning for setting in family.settings.values()])
    mean, spread = (low + high) / 2, (high - low) / 3
    for _ in range(GENERATIONS):
        tried = np.clip(rng.normal(mean, spread, (POPULATION, len(mean))), low, high)
        elite = tried[np.argsort(-_try_settings(family, unit, tried, rng))[:ELITE]]
        mean, spread = elite.mean(axis=0), (spread + 2 * elite.std(axis=0)) / 3
    return dict(zip(family.settings, mean, strict=True))


def _try_settings(family, unit, tried, rng):
    """Return the mean return of each row of settings, all from the same first states."""
    n, starts = family.n_episodes // 8, rng.integers(2**31)
    states = np.concatenate([family.start(unit, n, np.random.default_rng(starts)) for _ in tried])

    def act(seen, episodes):
        settings = dict(zip(family.settings, tried[episodes // n].T, strict=True))
        return family.control(seen, **settings)

    return returns(family, unit, states, act, rng).reshape(-1, n).mean(axis=1)
