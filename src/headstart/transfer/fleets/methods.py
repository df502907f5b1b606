"""The fleet methods, by name."""

from collections.abc import Mapping
from dataclasses import dataclass

from headstart.approximators.features import Polynomial
from headstart.approximators.multi_task.learning import MultiTaskFeatures
from headstart.data.transitions import Transitions
from headstart.errors import HeadstartError, suggest
from headstart.learners.fqi import FQI
from headstart.transfer.fleets.base import FleetMethod, UnitFits
from headstart.transfer.fleets.separately import EachTask, Pooled
from headstart.transfer.fleets.shortlist import Shortlist
from headstart.transfer.fleets.together import Together


@dataclass(frozen=True)
class Default:
    """Transfer for each task, unless the regressor is one that fits the tasks together."""

    def fit_fleet(self, tasks: Mapping[str, Transitions], learner: FQI) -> UnitFits:
        """Choose a method, and fit the tasks with it."""
        together = isinstance(learner.regressor, MultiTaskFeatures)
        return (Together() if together else EachTask()).fit_fleet(tasks, learner)


FLEET_METHODS: dict[str, FleetMethod] = {
    "auto": Default(),
    "alone": EachTask("alone", Shortlist(max_sources=0)),
    "pool": Pooled(),
    "transfer": EachTask(),
    "features": Together(),
    "mtfl": Together(MultiTaskFeatures(refit=False)),
    "linear-mtfl": Together(MultiTaskFeatures(Polynomial(1), refit=False)),
    "transfer+features": Together(borrow="auto"),
}


def find_fleet_method(method: str | FleetMethod) -> FleetMethod:
    """Return the method of that name, or a configured method as it is."""
    if isinstance(method, FleetMethod):
        return method
    if not isinstance(method, str) or method not in FLEET_METHODS:
        hint = suggest(str(method), FLEET_METHODS)
        raise HeadstartError(f'There is no fleet method "{method}". {hint}')
    return FLEET_METHODS[method]
