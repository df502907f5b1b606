"""Running episodes in lockstep."""

import numpy as np


def run(family, unit, states, act, rng, n_steps=None):
    """Yield each step as (episodes, observations, actions, rewards, next observations, ended).

    `act(observations, episodes)` is asked only about the episodes that are still running.
    """
    episodes, seen = np.arange(len(states)), family.observe(states)
    for _ in range(n_steps or family.horizon):
        actions = np.asarray(act(seen, episodes), int)
        states, rewards, ended = family.step(unit, states, actions, rng)
        reached = family.observe(states)
        yield episodes, seen, actions, rewards, reached, ended
        episodes, states, seen = episodes[~ended], states[~ended], reached[~ended]
        if not len(episodes):
            return


def returns(family, unit, states, act, rng, n_steps=None):
    """Return the discounted return from each state."""
    total = np.zeros(len(states))
    for t, (episodes, _, _, rewards, _, _) in enumerate(
        run(family, unit, states, act, rng, n_steps)
    ):
        total[episodes] += family.gamma**t * rewards
    return total


def evaluate(family, seed, predict):
    """Return a policy's mean discounted return on the target, from the same starts and noise."""
    unit, rng = family.unit(seed), family.rng(seed, "evaluation")
    states = family.start(unit, family.n_episodes, rng)
    return float(returns(family, unit, states, lambda seen, _: predict(seen), rng).mean())
