"""`evaluate`, and the choice among the estimators."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from headstart.arrays import Seed
from headstart.compiled import count_threads, one_blas_thread
from headstart.data.screening import screen_reading
from headstart.data.screening.findings import SuspectLogError
from headstart.data.transitions import Transitions
from headstart.errors import HeadstartError, suggest
from headstart.evaluation.off_policy.episodes import Episodes, find_starts
from headstart.evaluation.off_policy.fitted import FittedValues
from headstart.evaluation.off_policy.importance import (
    importance_sampling,
    logged_return,
    one_step_doubly_robust,
)
from headstart.evaluation.off_policy.log import Log
from headstart.evaluation.off_policy.replayed import Weather
from headstart.evaluation.off_policy.rules import as_rule
from headstart.evaluation.off_policy.score import Estimate, Score
from headstart.learners.base import check_gamma, check_transitions, usable_rows
from headstart.policy.fleet import FleetPolicy
from headstart.progress import track

METHODS = ("auto", "fqe", "importance", "doubly-robust")


def evaluate(
    policy: Any,
    transitions: Transitions,
    *,
    method: str = "auto",
    gamma: float | None = None,
    n_jobs: int | None = -1,
    random_state: Seed = 0,
) -> Estimate:
    """Estimate a policy's return from the episodes' first states, with a 95% interval.

    A stream has no first state, so its value is averaged over all of them. What follows a cut-off
    counts. Use rows that the policy did not learn from.

    Args:
        policy: A policy or fitted learner; a function from an array of states to actions; or
            None for the logged behaviour. A fleet's answers each row by its task.
        transitions: The log.
        method: "auto", "fqe", "importance" or "doubly-robust".
        gamma: The discount; by default the policy's. At 0, each row is a decision of its own.
        n_jobs: The number of threads; -1 is every core. It never changes the result.
        random_state: A seed or generator.
    """
    if method not in METHODS:
        raise HeadstartError(f'There is no estimator "{method}". {suggest(str(method), METHODS)}')
    policy = getattr(policy, "policy_", policy)
    if isinstance(policy, FleetPolicy):
        settings = {"method": method, "gamma": gamma, "n_jobs": n_jobs}
        check_transitions(transitions)
        tasks = {name: own for name, own in transitions.by_task().items() if own.weight.any()}
        return average(evaluate_each(policy, tasks, **settings, random_state=random_state), tasks)
    gamma = getattr(policy, "gamma", None) if gamma is None else gamma
    if gamma is None:
        raise HeadstartError("Give `gamma`, since only a policy has a discount of its own.")
    # The policy's γ is for the usual step of the log that it learned from.
    preparation = getattr(policy, "preparation", {})
    rows = check_transitions(transitions).in_steps_of(preparation.get("step"))
    screen_reading(rows, gamma)
    if "zone" in preparation:
        from headstart.data.timekeeping import on_clock_of

        rows = on_clock_of(preparation, rows.decisions(gamma))
    rows = usable_rows(rows, gamma)
    check_gamma(gamma, rows)
    with one_blas_thread():
        log = Log(rows, gamma, np.random.default_rng(random_state), count_threads(n_jobs))
        if policy is None:
            return log.estimate(logged_return(log), "logged returns")
        fitted = FittedValues(log, as_rule(policy, rows))
        if method == "auto":
            return log.estimate(*best_score(fitted, Weather.find(log)))
        if method == "fqe":  # Its interval must reach as far as its correction would move it.
            direct, corrected = fitted.direct(), fitted.corrected()
            unknown = corrected.unknown + abs(corrected.value - direct.value)
            return log.estimate(replace(corrected, value=direct.value, unknown=unknown), method)
        score = importance_sampling(fitted, doubly_robust=method == "doubly-robust")
        return log.estimate(score, method)


def evaluate_each(
    fleet: FleetPolicy, tasks: Mapping[str, Transitions], **settings: Any
) -> dict[str, Estimate]:
    """Return the estimate for each task, under that task's policy."""
    policies = {name: fleet.policy(name) for name in tasks}
    estimates = {}
    for name in track(tasks, "Evaluating units", len(tasks)):
        try:
            estimates[name] = evaluate(policies[name], tasks[name], **settings)
        except SuspectLogError:
            raise  # It names the task.
        except HeadstartError as error:
            raise HeadstartError(f'Task "{name}": {error}') from None
    return estimates


def average(estimates: dict[str, Estimate], tasks: Mapping[str, Transitions]) -> Estimate:
    """Return the mean over all the tasks' starts.

    The tasks' errors may share a cause, such as the weather, so they are not taken to cancel.
    """
    counts = [len(find_starts(tasks[name], Episodes.of(tasks[name]))) for name in estimates]
    parts = [(each.value, each.low, each.high, each.unsupported) for each in estimates.values()]
    value, low, high, unsupported = np.average(parts, axis=0, weights=counts).tolist()
    steps = [each.per_step for each in estimates.values() if each.per_step is not None]
    per_step = float(np.average(steps, weights=counts)) if len(steps) == len(counts) else None
    return Estimate(value, low, high, "mean over tasks", unsupported, per_step)


def best_score(fitted: FittedValues, weather: Weather | None) -> tuple[Score, str]:
    """Return the score by logged probabilities, or by a replay that is not refuted, or else FQE."""
    if (score := one_step_doubly_robust(fitted)) is not None:
        return score, "doubly-robust"
    corrected = fitted.corrected()
    if weather is not None and (replayed := weather.score(fitted)) is not None:
        check = fitted.log.gain(corrected)
        if abs(replayed.value - check.value) <= check.high - check.low:
            return replayed, "replay"
    return corrected, "corrected fqe"
