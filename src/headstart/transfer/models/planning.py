"""Acting on a belief about the rewards: plan in a likely task, act a little, and look again."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from headstart.arrays import Floats, Seed
from headstart.checks import check_counts
from headstart.envs.collect import Env
from headstart.errors import HeadstartError
from headstart.mdp.finite import FiniteMDP, find_states
from headstart.mdp.solvers import value_iteration
from headstart.transfer.models.belief import Belief, Evidence


@dataclass(frozen=True, eq=False)
class Episode:
    """The `rewards` of one episode, the `evidence` that they are, and the `belief` afterwards."""

    rewards: Floats
    evidence: Evidence
    belief: Belief


def play_on_belief(
    env: Env,
    model: FiniteMDP,
    features: ArrayLike,
    belief: Belief,
    *,
    n_samples: int = 10,
    replan_every: int = 10,
    most_reward: float = np.inf,
    horizon: int = 1000,
    seed: Seed = None,
) -> Episode:
    """Play one episode of a task whose moves are known, and whose rewards are linear in features.

    Args:
        env: The task. Its observations are the model's `states`.
        model: Its moves and discount. The model's own rewards are ignored.
        features: Indexed by state and feature, or by state, action and feature.
        belief: About the features' weights, such as `TaskClasses.prior_`.
        n_samples: Plan on the likeliest of so many samples (SampleMAP). 1 is Thompson sampling,
            and 0 plans on the mean.
        replan_every: The steps between plans.
        most_reward: A known ceiling on rewards. With γ = 1 it must be below 0.
        horizon: The steps after which the episode is cut off, at the latest.
        seed: Seeds the environment and the samples.
    """
    check_counts(1, replan_every=replan_every, horizon=horizon)
    check_counts(0, n_samples=n_samples)
    x = np.asarray(features, dtype=np.float64)
    if x.shape[:-1] not in ((model.n_states,), model.reward.shape):
        raise HeadstartError(f"`features` has shape {x.shape}, which does not suit {model}.")
    if model.gamma == 1 and not most_reward < 0:
        raise HeadstartError("With gamma = 1, set `most_reward` below 0, or plans may never end.")
    x = x.reshape(model.n_states, -1, x.shape[-1])
    x = np.broadcast_to(x, (*model.reward.shape, x.shape[-1]))
    rng = np.random.default_rng(seed)
    observation, _ = env.reset(seed=int(rng.integers(2**31)))
    seen, rewards, posterior, over = [], [], belief, False
    while not over:
        weights = posterior.draw(rng, n_samples) if n_samples else posterior.mean
        guess = np.minimum(x @ weights[0], most_reward)
        # From below, values settle in a few sweeps even where a loop costs next to nothing.
        floor = np.full(model.n_states, min(guess.min(), 0) * horizon)
        policy = value_iteration(model.with_reward(guess), tolerance=1e-6, initial=floor).policy
        for _ in range(replan_every):
            state = find_states(observation, model.states)[0]
            observation, reward, ended, cut_off, _ = env.step(int(policy[state]))
            seen.append(x[state, policy[state]])
            rewards.append(float(reward))
            if over := ended or cut_off or len(rewards) == horizon:
                break
        evidence = Evidence.of(seen, rewards)
        posterior = belief.given(evidence)
    return Episode(np.array(rewards), evidence, posterior)
