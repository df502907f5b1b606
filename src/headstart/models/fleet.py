"""`FleetModel`: one model of what follows a decision, for every unit of a fleet."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from headstart.arrays import Seed
from headstart.compiled import count_threads, one_blas_thread
from headstart.data.columns import merge_columns
from headstart.data.labels import Vocabulary, as_text
from headstart.data.screening import screen_fleet
from headstart.data.transitions import Transitions, align
from headstart.errors import HeadstartError, suggest
from headstart.files import PathLike
from headstart.fitted import check_fitted
from headstart.models.file import read_model, write_model
from headstart.models.fitting import Fit
from headstart.models.space import Space
from headstart.models.unit import UnitModel

if TYPE_CHECKING:
    from headstart.models.simulator import UnitSimulator


class FleetModel(BaseEstimator):  # type: ignore[misc]
    """The next state, the reward and the ending, as they follow a decision in each unit.

    Once fitted, it can stand for the sources in `TransferFQI.fit` and `judge`.

    Args:
        n_jobs: The number of threads; -1 is every core. It never changes the result.
        random_state: A seed or generator.

    Attributes:
        tasks_: Each unit's rows, under common columns and actions. Units without any come last.
    """

    def __init__(self, *, n_jobs: int | None = -1, random_state: Seed = None) -> None:
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, tasks: Mapping[str, Transitions]) -> Self:
        """Learn from each unit's transitions, as `by_task()` gives them."""
        named = screen_fleet(_named(tasks), gamma=1.0)
        logged = _aligned({name: rows for name, rows in named.items() if rows.weight.any()})
        logs = [rows.decisions() for rows in logged.values()]
        rng = np.random.default_rng(self.random_state)
        with one_blas_thread():
            self.fit_ = Fit.of(Space.of_units(logs), logs, rng, count_threads(self.n_jobs))
        blank = next(iter(logged.values()))[:0]
        self.tasks_ = logged | {name: blank for name in named if name not in logged}
        return self

    def simulator(
        self,
        name: Any,
        *,
        gamma: float = 1.0,
        horizon: int | None = None,
        render_mode: str | None = None,
    ) -> "UnitSimulator":
        """Return one unit as a Gymnasium environment. A unit without rows is a typical one.

        Args:
            gamma: The discount that `roll_out` uses unless it is given one.
            horizon: The decisions after which an episode is cut off: by default the unit's
                longest logged episode, or 200 if its log has none.
            render_mode: "rgb_array" for `render` to return an image.
        """
        from headstart.models.simulator import UnitSimulator  # It waits for Gymnasium.

        place = self._place(name)
        logs = [rows for rows in self.tasks_.values() if rows.weight.any()]
        return UnitSimulator(
            self._unit(place),
            logs[place : place + 1] or logs,
            gamma=gamma,
            horizon=horizon,
            render_mode=render_mode,
        )

    def save(self, path: PathLike) -> None:
        """Write the model to a file that `FleetModel.load` reads. It holds every logged row."""
        check_fitted(self, "fit_")
        write_model(self.tasks_, self.fit_, path)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Return the model in a file. Loading runs no code, so any file is safe to try."""
        model = cls()
        model.tasks_, model.fit_ = read_model(path)
        return model

    def _place(self, name: Any) -> int:
        check_fitted(self, "fit_")
        if (place := Vocabulary(self.tasks_).find(name)) < 0:
            text = as_text(name)
            raise HeadstartError(f'There is no task "{text}". {suggest(text, self.tasks_)}')
        return place

    def _unit(self, place: int) -> UnitModel:
        fit, space = self.fit_, self.fit_.shared.space
        with one_blas_thread():
            if place < fit.n_units:
                return fit.unit(place)
            blank = space.holding([*self.tasks_.values()][place])
            joined = fit.with_new_unit(space, blank, np.random.default_rng(0), 1)
            assert joined is not None  # No rows can show what the model has no place for.
            return joined.unit(fit.n_units, corrected=False)


def _named(tasks: Any) -> dict[str, Transitions]:
    if not isinstance(tasks, Mapping):
        raise HeadstartError(
            f"`tasks` must be a dict from names to Transitions, as `by_task()` gives, not "
            f'{type(tasks).__name__}. For a single unit, give {{"its name": transitions}}.'
        )
    named = {as_text(name): rows for name, rows in tasks.items()}
    if len(named) < len(tasks) or "" in named:
        raise HeadstartError("Every task needs a name of its own.")
    for name, rows in named.items():
        if not isinstance(rows, Transitions):
            raise HeadstartError(
                f'Task "{name}" is a {type(rows).__name__}, not Transitions. '
                "Make them with `headstart.read` or `headstart.Transitions`."
            )
    return named


def _aligned(tasks: Mapping[str, Transitions]) -> dict[str, Transitions]:
    if not tasks:
        raise HeadstartError("There are no transitions to learn from.")
    first, *others = tasks
    for name in others:
        try:
            merge_columns([tasks[first].columns, tasks[name].columns])
        except HeadstartError as error:
            raise HeadstartError(f'Tasks "{first}" and "{name}": {error}') from None
    return dict(zip(tasks, align(list(tasks.values())), strict=True))
