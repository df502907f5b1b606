"""`FiniteMDP`: a sparse model of a task with finitely many states and actions.

The model lists every outcome of every state-action pair: its probability, next state and reward,
and whether it ends the task. Simulators draw from that list. Solvers read its two summaries,

    R(s, a) = Σ probability · reward      P(s′ | s, a) = Σ probability, over outcomes that go on,

so a row of P falls short of 1 by the chance of ending. Pair (s, a) is row `s * n_actions + a`.
"""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from headstart.arrays import Bools, Floats, Ints
from headstart.checks import check_shares
from headstart.data.transitions import Transitions
from headstart.errors import HeadstartError

_ROUNDING = 1e-6


class Outcomes(NamedTuple):
    """Everything that can happen, one entry per outcome."""

    state: Ints
    action: Ints
    probability: Floats
    next_state: Ints
    reward: Floats
    ends: Bools

    def select(self, rows: Ints | Bools) -> "Outcomes":
        """Return a copy of some of the outcomes."""
        return Outcomes._make(column[rows] for column in self)


class FiniteMDP:
    """A finite Markov decision process. Build one with a `from_...` method, or from outcomes.

    A pair without outcomes is not allowed, and a state without any is terminal: it is worth 0.

    Args:
        outcomes: What can follow each pair, in any order.
        shape: The numbers of states and of actions.
        gamma: The discount. It may be 1 if good policies end the task.
        start: The chance of starting in each state; by default, even over non-terminal states.
        states: What is observed in each state, one row each; by default its number.

    Attributes:
        transition: P, as a sparse matrix with one row per pair.
        operator: P in the form that multiplies fastest, which is dense if few entries are 0.
        may_end: Whether anything ends the task.
        reward: R, with one row per state.
        allowed: Which pairs have outcomes.
        terminal: Which states have none.
        first_outcome: Where each pair's `outcomes` begin, and lastly where they all end.
    """

    def __init__(
        self,
        outcomes: Outcomes,
        shape: tuple[int, int],
        gamma: float,
        *,
        start: ArrayLike | None = None,
        states: ArrayLike | None = None,
    ) -> None:
        check_shares(gamma=gamma)
        self.gamma = float(gamma)
        self.n_states, self.n_actions = shape
        n_pairs = self.n_states * self.n_actions
        self.outcomes = _in_order(outcomes, shape)
        state, action, probability, next_state, reward, ends = self.outcomes
        pair = state * self.n_actions + action
        self.first_outcome: Ints = np.searchsorted(pair, np.arange(n_pairs + 1))
        total = np.bincount(pair, probability, n_pairs).reshape(shape)
        self.allowed: Bools = total > 0
        if (off := self.allowed & (np.abs(total - 1) > _ROUNDING)).any():
            s, a = np.argwhere(off)[0]
            raise HeadstartError(
                f"The probabilities of state {s}, action {a} sum to {total[s, a]:.6g}, not 1."
            )
        self.terminal: Bools = np.asarray(~self.allowed.any(axis=1))
        if self.terminal.all():
            raise HeadstartError("The model has no transitions.")
        probability /= total.ravel()[pair]
        ends |= self.terminal[next_state]
        self.reward: Floats = (
            np.bincount(pair, probability * reward, n_pairs).reshape(shape).astype(np.float64)
        )
        self.transition = sparse.csr_array(
            (probability[~ends], (pair[~ends], next_state[~ends])), shape=(n_pairs, self.n_states)
        )
        is_dense = self.transition.nnz > n_pairs * self.n_states / 3
        self.operator = self.transition.toarray() if is_dense else self.transition
        self.may_end = bool(ends.any() or self.terminal.any())
        chance = np.array(~self.terminal if start is None else start, dtype=np.float64)
        if chance.shape != (self.n_states,) or not (chance.min() >= 0 and chance.sum() > 0):
            raise HeadstartError(f"`start` needs a chance for each of the {self.n_states} states.")
        self.start: Floats = chance / chance.sum()
        seen = np.arange(self.n_states) if states is None else states
        self.states: Floats = np.asarray(seen, dtype=np.float64).reshape(self.n_states, -1)

    def __repr__(self) -> str:
        return f"FiniteMDP({self.n_states:,} states, {self.n_actions} actions, gamma={self.gamma})"

    @classmethod
    def from_arrays(
        cls,
        transition: Any,
        reward: ArrayLike,
        gamma: float,
        *,
        terminal: ArrayLike | None = None,
        start: ArrayLike | None = None,
        states: ArrayLike | None = None,
    ) -> Self:
        """Build a model from its probabilities and rewards.

        Args:
            transition: An array indexed [s, a, s′], or a sparse matrix with one row per pair.
            reward: An array indexed [s, a] or [s, a, s′].
            gamma: The discount.
            terminal: A flag for each state: whether arriving there ends the task.
            start: The chance of starting in each state.
            states: What is observed in each state.
        """
        rewards = np.asarray(reward, dtype=np.float64)
        if rewards.ndim < 2:
            raise HeadstartError("`reward` needs one row per state and one column per action.")
        n_states, n_actions = rewards.shape[:2]
        full, flat = (n_states, n_actions, n_states), (n_states * n_actions, n_states)
        if np.shape(transition) not in (full, flat) or rewards.shape not in (full, full[:2]):
            raise HeadstartError(
                f"`transition` has shape {np.shape(transition)} and `reward` {rewards.shape}. "
                "Index them [state, action, next state] and [state, action]."
            )
        matrix = sparse.coo_array(
            transition if sparse.issparse(transition) else np.reshape(transition, flat)
        )
        state, action = np.divmod(matrix.row.astype(np.int64), n_actions)
        paid = rewards[(state, action, matrix.col)[: rewards.ndim]]
        is_over = np.zeros(n_states, np.bool_) if terminal is None else np.asarray(terminal, bool)
        if is_over.shape != (n_states,):
            raise HeadstartError(f"`terminal` needs a flag for each of the {n_states} states.")
        chance = np.where(is_over[state], 0.0, matrix.data)
        outcomes = Outcomes(state, action, chance, matrix.col, paid, is_over[matrix.col])
        return cls(outcomes, (n_states, n_actions), gamma, start=start, states=states)

    @classmethod
    def from_gymnasium(cls, env: Any, gamma: float) -> Self:
        """Read the table `P` of a toy-text environment, such as FrozenLake or Taxi."""
        table = getattr(env.unwrapped, "P", None)
        if table is None:
            raise HeadstartError(
                f"{env.unwrapped} has no table `P` of its transitions. "
                "Collect samples from it and use `FiniteMDP.from_transitions`."
            )
        rows = [(s, a, *outcome) for s in table for a in table[s] for outcome in table[s][a]]
        shape = (int(env.observation_space.n), int(env.action_space.n))
        start = getattr(env.unwrapped, "initial_state_distrib", None)
        return cls(Outcomes(*map(np.array, zip(*rows, strict=True))), shape, gamma, start=start)

    @classmethod
    def from_transitions(
        cls, transitions: Transitions, gamma: float, *, states: ArrayLike | None = None
    ) -> Self:
        """Build the empirical model of weighted samples. Pairs never tried are not allowed.

        The model's `states` are the distinct ones seen, sorted, unless they are given. It starts
        where the samples' episodes did. A state that was reached but never left is terminal.
        """
        rows = transitions[transitions.weight > 0]
        if not len(rows):
            raise HeadstartError("There are no transitions to build a model from.")
        seen = np.vstack([rows.state, rows.next_state[~rows.terminal]])
        if np.isnan(seen).any():
            raise HeadstartError("A finite model needs states without unknown values.")
        known = np.unique(seen, axis=0) if states is None else np.asarray(states, np.float64)
        known = known.reshape(len(known), -1)
        state, going_on = np.split(find_states(seen, known), [len(rows)])
        next_state = state.copy()
        next_state[~rows.terminal] = going_on
        shape = (len(known), len(rows.actions))
        pair = state * shape[1] + rows.action_index
        _, first, group = np.unique(
            (pair * shape[0] + next_state) * 2 + rows.terminal,
            return_index=True,
            return_inverse=True,
        )
        weight = np.bincount(group, rows.weight)
        outcomes = Outcomes(
            state[first],
            rows.action_index[first],
            weight / np.bincount(pair, rows.weight)[pair[first]],
            next_state[first],
            np.asarray(np.bincount(group, rows.weight * rows.reward) / weight),
            rows.terminal[first],
        )
        openings = state[np.unique(rows.episode_index(), return_index=True)[1]]
        start = np.bincount(openings, minlength=shape[0])
        return cls(outcomes, shape, gamma, start=start, states=known)

    def q_values(self, values: Floats) -> Floats:
        """Return R + γPV. A pair that is not allowed is worth -∞, or 0 in a terminal state."""
        ahead = (self.operator @ values).reshape(self.reward.shape)
        q: Floats = self.reward + self.gamma * ahead
        q[~self.allowed & ~self.terminal[:, None]] = -np.inf
        return q

    def with_reward(self, reward: ArrayLike) -> Self:
        """Return the same task with another R, indexed by state and action."""
        rewards = np.asarray(reward, dtype=np.float64)
        if rewards.shape != self.reward.shape or not np.isfinite(rewards).all():
            raise HeadstartError(f"`reward` needs finite numbers, in shape {self.reward.shape}.")
        changed, steps = copy.copy(self), self.outcomes
        changed.reward = rewards * self.allowed
        changed.outcomes = steps._replace(reward=rewards[steps.state, steps.action])
        return changed

    def with_actions(self, actions: Sequence[int] | Ints) -> Self:
        """Return the same task with only these actions, numbered in the order given."""
        position = np.full(self.n_actions, -1)
        position[np.asarray(actions)] = np.arange(len(actions))
        renumbered = self.outcomes._replace(action=position[self.outcomes.action])
        kept = renumbered.select(renumbered.action >= 0)
        shape = (self.n_states, len(actions))
        return type(self)(kept, shape, self.gamma, start=self.start, states=self.states)


