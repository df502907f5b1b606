"""Choosing among the planned policy, model-free FQI's and the logged behaviour."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from headstart.approximators.base import QFunction
from headstart.arrays import Floats, Ints
from headstart.data.transitions import Transitions
from headstart.learners.planning.world import World
from headstart.models.fitting import ModelledUnit
from headstart.models.unit import Luck
from headstart.significance import z_score

PLAN, MODEL_FREE, BEHAVIOUR = "plan", "model-free", "logged behaviour"
WORDS = {PLAN: "the plan", MODEL_FREE: "model-free FQI", BEHAVIOUR: "the logged rule"}
N_RUNS, MOST_STEPS = 128, 200
NEGLIGIBLE = 0.03
"""The runs stop once the future counts for this little."""
N_DRAWS, MOST_TESTED_ROWS = 8, 2_000
TOLERATED = 1.5
"""The model is trusted unless its squared errors clearly exceed this multiple of plain FQI's."""
PRECISE = 0.5
"""It is precise if they are clearly under this multiple."""
PROOF = 2.0
"""Clearly means by so many standard errors."""


@dataclass(frozen=True)
class Choice:
    """Which candidate became the policy.

    Attributes:
        winner: "plan", "model-free" or "logged behaviour".
        reason: Why, in a sentence or two.
        returns: Each candidate's mean return in the model, after its penalties for novelty, less
            the winner's. Empty where they were not run.
    """

    winner: str
    reason: str
    returns: Mapping[str, float] = field(default_factory=dict)


def held_out_errors(
    unit: ModelledUnit, rows: Transitions, values: QFunction, gamma: float, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """Return some of the unit's rows, and the model's error in r + γ · max Q(s′) on each."""
    model, sample = unit
    sample = sample[(sample.fold < model.n_members) & rows.is_whole[sample.row]]
    sample = sample[rng.permutation(len(sample.row))[:MOST_TESTED_ROWS]]
    logged, width = rows[sample.row], model.space.n_features
    errors = logged.reward + logged.discount(gamma) * values(
        model.space.encoder(logged.reached)
    ).max(1)
    for member in np.unique(sample.fold).tolist():
        unseen = np.flatnonzero(sample.fold == member)
        repeated = unseen.repeat(N_DRAWS)
        states, action = sample.state[repeated], sample.action[repeated]
        step = model.step(member, states, action[:, None], model.draw_luck(len(states), rng))
        later = values(np.ascontiguousarray(step.state[:, 0, :width])).max(axis=1, keepdims=True)
        targets = step.reward + step.continues * gamma**step.duration * later
        errors[unseen] -= targets.reshape(-1, N_DRAWS).mean(axis=1)
    return sample.row, errors


def is_refuted(model_errors: Floats, plain_errors: Floats) -> bool:
    """Return whether held-out rows show the model to be clearly worse than no model."""
    return z_score(model_errors**2 - TOLERATED * plain_errors**2) > PROOF


def is_precise(model_errors: Floats, plain_errors: Floats) -> bool:
    """Return whether held-out rows show the model to be far better than no model."""
    return z_score(PRECISE * plain_errors**2 - model_errors**2) > PROOF


class Runs(NamedTuple):
    """One candidate's runs.

    Attributes:
        returns: Each run's return, less its penalties.
        usage: A run's discounted count of each action.
        earnings: Each run's return, without penalties.
    """

    returns: Floats
    usage: Floats
    earnings: Floats


def run_all(
    world: World, candidates: Mapping[str, QFunction], rng: np.random.Generator
) -> dict[str, Runs]:
    """Run every candidate in the model, from the same starts and with the same noise."""
    model, count, width = world.model, len(candidates), world.model.space.n_features
    states = np.tile(world.start(N_RUNS, rng), (count, 1))
    (returns, earnings), weight = np.zeros((2, len(states))), np.ones(len(states))
    usage = np.zeros((len(states), world.n_actions))
    for number in range(MOST_STEPS):
        parts = np.ascontiguousarray(states[:, :width]).reshape(count, N_RUNS, width)
        scores = [values(part) for values, part in zip(candidates.values(), parts, strict=True)]
        actions = world.best(np.concatenate(scores), model.allowed(states))[:, None]
        usage[np.arange(len(states)), actions[:, 0]] += weight
        if model.is_exogenous.any():
            other = np.tile(rng.integers(world.n_actions, size=N_RUNS), count)
            actions = np.column_stack([actions, other])
        luck = Luck(*(np.tile(part, (count, 1)) for part in model.draw_luck(N_RUNS, rng)))
        step = model.step(number % model.n_members, states, actions, luck)
        returns += weight * (step.reward - world.penalty(states, actions))[:, 0]
        earnings += weight * step.reward[:, 0]
        weight *= world.discount(step)[:, 0]
        states = step.state[:, 0]
        if weight.mean() < NEGLIGIBLE:
            break
    each = zip(*(np.split(part, count) for part in (returns, usage, earnings)), strict=True)
    runs = [Runs(left, used.mean(axis=0), earned) for left, used, earned in each]
    return dict(zip(candidates, runs, strict=True))


def gives_up(runs: Mapping[str, Runs]) -> bool:
    """Return whether the plan clearly earns less than what it would replace, penalties aside.

    Penalties stop when the task ends, so where they are heavy a plan may end it to escape them.
    """
    incumbent = runs.get(BEHAVIOUR, runs[MODEL_FREE])
    return z_score(incumbent.earnings - runs[PLAN].earnings) > PROOF


def choose(runs: Mapping[str, Runs], error: float, n_logged: Floats) -> Choice:
    """Return the best candidate, but the logged behaviour unless that clearly beats it.

    A gain in the model is uncertain twice over: by the luck of the runs, and because the worth of
    an action is known no better than the mean of its logged rows.

    Args:
        error: The deviation of one held-out row's error in r + γ · max Q(s′).
        n_logged: The number of rows of each action.
    """
    means = {name: np.nan_to_num(run.returns.mean(), nan=-np.inf) for name, run in runs.items()}
    best, reason = max(means, key=means.__getitem__), "It earns the most in the model"
    if BEHAVIOUR in runs and best != BEHAVIOUR:
        ours, theirs = runs[best], runs[BEHAVIOUR]
        gains, shift = ours.returns - theirs.returns, ours.usage - theirs.usage
        variance = gains.var() / len(gains) + error**2 * np.sum(shift**2 / np.maximum(n_logged, 1))
        if not gains.mean() > PROOF * np.sqrt(variance):
            best, reason = BEHAVIOUR, "No gain in the model exceeds its error"
    leads = {name: float(mean - means[best]) for name, mean in means.items()}
    told = [
        f"{WORDS[name]} earns {_amount(lead, 1e-6 * abs(means[best]))}"
        for name, lead in leads.items()
        if name != best
    ]
    return Choice(
        best, f"{reason}. After penalties for leaving the logs, {' and '.join(told)}.", leads
    )


def _amount(lead: float, rounding: float) -> str:
    if abs(lead) <= rounding:
        return "as much"
    return f"{abs(lead):.3g} {'more' if lead > 0 else 'less'}"
