"""Choosing among the planned policy, model-free FQI's and the logged behaviour."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from headstart.approximators.base import QFunction
from headstart.arrays import Floats
from headstart.data.transitions import Transitions
from headstart.knobs import P
from headstart.learners.planning.world import World
from headstart.models.fitting import ModelledUnit
from headstart.significance import z_score

PLAN, MODEL_FREE, BEHAVIOUR = "plan", "model-free", "logged behaviour"
N_RUNS, MOST_STEPS = 128, 200
N_DRAWS, MOST_TESTED_ROWS = 8, 2_000
TOLERATED = 1.25
"""The model is trusted unless its squared errors clearly exceed this multiple of plain FQI's."""
PROOF = 2.0


@dataclass(frozen=True)
class Choice:
    """Which candidate became the policy.

    Attributes:
        winner: "plan", "model-free" or "logged behaviour".
        reason: Why, in a sentence or two.
        returns: Each candidate's mean return in the model, less its penalties for novelty.
    """

    winner: str
    reason: str
    returns: Mapping[str, float] = field(default_factory=dict)


def held_out_errors(
    unit: ModelledUnit, rows: Transitions, values: QFunction, gamma: float, rng: np.random.Generator
) -> tuple[np.ndarray, Floats]:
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
        states, action = (part[unseen].repeat(N_DRAWS, 0) for part in (sample.state, sample.action))
        step = model.step(member, states, action[:, None], model.draw_luck(len(states), rng))
        later = values(np.ascontiguousarray(step.state[:, 0, :width])).max(axis=1, keepdims=True)
        targets = step.reward + step.continues * gamma**step.duration * later
        errors[unseen] -= targets.reshape(-1, N_DRAWS).mean(axis=1)
    return sample.row, errors


def is_refuted(model_errors: Floats, plain_errors: Floats) -> bool:
    """Return whether held-out rows show the model to be clearly worse than no model."""
    return z_score(model_errors**2 - P.get("tol", TOLERATED) * plain_errors**2) > PROOF


def run_all(
    world: World, candidates: Mapping[str, QFunction], rng: np.random.Generator
) -> dict[str, Floats]:
    """Return each candidate's penalised returns, from the same starts and with the same noise."""
    model, count, width = world.model, len(candidates), world.model.space.n_features
    states = np.tile(world.start(N_RUNS, rng), (count, 1))
    returns, weight = np.zeros(len(states)), np.ones(len(states))
    for number in range(MOST_STEPS):
        parts = np.ascontiguousarray(states[:, :width]).reshape(count, N_RUNS, width)
        scores = [values(part) for values, part in zip(candidates.values(), parts, strict=True)]
        actions = world.best(np.concatenate(scores), model.allowed(states))[:, None]
        if model.is_exogenous.any():
            other = np.tile(rng.integers(world.n_actions, size=N_RUNS), count)
            actions = np.column_stack([actions, other])
        luck = model.draw_luck(N_RUNS, rng)
        luck = luck._make(np.tile(part, (count, 1)) for part in luck)
        step = model.step(number % model.n_members, states, actions, luck)
        returns += weight * (step.reward - world.penalty(states, actions))[:, 0]
        weight *= world.discount(step)[:, 0]
        states = step.state[:, 0]
        if weight.mean() < 0.03:
            break
    return dict(zip(candidates, returns.reshape(count, N_RUNS), strict=True))


def choose(returns: Mapping[str, Floats]) -> Choice:
    """Return the best candidate, but the logged behaviour unless that clearly beats it."""
    means = {name: float(runs.mean()) for name, runs in returns.items()}
    best = max(means, key=lambda name: np.nan_to_num(means[name], nan=-np.inf))
    table = "; ".join(f"{name} {mean:.4g}" for name, mean in means.items())
    found = f"Returns in the model, less penalties for leaving the logs: {table}."
    if BEHAVIOUR in returns and not z_score(returns[best] - returns[BEHAVIOUR]) > PROOF:
        return Choice(BEHAVIOUR, f"Nothing clearly beats the logged rule. {found}", means)
    return Choice(best, f"Held-out rows bear the model out. {found}", means)
