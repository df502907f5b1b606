"""The loop of collecting, transferring, learning and evaluating, for a target that can be run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from sklearn.base import clone

from headstart.arrays import Floats, Seed
from headstart.data.screening import screen_fleet
from headstart.data.transitions import Transitions, concatenate
from headstart.envs.collect import Env, collect
from headstart.evaluation.rollouts import roll_out
from headstart.progress import track
from headstart.transfer.transfer_fqi import TransferFQI


@dataclass(frozen=True)
class Round:
    """Where the loop stands after one round.

    Attributes:
        target: Every row collected in the target so far.
        model: The learner, fitted on them and on what it borrowed.
        returns: The returns of its policy's roll-outs, which are not learned from.
    """

    target: Transitions
    model: TransferFQI
    returns: Floats


def collect_and_transfer(
    env: Env,
    sources: Mapping[str, Transitions],
    learner: TransferFQI,
    *,
    rounds: int = 10,
    rows_per_round: int = 100,
    epsilon: float = 0.2,
    horizon: int | None = None,
    n_episodes: int | None = None,
    seed: Seed = None,
) -> Iterator[Round]:
    """Collect target rows, transfer, learn and evaluate, again and again. Stop at any round.

    The first round acts at random, since nothing yet shows which source to trust. Each later one
    follows the latest policy, and judges the sources afresh.

    Args:
        env: The target.
        sources: The sources' rows, by name.
        learner: The settings to learn with. It is copied, not fitted.
        rounds: How many rounds to run.
        rows_per_round: The target rows that each adds.
        epsilon: The chance of a random action in the later rounds.
        horizon: Where episodes are cut off while collecting.
        n_episodes: The roll-outs that judge each policy, as for `roll_out`.
        seed: Seeds the environment and the learner.
    """
    rng = np.random.default_rng(seed)
    test_seed = int(rng.integers(2**31))
    logs: list[Transitions] = []
    model, sources = None, screen_fleet(sources, learner.gamma)
    for _ in track(range(rounds), "Rounds", rounds):
        logs.append(collect(env, rows_per_round, model, epsilon=epsilon, horizon=horizon, seed=rng))
        target = concatenate(logs).trusting()
        model = clone(learner).set_params(random_state=int(rng.integers(2**31)))
        model.fit(target, sources)
        returns = roll_out(env, model, n_episodes, gamma=learner.gamma, seed=test_seed)
        yield Round(target, model, returns)
