"""`TransferFQI`: a policy for one task, with the help of others' rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from headstart.arrays import Floats, Seed
from headstart.compiled import count_threads
from headstart.data.labels import as_text
from headstart.data.privacy import hide_private
from headstart.data.screening import screen_transfer
from headstart.data.transitions import Transitions, align
from headstart.errors import HeadstartError
from headstart.learners.base import Learner, check_gamma
from headstart.learners.completion import complete
from headstart.learners.fqi import FQI
from headstart.learners.level import Level
from headstart.transfer.from_model import Sources, open_sources
from headstart.transfer.mappings.sources import Mappings, find_mappings, translate_sources
from headstart.transfer.samples.auto import Auto
from headstart.transfer.samples.base import TARGET, SampleMethod, SourceUse
from headstart.transfer.samples.baselines import Alone
from headstart.transfer.samples.methods import find_method
from headstart.transfer.untried import untried_actions


class TransferFQI(Learner):
    """Fitted Q-iteration on a target's rows and those worth borrowing from sources.

    Args:
        gamma: The discount, from 0 to 1.
        method: How to borrow: a name such as "auto", "alone", "pool", "compliance" or
            "relevance", or a configured method.
        mappings: For sources whose columns or actions differ from the target's: "learn", or a
            dict from source names to a `TaskMapping`, the dict that describes one, or "learn".
        regressor: As for `FQI`, like the remaining arguments.

    Attributes:
        policy_: The fitted `Policy`.
        choice_: Which candidate became the policy, and why, as for `FQI`.
        untried_actions_: The actions that only sources logged, and that the policy recommends in
            some of the target's own or borrowed states.
        sources_: What became of each source, as a `SourceUse`.
        mappings_: The `TaskMapping` of each source that has one.
        transitions_: The rows that were learned from, weighted, with their origin as the task.
        learner_: The `FQI` that was fitted on them.
    """

    def __init__(
        self,
        gamma: float,
        *,
        method: str | SampleMethod = "auto",
        mappings: Mappings = None,
        regressor: Any = None,
        n_iterations: int | None = None,
        safe: bool = True,
        replay: bool = True,
        n_jobs: int | None = -1,
        random_state: Seed = None,
    ) -> None:
        self.gamma = gamma
        self.method = method
        self.mappings = mappings
        self.regressor = regressor
        self.n_iterations = n_iterations
        self.safe = safe
        self.replay = replay
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, target: Transitions | None, sources: Sources) -> Self:
        """Learn a policy for the target, which is None or empty for a unit with no rows yet.

        Args:
            sources: The other tasks' rows by name, or a `FleetModel` of them. The default method
                starts from that model, and the others use the rows that it holds.
        """
        method = find_method(self.method)
        target, sources, model = open_sources(target, sources)
        _check_types(target, sources)
        check_gamma(self.gamma, None)
        target, sources = screen_transfer(target, sources, self.gamma)
        rng = np.random.default_rng(self.random_state)
        target = None if target is None else complete(target, self.gamma)
        sources = complete_each(sources, self.gamma)
        self.mappings_ = find_mappings(target, sources, self.mappings, rng)
        if isinstance(method, Auto) and model is not None and not self.mappings_:
            method = replace(method, model=model)
        target, sources = align_tasks(
            target, translate_sources(target, sources, self.mappings_, rng)
        )
        level = Level()
        if isinstance(method, Auto) and method.model is None and sources:
            level = Level.shared([target, *sources.values()], self.gamma, self.n_iterations)
        target, sources = level.remove(target), {n: level.remove(s) for n, s in sources.items()}
        # The learner keeps the seed itself, so that borrowing nothing gives exactly `FQI`.
        borrowed = (method if sources else Alone()).transfer(
            target, sources, rng.spawn(1)[0], count_threads(self.n_jobs)
        )
        settings = self.get_params(deep=False)
        del settings["method"], settings["mappings"]
        if borrowed.regressor is not None:
            if self.regressor is not None:
                raise HeadstartError("This method brings its own regressor. Leave that unset.")
            settings["regressor"] = borrowed.regressor
        self.sources_ = {n: _on_whole(use, sources.get(n)) for n, use in borrowed.sources.items()}
        rows = borrowed.transitions
        self.transitions_ = rows.replace(reward=rows.reward + level.reward).set_partial_aside()
        self.learner_ = FQI(**settings).fit(rows.trusting(), unit=borrowed.unit)
        values = level.restore(self.learner_.policy_.q_function)
        self.policy_ = self.learner_.policy_ = replace(self.learner_.policy_, q_function=values)
        self.converged_, self.choice_ = self.learner_.converged_, self.learner_.choice_
        self.untried_actions_ = untried_actions(self.policy_, target, rows)
        return self

    @property
    def shares_(self) -> dict[str, float]:
        """Each source's share of the borrowed rows."""
        total = sum(use.effective_rows for use in self.sources_.values())
        return {name: use.effective_rows / (total or 1) for name, use in self.sources_.items()}

    @property
    def compliance_(self) -> dict[str, float]:
        """Each source's normalised compliance, for the methods that measure it."""
        uses = self.sources_.items()
        return {name: use.compliance for name, use in uses if use.compliance is not None}

    @property
    def relevance_(self) -> dict[str, Floats]:
        """The relevance of each source's rows, for the methods that measure it."""
        uses = self.sources_.items()
        return {name: use.relevance for name, use in uses if use.relevance is not None}


def complete_each(sources: Mapping[str, Transitions], gamma: float) -> dict[str, Transitions]:
    """Return the sources with their partial rows filled in, so that any method can use them."""
    completed = {}
    for name, rows in sources.items():
        try:
            completed[name] = complete(rows, gamma)
        except HeadstartError as error:
            raise HeadstartError(f'Source "{name}": {error}') from None
    return completed


def _on_whole(use: SourceUse, rows: Transitions | None) -> SourceUse:
    """Return what became of a source's whole transitions, which are the rows that users count."""
    if rows is None or len(rows) != use.rows:
        return use
    relevance = None if use.relevance is None else use.relevance[rows.is_whole]
    return replace(use, weight=use.weight[rows.is_whole], relevance=relevance)


def _check_types(target: Any, sources: Any) -> None:
    given = [] if target is None else [target]
    if not isinstance(sources, Mapping) or not all(
        isinstance(part, Transitions) for part in (*given, *sources.values())
    ):
        raise HeadstartError(
            "`target` must be Transitions, and `sources` a dict from names to Transitions, "
            "as `by_task()` gives, or a FleetModel."
        )


def align_tasks(
    target: Transitions | None, sources: Mapping[str, Transitions]
) -> tuple[Transitions, dict[str, Transitions]]:
    """Return the target, and the sources that have rows, under the same columns and actions.

    A category that only one source has becomes unknown, so that no learner can pass it on.
    """
    named = {as_text(name): rows for name, rows in sources.items() if rows.weight.any()}
    if TARGET in named:
        raise HeadstartError("Every source needs a name.")
    if target is None:
        if not named:
            raise HeadstartError("There are no transitions to learn from.")
        target = next(iter(named.values()))[:0]
    target, *parts = align([target, *named.values()])
    return hide_private(target, dict(zip(named, parts, strict=True)))
