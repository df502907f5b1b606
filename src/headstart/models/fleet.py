"""`FleetModel`: one model of what follows a decision, for every unit of a fleet."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from headstart.arrays import Seed
from headstart.compiled import count_threads, one_blas_thread
from headstart.data.labels import as_text
from headstart.data.transitions import Transitions, align
from headstart.errors import HeadstartError, suggest
from headstart.models.fitting import Fit, ModelledUnit
from headstart.models.space import Space


class FleetModel(BaseEstimator):  # type: ignore[misc]
    """The next state, the reward and the ending, as they follow a decision in each unit.

    Args:
        n_jobs: The number of threads; -1 is every core. It never changes the result.
        random_state: A seed or generator.

    Attributes:
        tasks_: Each unit's decisions, under common columns and actions.
    """

    def __init__(self, *, n_jobs: int | None = -1, random_state: Seed = None) -> None:
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, tasks: Mapping[str, Transitions]) -> Self:
        """Learn from each unit's transitions, as `by_task()` gives them."""
        logs = align([rows.decisions() for rows in tasks.values()])
        self.tasks_ = dict(zip(map(as_text, tasks), logs, strict=True))
        rng = np.random.default_rng(self.random_state)
        with one_blas_thread():
            self.fit_ = Fit.of(Space.of_units(logs), logs, rng, count_threads(self.n_jobs))
        return self

    def unit(self, name: Any) -> ModelledUnit:
        """Return one unit's model."""
        if (text := as_text(name)) not in self.tasks_:
            raise HeadstartError(f'There is no task "{text}". {suggest(text, self.tasks_)}')
        with one_blas_thread():
            return self.fit_.modelled(list(self.tasks_).index(text))
