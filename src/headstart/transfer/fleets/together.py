"""Multi-task fitted Q-iteration (Lazaric 2008, Algorithm 9), with or without sample transfer."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from sklearn.base import clone

from headstart.approximators.base import Inputs
from headstart.approximators.linear import LinearQ
from headstart.approximators.multi_task.learning import MultiTaskFeatures, MultiTaskFitter
from headstart.approximators.multi_task.shared import SharedFeatures
from headstart.arrays import Bools, Floats
from headstart.cluster import run_jobs
from headstart.data.transitions import Transitions
from headstart.errors import HeadstartError
from headstart.learners.base import as_inputs
from headstart.learners.fqi import FQI
from headstart.learners.iteration import Backup
from headstart.learners.level import Level
from headstart.learners.solve import Solver
from headstart.policy.caution import Caution
from headstart.policy.policy import Policy
from headstart.transfer.fleets.base import UnitFit, UnitFits, explain, stack
from headstart.transfer.fleets.shortlist import Shortlist
from headstart.transfer.samples.base import TARGET, Borrowed, SampleMethod, combine
from headstart.transfer.samples.methods import find_method
from headstart.transfer.untried import untried_actions

LARGEST_REWARD_RATIO = 10
"""A task's rewards are scaled down for the fit if they exceed a typical task's by more."""


@dataclass(frozen=True)
class Together:
    """Fit all the tasks in one FQI loop, on features that they learn together.

    Args:
        approximator: The multi-task regression. The learner's `regressor` takes its place.
        borrow: A sample-transfer method that first adds to each task's rows.
        shortlist: Bounds each task's sources, when borrowing.
    """

    approximator: MultiTaskFeatures = field(default_factory=MultiTaskFeatures)
    borrow: str | SampleMethod | None = None
    shortlist: Shortlist = field(default_factory=lambda: Shortlist(4, 2000))

    def fit_fleet(self, tasks: Mapping[str, Transitions], learner: FQI) -> UnitFits:
        """Fit the tasks at once."""
        regressor = self.approximator if learner.regressor is None else learner.regressor
        if not isinstance(regressor, MultiTaskFeatures):
            raise HeadstartError(
                "To fit the tasks together, `regressor` must be `MultiTaskFeatures` or unset. "
                'For any other, choose the method "transfer".'
            )
        offers = self._borrowed(tasks, learner)
        units: dict[str, UnitFit | str] = {n: o for n, o in offers.items() if isinstance(o, str)}
        usable = {name: offer for name, offer in offers.items() if isinstance(offer, Borrowed)}
        if not usable:
            return UnitFits(units)
        parts = {name: o.transitions[o.transitions.weight > 0] for name, o in usable.items()}
        own = np.concatenate([part.task == TARGET for part in parts.values()])
        scales, rows = _reward_scales(parts), stack(parts)
        rows = rows.replace(reward=rows.reward / scales[rows.task])
        fitted = clone(learner).set_params(
            regressor=_TunedOnOwnRows(regressor, own), safe=learner.safe and bool(own.all())
        )
        joint = fitted.fit(rows).policy_
        if learner.safe and not own.all():
            joint = replace(joint, caution=_caution_from(rows[own], joint, learner))
        shared = joint.q_function
        assert isinstance(shared, SharedFeatures)
        for (name, offer), q, scale in zip(usable.items(), shared.tasks, scales, strict=True):
            policy = _rescaled(joint, q, float(scale))
            untried = untried_actions(policy, tasks[name], offer.transitions)
            units[name] = UnitFit(policy, fitted.converged_, offer.sources, untried_actions=untried)
        return UnitFits(units, joint)

    def _borrowed(
        self, tasks: Mapping[str, Transitions], learner: FQI
    ) -> dict[str, Borrowed | str]:
        if self.borrow is None or len(tasks) == 1:
            return {name: Borrowed(combine(rows, {}), {}) for name, rows in tasks.items()}
        seed = learner.get_params()["random_state"]
        jobs = [[name, *sources] for name, sources in self.shortlist(tasks, seed).items()]
        work = partial(_borrow, find_method(self.borrow), seed)
        return dict(
            zip(tasks, run_jobs(work, jobs, tasks, learner.n_jobs, "Borrowing"), strict=True)
        )


@dataclass(frozen=True)
class _TunedOnOwnRows:
    settings: MultiTaskFeatures
    own: Bools

    def bind(self, inputs: Inputs, rng: np.random.Generator, n_threads: int) -> MultiTaskFitter:
        return MultiTaskFitter(self.settings, inputs, rng, self.own)


def _borrow(method: SampleMethod, seed: int, tasks: dict[str, Transitions]) -> Borrowed | str:
    (_, target), *sources = tasks.items()
    if not sources:
        return Borrowed(combine(target, {}), {})
    try:
        borrowed = method.transfer(target, dict(sources), np.random.default_rng(seed), 1)
    except Exception as error:  # Whatever is wrong with one unit, the others get their policies.
        return explain(error)
    if borrowed.regressor is not None:
        return "This way of borrowing brings its own regressor, so it cannot be fitted together."
    return borrowed


def _caution_from(own: Transitions, joint: Policy, learner: FQI) -> Caution | None:
    """Return the safety rule of the tasks' own rows: borrowed copies would fake lopsided logs."""
    inputs = as_inputs(own.conform(joint.columns, joint.actions_), joint.encoder)
    backup = Backup.of(Level.of(own, joint.gamma, if_far=True).remove(own), joint.gamma)
    rng = np.random.default_rng(learner.random_state)
    return Solver(inputs, backup, None, 1, True, rng, 1).solve().caution


def _rescaled(joint: Policy, q: LinearQ, scale: float) -> Policy:
    """Return one task's policy, in the units of its own rewards."""
    caution = joint.caution
    if isinstance(caution, Caution):
        caution = replace(caution, doubt=caution.doubt * scale, stakes=caution.stakes * scale)
    own = replace(q, weights=q.weights * scale, offset=q.offset * scale)
    return replace(joint, q_function=own, caution=caution)


def _reward_scales(tasks: Mapping[str, Transitions]) -> Floats:
    """Return what to divide each task's rewards by, so that none dominates the shared fit.

    A task's values scale with its rewards, so its policy loses nothing by this.
    """
    largest = np.array([np.abs(rows.reward).max() for rows in tasks.values()])
    if not largest.any():
        return np.ones(len(tasks))
    typical = np.quantile(largest[largest > 0], 0.5, method="lower")
    return np.where(largest > LARGEST_REWARD_RATIO * typical, largest / typical, 1.0)
