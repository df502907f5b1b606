"""Fleet methods built from ordinary fits: one for each task, or one for all."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from headstart.cluster import run_jobs
from headstart.data.transitions import Transitions
from headstart.learners.fqi import FQI
from headstart.models.fleet import FleetModel
from headstart.transfer.fleets.base import UnitFit, UnitFits, explain, stack
from headstart.transfer.fleets.shortlist import Shortlist
from headstart.transfer.samples.auto import Auto
from headstart.transfer.samples.base import SampleMethod
from headstart.transfer.samples.methods import find_method
from headstart.transfer.transfer_fqi import TransferFQI
from headstart.transfer.untried import untried_actions

WILDEST = 30
"""A task stays out of the shared model if its values stray so many times further than is usual."""


@dataclass(frozen=True)
class EachTask:
    """Run `TransferFQI` for each task, with the tasks on its shortlist as the sources.

    With the default method, one `FleetModel` serves them all.

    Args:
        method: As for `TransferFQI`.
        shortlist: Bounds each task's sources.
    """

    method: str | SampleMethod = "auto"
    shortlist: Shortlist = field(default_factory=Shortlist)

    def fit_fleet(self, tasks: Mapping[str, Transitions], learner: FQI) -> UnitFits:
        """Fit each task as a job of its own."""
        settings = learner.get_params(deep=False)
        method, seed = find_method(self.method), settings["random_state"]
        lists = self.shortlist(tasks, seed)
        if isinstance(method, Auto) and any(lists.values()):
            usual = _of_usual_size(tasks)
            if 0 < len(usual) < len(tasks):
                lists |= self.shortlist(usual, seed)
            method = replace(method, model=_shared_model(usual, learner))
        jobs = [[name, *sources] for name, sources in lists.items()]
        work = partial(_fit_unit, {**settings, "n_jobs": 1}, method)
        units = run_jobs(work, jobs, tasks, learner.n_jobs, "Fitting units")
        return UnitFits(dict(zip(lists, units, strict=True)))


@dataclass(frozen=True)
class Pooled:
    """Give every task the one policy learned from all the rows."""

    def fit_fleet(self, tasks: Mapping[str, Transitions], learner: FQI) -> UnitFits:
        """Fit all the rows as if they were one task's."""
        rows = stack(tasks).replace(task=None)
        fitted = clone(learner).fit(rows)
        shared = UnitFit(fitted.policy_, fitted.converged_, choice=fitted.choice_)
        recommended, units = untried_actions(shared.policy, rows[:0], rows), {}
        for name, own in tasks.items():
            taken = set(own.action[own.weight > 0].tolist())
            units[name] = replace(
                shared, untried_actions=[a for a in recommended if a not in taken]
            )
        return UnitFits(units)


def _of_usual_size(tasks: Mapping[str, Transitions]) -> dict[str, Transitions]:
    """Return the tasks whose rewards and states would not drown the others' in one model."""
    amounts = [column.categories is None for column in next(iter(tasks.values())).columns]
    values = [np.column_stack([rows.reward, rows.state[:, amounts]]) for rows in tasks.values()]
    with warnings.catch_warnings(action="ignore"):  # A column may have no known value.
        centre = np.nanmedian([np.nanmedian(own, axis=0) for own in values], axis=0)
        sizes = np.array([np.nanmean(np.abs(own - centre), axis=0) for own in values])
        usual = np.nanmedian(np.where(sizes > 0, sizes, np.nan), axis=0)
    is_wild = (sizes > WILDEST * usual).any(axis=1)
    return {
        name: rows for (name, rows), wild in zip(tasks.items(), is_wild, strict=True) if not wild
    }


def _shared_model(tasks: Mapping[str, Transitions], learner: FQI) -> FleetModel | None:
    """Return one model of all the tasks, or None if each must fit its own."""
    model = FleetModel(n_jobs=learner.n_jobs, random_state=learner.random_state)
    try:
        return model.fit({name: rows[rows.weight > 0] for name, rows in tasks.items()})
    except Exception:  # The units' own fits then show whose rows are at fault.
        return None


def _fit_unit(
    settings: dict[str, Any], method: SampleMethod, tasks: dict[str, Transitions]
) -> UnitFit | str:
    """Fit the first task, with the others as sources."""
    own, *others = tasks
    if isinstance(method, Auto) and method.model is not None:
        is_held = own in method.model.tasks_
        method = replace(method, unit=own) if is_held else replace(method, model=None)
    try:
        model = TransferFQI(**settings, method=method)
        model.fit(tasks[own], {name: tasks[name] for name in others})
    except Exception as error:  # Whatever is wrong with one unit, the others get their policies.
        return explain(error)
    found = model.sources_, model.choice_, model.untried_actions_
    return UnitFit(model.policy_, model.converged_, *found)
