"""Least-squares policy iteration (Lagoudakis and Parr 2003; Lazaric 2008, Algorithms 5 and 6).

With Q(s, a) = φ(s, a)·w, LSTDQ finds a policy π's values by solving Aw = b, where

    A = Σ φ(s, a) (φ(s, a) − γ φ(s′, π(s′)))ᵀ        b = Σ φ(s, a) r

and φ(s′, ·) is 0 on terminal rows. LSPI alternates this with making π greedy. Here φ(s, a) is
the state's features in the block of action a, and zero elsewhere.
"""

import warnings
from hashlib import blake2b
from typing import Self

import numpy as np

from headstart.approximators.base import Inputs
from headstart.approximators.features import FeatureMap, RadialBasis, dense, expand, place
from headstart.approximators.linear import add_ridge, check_penalty, count_features, linear_q
from headstart.arrays import Bools, Floats
from headstart.checks import check_counts
from headstart.data.encoder import Encoder
from headstart.data.screening import screen_log
from headstart.data.transitions import Transitions
from headstart.errors import ConvergenceWarning
from headstart.learners.base import Learner, as_inputs, check_gamma, usable_rows
from headstart.learners.level import Level
from headstart.policy.policy import Policy, best_actions


class LSTDQ:
    """Evaluates one policy after another on the same rows.

    Only the rows whose next action has changed since the last policy are added up again.

    Args:
        features: The features of a state.
        inputs: The encoded rows.
        reward: Each row's reward.
        discount: Each row's γ to the power of its duration, or 0 where it is terminal.
        penalty: Added to the diagonal of A.
    """

    def __init__(
        self, features: FeatureMap, inputs: Inputs, reward: Floats, discount: Floats, penalty: float
    ) -> None:
        n_actions = inputs.n_actions
        size = count_features(features, inputs.features, copies=n_actions)
        self.phi = expand(features, inputs.features)
        self.next_phi = expand(features, inputs.next_features)
        self._ahead, self._penalty = inputs.weight * discount, penalty
        self._taken = [inputs.action == action for action in range(n_actions)]
        self._policy = np.zeros((len(reward), n_actions))
        self._a, self._b = np.zeros((n_actions, size, n_actions, size)), np.zeros((n_actions, size))
        for action, rows in enumerate(map(np.flatnonzero, self._taken)):
            weighted = (self.phi[rows] * inputs.weight[rows, None]).T
            self._a[action, :, action] = dense(weighted @ self.phi[rows])
            self._b[action] = weighted @ reward[rows]

    def __call__(self, policy: Floats) -> Floats:
        """Return w, a column per action, given the chance of each action in each next state."""
        for next_action, change in enumerate((policy - self._policy).T * self._ahead):
            for action, taken in enumerate(self._taken):
                if len(rows := np.flatnonzero(taken & (change != 0))):
                    weighted = (self.phi[rows] * change[rows, None]).T
                    self._a[action, :, next_action] -= dense(weighted @ self.next_phi[rows])
        self._policy = policy.copy()
        system = add_ridge(self._a.reshape(self._b.size, -1), self._penalty)
        return np.asarray(np.linalg.solve(system, self._b.ravel()).reshape(self._b.shape).T)


class LSPI(Learner):
    """Least-squares policy iteration, starting from the uniformly random policy.

    It stops when a policy comes up again. If that closes a cycle, it keeps the member whose
    values have the least Bellman error on the rows.

    Args:
        gamma: The discount, from 0 to 1. At 1, episodes must end in terminal rows.
        features: A function from states to a dense or sparse matrix with a row for each. By
            default `RadialBasis()`.
        penalty: A ridge, which settles the weights that the rows leave open.
        max_iterations: The most policies to evaluate.

    Attributes:
        policy_: The fitted `Policy`.
        weights_: A row for each feature and a column for each action. Rewards that lie far from
            zero are first centred, and their level is added to the values.
        converged_: Whether the last policy is greedy in its own values.
        cycle_length_: The number of policies that recur: 1 on convergence, 0 at the limit.
        n_iterations_: The number of policies evaluated.
    """

    def __init__(
        self,
        gamma: float,
        *,
        features: FeatureMap | None = None,
        penalty: float = 1e-3,
        max_iterations: int = 50,
    ) -> None:
        self.gamma = gamma
        self.features = features
        self.penalty = penalty
        self.max_iterations = max_iterations

    def fit(self, transitions: Transitions) -> Self:
        """Learn a policy from the transitions."""
        rows = usable_rows(screen_log(transitions, self.gamma), self.gamma)
        check_penalty(self.penalty)
        check_gamma(self.gamma, rows)
        check_counts(1, max_iterations=self.max_iterations)
        encoder = Encoder.fit(rows.state, rows.columns)
        inputs = as_inputs(rows, encoder)
        features = place(RadialBasis() if self.features is None else self.features, inputs.features)
        level = Level.of(rows, self.gamma, if_far=True)
        rows, discount = level.remove(rows), rows.discount(self.gamma)
        evaluate = LSTDQ(features, inputs, rows.reward, discount, self.penalty)

        allowed, each = _next_allowed(rows), np.arange(len(rows))
        policy = allowed / allowed.sum(axis=1, keepdims=True)
        tried: list[tuple[float, Floats]] = []
        first_seen: dict[bytes, int] = {}
        self.cycle_length_ = 0
        while not self.cycle_length_ and len(tried) < self.max_iterations:
            weights = evaluate(policy)
            next_q = evaluate.next_phi @ weights
            best = best_actions(next_q, None if rows.next_allowed is None else allowed)
            targets = rows.reward + discount * next_q[each, best]
            errors = targets - (evaluate.phi @ weights)[each, rows.action_index]
            tried.append((float(rows.weight @ errors**2), weights))
            policy = np.eye(inputs.n_actions)[best]
            name = blake2b(best[~rows.terminal].astype(np.int16).tobytes()).digest()
            self.cycle_length_ = len(tried) - first_seen.setdefault(name, len(tried))

        self.weights_ = min(tried[-self.cycle_length_ :], key=lambda attempt: attempt[0])[1]
        self.converged_, self.n_iterations_ = self.cycle_length_ == 1, len(tried)
        self.policy_ = Policy(
            rows.columns,
            encoder,
            rows.actions,
            float(self.gamma),
            level.restore(linear_q(features, self.weights_)),
            preparation=rows.preparation,
        )
        if not self.cycle_length_:
            warnings.warn(
                f"LSPI's policy was still changing after {len(tried):,} iterations, so it kept "
                "the one with the least Bellman error. Try other features or a larger penalty.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self


def _next_allowed(rows: Transitions) -> Bools:
    """Return the legal actions in each next state; where none is, all are."""
    if rows.next_allowed is None:
        return np.ones((len(rows), len(rows.actions)), dtype=np.bool_)
    return np.asarray(rows.next_allowed | ~rows.next_allowed.any(axis=1, keepdims=True))
