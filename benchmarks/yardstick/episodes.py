"""Running episodes in lockstep."""

import numpy as np


def run(family, unit, states, act, rng, sees_state=False):
    """Yield each step as (episodes, observations, actions, rewards, next observations, ended).

    `act(observations, episodes)` is asked only about the episodes that are still running.
    """
    n = len(states)
    episodes, seen = np.arange(n), family.observe(states)
    for _ in range(family.horizon):
        actions = np.asarray(act(states if sees_state else seen, episodes), int)
        noise = rng.standard_normal((n, family.n_noises))[episodes]
        states, rewards, ended = family.step(unit, states, actions, noise)
        reached = family.observe(states)
        yield episodes, seen, actions, rewards, reached, ended
        episodes, states, seen = episodes[~ended], states[~ended], reached[~ended]
        if not len(episodes):
            return


def returns(family, unit, states, act, rng, sees_state=False):
    """Return the discounted return from each state."""
    total = np.zeros(len(states))
    for t, (episodes, _, _, rewards, _, _) in enumerate(
        run(family, unit, states, act, rng, sees_state)
    ):
        total[episodes] += family.gamma**t * rewards
    return total


def evaluate(family, seed, predict):
    """Return a policy's mean discounted return on the target, from the same starts and noise."""
    unit, rng = family.unit(seed), family.rng(seed, "evaluation")
    states = family.start(unit, family.n_episodes, rng)
    return float(returns(family, unit, states, lambda seen, _: predict(seen), rng).mean())
