"""Fitting a learner again without each fold, with and without its sources."""

from collections.abc import Callable, Mapping
from contextvars import Context
from dataclasses import replace

import numpy as np
from sklearn.base import clone

from headstart.compiled import count_threads, in_threads
from headstart.data.transitions import Transitions
from headstart.evaluation.folds import Fold
from headstart.evaluation.off_policy.log import Rule
from headstart.evaluation.off_policy.rules import as_rule
from headstart.learners.base import Learner
from headstart.learners.fqi import FQI
from headstart.models.fleet import FleetModel
from headstart.transfer.samples.auto import Auto
from headstart.transfer.samples.baselines import Alone
from headstart.transfer.samples.methods import find_method
from headstart.transfer.transfer_fqi import TransferFQI, align_tasks, complete_each


def refit_without(
    folds: list[Fold],
    learner: FQI | TransferFQI,
    rows: Transitions,
    sources: Mapping[str, Transitions],
    rng: np.random.Generator,
    model: FleetModel | None = None,
) -> list[list[Rule]]:
    """Return, for each fold, the learner's rule and, if it borrows, that of learning alone.

    Args:
        model: One that was already fitted to the sources.
    """
    n_threads = count_threads(learner.n_jobs)
    learner = clone(learner).set_params(n_jobs=max(n_threads // len(folds), 1))
    if not isinstance(learner, TransferFQI):
        return _on_each(folds, n_threads, lambda f: [clone(learner).fit(rows[f.taught])], rows)
    method, settings = find_method(learner.method), learner.get_params(deep=False)
    alone = FQI(**{name: settings[name] for name in FQI(0).get_params(deep=False)})
    # Modelling the sources is most of the work, and folds that see the same rows can share it.
    is_alike = len(folds) > 1 and folds[0].until is None and learner.mappings is None
    if isinstance(method, Auto) and is_alike and sources:
        if model is None:
            aligned = align_tasks(rows, complete_each(sources, learner.gamma))[1]
            model = FleetModel(n_jobs=n_threads, random_state=rng).fit(aligned)
        method = replace(method, model=model)

    def fit(fold: Fold) -> list[Learner]:
        taught, borrower = rows[fold.taught], clone(learner).set_params(method=method)
        borrower.fit(taught, _before(sources, fold.until))
        if not sources or isinstance(method, Alone):
            return [borrower]
        is_alone = isinstance(method, Auto) and not any(borrower.shares_.values())
        return [borrower, borrower if is_alone else clone(alone).fit(taught)]

    return _on_each(folds, n_threads, fit, rows)


def _on_each(
    folds: list[Fold], n_threads: int, fit: Callable[[Fold], list[Learner]], rows: Transitions
) -> list[list[Rule]]:
    def learn(fold: Fold) -> list[Rule]:
        # A fresh context has no progress bars, which threads would fight over.
        return [as_rule(fitted, rows) for fitted in Context().run(fit, fold)]

    return in_threads(learn, folds, len(folds) if n_threads > 1 else 1)


def _before(sources: Mapping[str, Transitions], until: float | None) -> Mapping[str, Transitions]:
    """Return the sources' rows from before a time, since units often share their weather."""
    if until is None:
        return sources
    return {
        name: rows if rows.time is None else rows[rows.time < until]
        for name, rows in sources.items()
    }
