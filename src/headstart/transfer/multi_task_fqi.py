"""`MultiTaskFQI`: a policy for every task of a fleet, each with the help of the others."""

import warnings
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from headstart.approximators.multi_task.shared import SharedFeatures
from headstart.arrays import Floats, Labels, Seed
from headstart.data.columns import recode
from headstart.data.labels import as_text
from headstart.data.privacy import Holders, with_own_zone
from headstart.data.screening import refuse, screen_log, sift_fleet, warn_of_mending
from headstart.data.transitions import Transitions, align
from headstart.errors import ConvergenceWarning, HeadstartError
from headstart.learners.base import Estimator, as_inputs, usable_rows
from headstart.learners.completion import complete
from headstart.learners.fqi import FQI
from headstart.learners.iteration import Backup, iterate
from headstart.learners.level import Level
from headstart.policy.fleet import FleetPolicy
from headstart.policy.policy import Policy
from headstart.transfer.fleets import likeness
from headstart.transfer.fleets.base import FleetMethod, UnitFit
from headstart.transfer.fleets.methods import find_fleet_method

N_PROBES = 256
"""The logged states on which the policies are compared."""


class UnitWarning(UserWarning):
    """Some tasks of a fleet got no policy."""


class MultiTaskFQI(Estimator[FleetPolicy]):
    """Fitted Q-iteration for a whole fleet.

    Args:
        gamma: The discount, from 0 to 1.
        method: How the tasks help each other: a name such as "auto", "transfer", "features",
            "alone" or "pool", or a configured method.
        task_column: The column that names each row's task in a data frame of states.
        regressor: As for `FQI`, like the remaining arguments.

    Attributes:
        policy_: The fitted `FleetPolicy`.
        failures_: Why each task that has no policy has none.
        units_: Each other task's `UnitFit`.
        features_: The `SharedFeatures`, for the methods that fit the tasks together; else None.
        converged_: Whether every task's values stopped changing.
    """

    def __init__(
        self,
        gamma: float,
        *,
        method: str | FleetMethod = "auto",
        task_column: str = "task",
        regressor: Any = None,
        n_iterations: int | None = None,
        safe: bool = True,
        replay: bool = True,
        n_jobs: int | None = -1,
        random_state: Seed = None,
    ) -> None:
        self.gamma = gamma
        self.method = method
        self.task_column = task_column
        self.regressor = regressor
        self.n_iterations = n_iterations
        self.safe = safe
        self.replay = replay
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, tasks: Mapping[str, Transitions]) -> Self:
        """Learn a policy for each task. One that cannot be fitted is left out, with a warning."""
        method, learner = find_fleet_method(self.method), self._learner()
        usable, failures = _screen(tasks, self.gamma)
        units: dict[str, UnitFit] = {}
        if usable:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "FQI did not converge")  # Said once, below.
                fit = method.fit_fleet(usable, learner)
            failures |= {name: why for name, why in fit.units.items() if isinstance(why, str)}
            units = {name: unit for name, unit in fit.units.items() if isinstance(unit, UnitFit)}
        if not units:
            raise HeadstartError(next(iter(failures.values()), "There are no tasks to learn from."))

        self._holders = Holders.among(usable.values())
        for name, unit in units.items():
            units[name] = replace(unit, policy=self._confined(unit.policy, usable[name]))
        self.units_, self.failures_, self._joint = units, failures, fit.joint
        self.features_ = None if fit.joint is None else fit.joint.q_function
        policies = {name: unit.policy for name, unit in units.items()}
        self.policy_ = FleetPolicy(policies, self.task_column, failures)
        self.converged_ = all(unit.converged for unit in units.values())
        rng = np.random.default_rng(learner.random_state)
        each = [rng.choice(usable[name].state, N_PROBES // len(units) + 1) for name in units]
        probes = rng.permutation(np.concatenate(each))[:N_PROBES]
        self._probes = recode(probes, self._holders.columns, self.policy_.columns)
        self._warn()
        return self

    def fit_new(self, target: Transitions) -> Policy:
        """Return a policy for one more task, fitted on the features that the fleet learned."""
        self._policy()
        if self._joint is None or not isinstance(self.features_, SharedFeatures):
            raise HeadstartError(
                'Only tasks fitted together have features to reuse. Choose the method "features", '
                "or use `TransferFQI`."
            )
        target = screen_log(target, self.gamma)
        rows = usable_rows(target, self.gamma).conform(self._joint.columns, self._joint.actions_)
        inputs, caution = as_inputs(rows, self._joint.encoder), self._joint.caution
        fitter = self.features_.bind(inputs, np.random.default_rng(0), 1)
        level = Level.of(rows, self.gamma, steps=self.n_iterations, if_far=True)
        backup = Backup.of(level.remove(rows), self.gamma).heeding(caution, inputs.next_features)
        iterated = iterate(fitter, backup, self.n_iterations)
        if not iterated.converged and self.n_iterations is None:
            warnings.warn(
                "The new task's values did not converge.", ConvergenceWarning, stacklevel=2
            )
        values = level.restore(fitter.q_function())
        return self._confined(replace(self._joint, q_function=values), target)

    @property
    def tasks_(self) -> list[str]:
        """The tasks that have a policy."""
        return self._policy().tasks_

    @property
    def similarity_(self) -> Floats:
        """How alike each two of `tasks_` are in the actions that they favour, from −1 to 1."""
        return likeness.similarity(self._policy(), self._probes)

    @property
    def column_importance_(self) -> dict[str, float]:
        """How much the tasks' values rest on each state column, as shares."""
        return likeness.column_importance(self._policy(), self._probes)

    def policy(self, name: Any) -> Policy:
        """Return one task's policy."""
        return self._policy().policy(name)

    def predict(self, states: Any, task: Any = None, *, allowed: ArrayLike | None = None) -> Labels:
        """Return the best action in each state for its task, as `FleetPolicy.predict` does."""
        return self._policy().predict(states, task, allowed=allowed)

    def q_values(self, states: Any, task: Any = None) -> Floats:
        """Return each action's value in each state for its task, a column per `actions_`."""
        return self._policy().q_values(states, task)

    def _confined(self, policy: Policy, own: Transitions) -> Policy:
        """Return a unit's policy on its own clock, and without another unit's private labels."""
        preparation = {key: value for key, value in policy.preparation.items() if key != "zone"}
        if zone := with_own_zone(own).preparation.get("zone"):
            preparation["zone"] = zone
        return replace(policy, preparation=preparation).knowing_only(self._holders.known_to(own))

    def _learner(self) -> FQI:
        settings = self.get_params(deep=False)
        del settings["method"], settings["task_column"]
        # Every task gets the same number, so none depends on where or in what order it is fitted.
        if not isinstance(self.random_state, Integral):
            settings["random_state"] = int(np.random.default_rng(self.random_state).integers(2**32))
        return FQI(**settings)

    def _warn(self) -> None:
        if self.failures_:
            reasons = [f'"{name}": {why}' for name, why in self.failures_.items()]
            heading = f"No policy for {len(reasons):,} of the tasks; `failures_` lists them."
            warnings.warn("\n".join([heading, *reasons[:5]]), UnitWarning, stacklevel=3)
        unsettled = [name for name, unit in self.units_.items() if not unit.converged]
        if unsettled and self.n_iterations is None:
            warnings.warn(
                f"The values of {len(unsettled):,} of the tasks did not converge, among them "
                f'"{unsettled[0]}". Try a lower gamma.',
                ConvergenceWarning,
                stacklevel=3,
            )


def _screen(
    tasks: Mapping[str, Transitions], gamma: float
) -> tuple[dict[str, Transitions], dict[str, str]]:
    """Return the usable tasks, completed and aligned, and why the rest are not usable."""
    if not isinstance(tasks, Mapping):
        raise HeadstartError(
            "`tasks` must be a dict from names to Transitions, as `by_task()` gives."
        )
    named = {as_text(name): rows for name, rows in tasks.items()}
    if len(named) < len(tasks) or "" in named:
        raise HeadstartError("Every task needs a name of its own.")
    passed, findings = sift_fleet(named, gamma)
    warn_of_mending(findings)
    usable, failures = {}, {}
    for name, rows in passed.items():
        try:
            refuse([replace(finding, task="") for finding in findings if finding.task == name])
            usable_rows(rows, gamma)
        except HeadstartError as error:
            failures[name] = str(error)
        else:
            usable[name] = complete(rows, gamma)
    if not usable:
        return {}, failures
    layouts = {name: _layout(rows) for name, rows in usable.items()}
    common = Counter(layouts.values()).most_common(1)[0][0]
    for name, layout in layouts.items():
        if layout != common:
            del usable[name]
            failures[name] = (
                f"Its state columns are {', '.join(layout)}, but most tasks have "
                f"{', '.join(common)}. Use the same columns in each."
            )
    return dict(zip(usable, align(list(usable.values())), strict=True)), failures


def _layout(rows: Transitions) -> tuple[str, ...]:
    return tuple(sorted(c.name + " (text)" * (c.categories is not None) for c in rows.columns))
