"""Bringing every source under the target's columns and actions, before any is borrowed from."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from headstart.arrays import Seed
from headstart.data.labels import as_text
from headstart.data.transitions import Transitions
from headstart.errors import HeadstartError, suggest
from headstart.transfer.mappings.mapping import TaskMapping
from headstart.transfer.mappings.master import learn_mapping

Mappings = str | Mapping[Any, TaskMapping | Mapping[str, Any] | str] | None
"""None; "learn"; or by source name, a `TaskMapping`, a dict of its arguments or "learn"."""


def translate_sources(
    target: Transitions | None, sources: Mapping[str, Transitions], mappings: Mappings, rng: Seed
) -> dict[str, Transitions]:
    """Return the sources under the target's columns and actions; unmapped ones as they are.

    To see what was learned, call `find_mappings` first and pass its result here.
    """
    found = find_mappings(target, sources, mappings, rng)
    translated = dict(sources)
    for name, mapping in found.items():
        with about_source(name):
            translated[name] = mapping.translate(sources[name], _model(target, sources, found))
    return translated


def find_mappings(
    target: Transitions | None, sources: Mapping[str, Transitions], mappings: Mappings, rng: Seed
) -> dict[str, TaskMapping]:
    """Return the mapping of each source that has one, having learned those that were asked for.

    "learn" in place of a dict applies to every source that has other columns than the target, or
    none of its actions. Where the target has no rows, the first unmapped source stands in for it.
    """
    if mappings is None:
        return {}
    if mappings == "learn":
        mappings = dict.fromkeys(differing(target, sources), "learn")
    if not isinstance(mappings, Mapping):
        raise HeadstartError(f'`mappings` is "learn" or a dict by source name, not {mappings!r}.')
    names = {as_text(name): name for name in sources}
    for name in map(as_text, mappings):
        if name not in names:
            raise HeadstartError(f'There is no source "{name}" to map. {suggest(name, names)}')
    asked = {names[as_text(name)]: entry for name, entry in mappings.items()}
    found, rng = {}, np.random.default_rng(rng)
    for name, entry in asked.items():
        with about_source(name):
            if not isinstance(entry, str):
                found[name] = TaskMapping.of(entry)
            elif entry != "learn":
                raise HeadstartError(f'A mapping is a table or "learn", not "{entry}".')
            elif len(sources[name]):
                found[name] = learn_mapping(sources[name], _model(target, sources, asked), seed=rng)
    return found


def differing(target: Transitions | None, sources: Mapping[str, Transitions]) -> list[str]:
    """Return the sources that need a mapping."""
    return [name for name, rows in sources.items() if _differs(rows, _model(target, sources, {}))]


def _model(
    target: Transitions | None, sources: Mapping[str, Transitions], mapped: Mapping[str, Any]
) -> Transitions:
    """Return the rows that show what the target's columns and actions are."""
    if target is not None and len(target):
        return target
    for name, rows in sources.items():
        if name not in mapped and len(rows) and (target is None or not _differs(rows, target)):
            return rows
    if target is None:
        raise HeadstartError("A mapping needs rows of the target, or of a source laid out like it.")
    return target


def _differs(source: Transitions, target: Transitions) -> bool:
    ours, theirs = ({column.name for column in rows.columns} for rows in (target, source))
    shared = set(map(as_text, target.actions.tolist())) & set(map(as_text, source.actions.tolist()))
    return ours != theirs or (not shared and len(target.actions) > 0)


@contextmanager
def about_source(name: str) -> Iterator[None]:
    """Say, in any error from this block, whose mapping is at fault."""
    try:
        yield
    except HeadstartError as error:
        raise HeadstartError(f'The mapping of source "{name}": {error}') from error
