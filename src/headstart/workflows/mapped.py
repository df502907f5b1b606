"""Reading logs whose files have different columns and actions, with a table on each."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from headstart.data.labels import as_text
from headstart.data.layout import FILE_NAME
from headstart.data.linking import name_files
from headstart.data.read import read
from headstart.data.transitions import Transitions
from headstart.errors import HeadstartError, suggest
from headstart.transfer.mappings.mapping import TaskMapping
from headstart.transfer.mappings.sources import about_source


def read_mapped(
    files: Sequence[Any], keywords: Mapping[str, Any], tables: Mapping[str, Mapping[str, Any]]
) -> tuple[list[Transitions], dict[str, TaskMapping]]:
    """Return each file's transitions, and the mapping of each task that has one.

    Args:
        keywords: Those of `read`, for the target's file.
        tables: By a file's or a task's name, a `TaskMapping`'s arguments. A file's may also have
            `columns`, the keywords in which that file differs.
    """
    if not all(isinstance(file, Path) for file in files):
        raise HeadstartError("Mappings go by the logs' names, so give the logs as files.")
    given = {name: _mapping(name, table) for name, table in tables.items()}
    logs, mappings, known = [], {}, name_files(list(files))
    for file, name in zip(files, list(known), strict=True):
        own = dict(keywords)
        if (mapping := given.get(name)) is not None:
            own["state"] = _source_columns(mapping, own.get("state", ()))
        own |= tables.get(name, {}).get("columns", {})
        if own.get("task") in (None, "", FILE_NAME, [FILE_NAME], []):
            own["task"] = None
            rows = read(file, **own)
            left_out = {name: rows.left_out.get("", {})}
            rows = rows.replace(task=np.full(len(rows), name), left_out=left_out)
        else:
            rows = read(file, **own)
        logs.append(rows)
        assert rows.task is not None
        for task in map(as_text, np.unique(rows.task).tolist()):
            known.append(task)
            if (found := given.get(task) or mapping) is not None:
                mappings[task] = found
    for name in tables.keys() - set(known):
        raise HeadstartError(f'There is no file or task "{name}" to map. {suggest(name, known)}')
    return logs, mappings


def _mapping(name: str, table: Mapping[str, Any]) -> TaskMapping | None:
    arguments = {key: value for key, value in table.items() if key != "columns"}
    with about_source(name):
        return TaskMapping.of(arguments) if arguments else None


def _source_columns(mapping: TaskMapping, state: Sequence[str]) -> list[str]:
    """Return the columns that a source must have, for a target with these."""
    entries = [(name, mapping.state.get(name, name)) for name in state]
    names = [e.get("column", name) if isinstance(e, Mapping) else e for name, e in entries]
    return list(dict.fromkeys(name for name in names if isinstance(name, str)))
