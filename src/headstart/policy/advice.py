"""A policy's choices with the reasons behind them, and now and then a trial of another."""

from dataclasses import dataclass

import numpy as np

from headstart.arrays import Bools, Floats, Ints, Labels, Seed
from headstart.checks import check_shares
from headstart.data.columns import recode
from headstart.data.labels import find_labels
from headstart.policy.experience import typical_margin
from headstart.policy.fleet import FleetPolicy
from headstart.policy.policy import Policy, best_actions

PLAUSIBLE = 2.0
"""An alternative is worth a trial if it trails by at most this many typical margins."""


@dataclass(frozen=True)
class Advice:
    """What to do in each of some states.

    Attributes:
        actions: Every action, and `choice` each state's position among them.
        values: Each action's value, after the safety rule.
        margin: The best allowed action's lead over the next; infinite if it is the only one.
        unfamiliar: Whether the state is unlike any in the logs; None if the policy cannot say.
        probability: The chance that the chosen action had.
        explored: Whether it is a trial, and not the best.
    """

    actions: Labels
    choice: Ints
    values: Floats
    margin: Floats
    unfamiliar: Bools | None
    probability: Floats
    explored: Bools

    @property
    def action(self) -> Labels:
        """The action to take in each state."""
        return self.actions[self.choice]


def advise(
    policy: Policy | FleetPolicy,
    states: Floats,
    allowed: Bools | None = None,
    *,
    task: Labels | None = None,
    explore: float = 0.0,
    seed: Seed = None,
) -> Advice:
    """Return the advice for states held as numbers, with a trial in a share `explore` of them."""
    check_shares(explore=explore)
    count, every = len(states), np.arange(len(states))
    values, hoped = np.full((2, count, len(policy.actions_)), -np.inf)
    reach, unfamiliar, can_tell = np.zeros(count), np.zeros(count, np.bool_), True
    parts = policy.split(task, count) if isinstance(policy, FleetPolicy) else [(policy, every)]
    for one, rows in parts:
        cells = np.ix_(rows, find_labels(one.actions_, policy.actions_))
        own = recode(states[rows], policy.columns, one.columns)
        features = one.encoder(own)
        # Trials go by the values before the safety rule, which bars what most needs trying.
        values[cells] = hoped[cells] = one.q_function(features)
        if one.caution is not None:
            values[cells] -= one.caution(features)
        if one.experience is None:
            reach[rows], can_tell = PLAUSIBLE * typical_margin(hoped[cells]), False
        else:
            unknown = np.isnan(own)[:, one.encoder.source]
            unfamiliar[rows] = one.experience.unfamiliar(features, unknown)
            reach[rows] = PLAUSIBLE * one.experience.margin

    best = best_actions(values, allowed)
    others = np.where(True if allowed is None else allowed, values, -np.inf)
    others[every, best] = -np.inf
    plausible = (others > -np.inf) & (hoped >= (hoped[every, best] - reach)[:, None])
    n_plausible, rng = plausible.sum(axis=1), np.random.default_rng(seed)
    chance = explore * (n_plausible > 0)
    explored = rng.random(count) < chance
    return Advice(
        policy.actions_,
        np.where(explored, (plausible + rng.random(plausible.shape)).argmax(axis=1), best),
        values,
        values[every, best] - others.max(axis=1),
        unfamiliar if can_tell else None,
        np.where(explored, chance / np.maximum(n_plausible, 1), 1 - chance),
        explored,
    )
