"""Saving a model of the logs, and learning one more unit's policy from it."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

from headstart.arrays import Seed
from headstart.data.read import read
from headstart.data.screening import examine
from headstart.data.transitions import Transitions
from headstart.errors import HeadstartError
from headstart.files import PathLike
from headstart.models.fleet import FleetModel
from headstart.transfer.transfer_fqi import TransferFQI
from headstart.workflows.fit import Fit, screen_aloud, split_tasks, try_judging
from headstart.workflows.remembering import Learned, note_reading, recall_keywords

ONLY_TASK = "all"
"""The name of the one unit in a log without tasks."""


def save_model(
    log: Transitions, keywords: Mapping[str, Any], gamma: float, path: PathLike, **settings: Any
) -> None:
    """Fit and write a model of every task, with the keywords of `read` that they were read by."""
    log = log.replace(preparation={**log.preparation, "reading": note_reading(keywords)})
    tasks = {ONLY_TASK: log} if log.task is None else log.by_task()
    # The policy's fit has already told what screening finds.
    FleetModel(**settings).fit(examine(tasks, gamma)[0]).save(path)


def read_beside(
    model: FleetModel, sources: Sequence[Any], given: Mapping[str, Any], gamma: float
) -> tuple[Transitions, dict[str, Any]]:
    """Return a log that is read as the model's was, and the keywords that this took."""
    rows = next(iter(model.tasks_.values()))
    if "action" not in given and "reading" not in rows.preparation:
        raise HeadstartError(
            "The model was saved from Python, and does not say how its log was read. "
            "Give the column flags, such as --state, --action and --reward."
        )
    sources = [io.BytesIO(s.read()) if isinstance(s, io.IOBase) else s for s in sources]
    learned = Learned(rows.columns, rows.actions, gamma, rows.preparation)
    keywords = recall_keywords(learned, sources[0], given)
    return read(sources, **keywords), keywords


def fit_from_model(
    model: FleetModel,
    log: Transitions | None,
    gamma: float,
    *,
    target: str | None = None,
    method: str = "auto",
    verdict: bool = False,
    seed: Seed = 0,
    n_jobs: int | None = -1,
) -> Fit:
    """Learn for the log's `target` or only task, or without a log for a new unit."""
    own, logs, said = log, [] if log is None else [log], list[str]()
    if log is not None and log.task is not None:
        if target is None and len(names := list(log.by_task())) != 1:
            raise HeadstartError("Say which of the log's tasks the policy is for with --target.")
        target, own, others = split_tasks(log, names[0] if target is None else target, hint="")
        said += ["The log's other tasks were not used: --model gives the sources."] * bool(others)
    if own is not None:
        passed, found = screen_aloud({**model.tasks_, "": own}, gamma, logs)
        own, said = passed[""], said + found
    learner = TransferFQI(gamma, method=method, n_jobs=n_jobs, random_state=seed).fit(own, model)
    return Fit(
        learner, logs, target, own, try_judging(learner, own, model) if verdict else None, said
    )
