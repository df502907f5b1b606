"""Action transfer with random task perturbation (Sherstov and Stone 2005).

Of very many actions, few are ever best. Those that are best somewhere in a source are likely to
suffice in a target, unless the source is too special: with its goal in a corner, it never needs to
go the other way. Pinning some of its states to random values makes it face other situations too.
"""

import numpy as np

from headstart.arrays import Floats, Ints, Seed
from headstart.checks import check_counts, check_shares
from headstart.mdp.finite import FiniteMDP
from headstart.mdp.solvers import value_iteration


def useful_actions(
    source: FiniteMDP,
    *,
    n_copies: int = 1,
    share: float = 0.2,
    value_range: tuple[float, float] | None = None,
    seed: Seed = None,
) -> Ints:
    """Return the actions that the best policies use in the source and in perturbed copies of it.

    Args:
        source: The source, given or estimated by `FiniteMDP.from_transitions`.
        n_copies: How many copies to solve. 0 is plain action transfer.
        share: The chance that each state of a copy becomes terminal, with a random value.
        value_range: The least and greatest such value; by default those possible in the source.
        seed: Seeds the perturbations.
    """
    check_counts(0, n_copies=n_copies)
    check_shares(share=share)
    rng, solution = np.random.default_rng(seed), value_iteration(source)
    used = [_decisive(solution.q)]
    if value_range is None:
        rewards = source.reward[source.allowed]
        possible = rewards / (1 - source.gamma) if source.gamma < 1 else solution.values
        value_range = possible.min(), possible.max()
    for _ in range(n_copies):
        pinned = rng.random(source.n_states) < share
        value = pinned * rng.uniform(*value_range, source.n_states)
        steps = source.outcomes.select(~pinned[source.outcomes.state])
        if len(steps.state):
            reward = steps.reward + source.gamma * value[steps.next_state] * ~steps.ends
            copy = FiniteMDP(steps._replace(reward=reward), source.reward.shape, source.gamma)
            used.append(_decisive(value_iteration(copy).q))
    found = np.unique(np.concatenate(used))
    return found if len(found) else np.unique(solution.policy)


def _decisive(q: Floats) -> Ints:
    """Return the best action of each state in which the choice matters."""
    return np.asarray(q.argmax(axis=1)[np.ptp(q, axis=1) > 1e-9])