def find_states(seen: ArrayLike, states: Floats) -> Ints:
    """Return the position in `states` of each row of `seen`."""
    rows = np.asarray(seen, dtype=np.float64).reshape(-1, states.shape[1])
    # Rows are compared as bytes, which sorts fast. Adding 0 makes -0.0 the same as 0.0.
    as_bytes = np.dtype((np.void, states.shape[1] * 8))
    known, wanted = (np.ascontiguousarray(x + 0.0).view(as_bytes).ravel() for x in (states, rows))
    order = np.argsort(known)
    found: Ints = order[np.minimum(np.searchsorted(known[order], wanted), len(known) - 1)]
    if (strange := known[found] != wanted).any():
        raise HeadstartError(f"The state {rows[strange.argmax()].tolist()} is not in the model.")
    return found


def _in_order(outcomes: Outcomes, shape: tuple[int, int]) -> Outcomes:
    """Return a checked copy of the possible outcomes, sorted by pair."""
    kinds = (np.int64, np.int64, np.float64, np.int64, np.float64, np.bool_)
    given = Outcomes(*(np.asarray(x, kind) for x, kind in zip(outcomes, kinds, strict=True)))
    if not (given.probability >= 0).all():
        raise HeadstartError("Probabilities must be numbers from 0 to 1.")
    order = np.argsort(given.state * shape[1] + given.action, kind="stable")
    kept = given.select(order[given.probability[order] > 0])
    if not np.isfinite(kept.reward).all():
        raise HeadstartError("Rewards must be finite. To forbid an action, give it no outcomes.")
    for name, count in (("state", shape[0]), ("action", shape[1]), ("next_state", shape[0])):
        if ((index := getattr(kept, name)) < 0).any() or (index >= count).any():
            raise HeadstartError(f"Every {name} must be a number from 0 to {count - 1}.")
    return kept
