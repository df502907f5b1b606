"""A first, rough run of FQI, which tells the learner how noisy its problem is."""

from dataclasses import dataclass
from functools import cached_property

from headstart.approximators.forest.extra_trees import ForestFitter
from headstart.arrays import Floats
from headstart.learners.iteration import Iterated


@dataclass(frozen=True)
class Draft:
    """A default forest that has run through its draft stages."""

    fitter: ForestFitter
    iterated: Iterated

    @cached_property
    def errors(self) -> Floats:
        """The error in each row's target, when that row is held out."""
        return self.iterated.targets - self.fitter.regression.held_out(self.iterated.targets)
