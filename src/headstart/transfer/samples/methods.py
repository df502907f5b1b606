"""The sample-transfer methods, by name."""

from headstart.errors import HeadstartError, suggest
from headstart.transfer.models.generated import GeneratedRows
from headstart.transfer.samples.auto import Auto
from headstart.transfer.samples.base import SampleMethod
from headstart.transfer.samples.baselines import Alone, Pool
from headstart.transfer.samples.rivals import (
    ImportanceWeights,
    SharedDynamics,
    TargetCorrection,
    TaskColumn,
)
from headstart.transfer.samples.thesis import ForestModel, SampleTransfer

METHODS: dict[str, SampleMethod] = {
    "auto": Auto(),
    "alone": Alone(),
    "pool": Pool(),
    "random": SampleTransfer("random", by_relevance=False),
    "best": SampleTransfer("best", by_relevance=False),
    "compliance": SampleTransfer(by_relevance=False),
    "relevance": SampleTransfer(),
    "segments": SampleTransfer(segment=5),
    "learned-model": SampleTransfer(model=ForestModel()),
    "separate": SampleTransfer(separate=True),
    "task-column": TaskColumn(),
    "importance": ImportanceWeights(),
    "shared-dynamics": SharedDynamics(),
    "target-correction": TargetCorrection(),
    "bayes": GeneratedRows(),
}


def find_method(method: str | SampleMethod) -> SampleMethod:
    """Return the method of that name, or a configured method as it is."""
    if isinstance(method, SampleMethod):
        return method
    if not isinstance(method, str) or method not in METHODS:
        raise HeadstartError(f'There is no method "{method}". {suggest(str(method), METHODS)}')
    return METHODS[method]
