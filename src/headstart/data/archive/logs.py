"""Aligned logs in a file. Where they were read from, and what was left out, is not kept."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from headstart.arrays import Floats
from headstart.data.archive.container import Arrays, Header, require
from headstart.data.archive.layout import describe_layout, rebuild_layout, rebuild_preparation
from headstart.data.columns import Columns
from headstart.data.labels import as_text, index_labels
from headstart.data.limits import MOST_TEXT_BYTES
from headstart.data.transitions import Transitions

_UNSAVED = frozenset({"actions", "origin_row", "_places"})
_LABELLED = ("episode", "task", "baseline")


def describe_logs(logs: Mapping[str, Transitions], arrays: Arrays) -> Header:
    """Return the header of logs with the same columns and actions, and add to `arrays`."""
    first, described = next(iter(logs.values())), {}
    preparations: dict[str, int] = {}
    for at, (name, rows) in enumerate(logs.items()):
        text = json.dumps(dict(rows.preparation))
        described[name] = {
            "preparation": preparations.setdefault(text, len(preparations)),
            "usual_step": rows.usual_step,
            "is_stream": bool(rows.is_stream),
            "rows": _describe_rows(rows, f"tasks/{at}/", arrays),
        }
        if rows.partial is not None:
            arrays[f"tasks/{at}/places"] = rows.places
            partial = _describe_rows(rows.partial, f"tasks/{at}/partial/", arrays)
            described[name]["partial"] = partial
    shared = {"preparations": list(map(json.loads, preparations)), "tasks": described}
    return describe_layout(first.columns, first.actions) | shared


def rebuild_logs(header: Header, arrays: Arrays) -> dict[str, Transitions]:
    """Return the logs in an untrusted file."""
    columns, actions = rebuild_layout(header)
    preparations = [rebuild_preparation(entry, columns) for entry in header["preparations"]]
    states, masks = np.zeros((0, len(columns))), np.zeros((0, len(actions)), np.bool_)
    plain = Transitions(states, actions[:0], [], states, [], actions=actions, columns=columns)
    numbers = dict.fromkeys(("time", "probability"), np.zeros(0))
    full = plain.replace(**numbers, allowed=masks, next_allowed=masks)
    logs = {}
    for at, (name, entry) in enumerate(header["tasks"].items()):
        step = entry["usual_step"]
        require(step is None or 0 < step < np.inf, "a task's step is out of range")
        blank = plain.replace(
            preparation=preparations[entry["preparation"]],
            usual_step=step,
            is_stream=bool(entry["is_stream"]),
        ).trusting()
        rows = _rebuild_rows(blank, full, entry["rows"], f"tasks/{at}/", arrays)
        require((rows.action_index >= 0).all(), "a row has no action")
        if "partial" in entry:
            partial = _rebuild_rows(blank, full, entry["partial"], f"tasks/{at}/partial/", arrays)
            places = arrays[f"tasks/{at}/places"]
            is_near = (places >= -1) & (places < len(rows) - 0.5)
            require(places.shape == (len(partial),) and is_near.all(), "a row is out of place")
            rows = rows.with_partial(partial, places)
            rows.decisions()  # Fails where the two do not go together.
        logs[name] = rows
    return logs


def _per_row(rows: Transitions) -> Arrays:
    found = vars(rows).items()
    return {name: a for name, a in found if isinstance(a, np.ndarray) and name not in _UNSAVED}


def _describe_rows(rows: Transitions, prefix: str, arrays: Arrays) -> Header:
    """Return the name of each array, with the labels that it indexes if it held text."""
    described: Header = {}
    for name, values in _per_row(rows).items():
        described[name] = None
        if values.dtype.kind not in "biuf":
            labels, values = index_labels(values, name)
            is_plain = labels.dtype.kind in "biuf"
            described[name] = [one if is_plain else as_text(one) for one in labels.tolist()]
        arrays[prefix + name] = values.astype(np.int64) if name == "action_index" else values
    return described


def _rebuild_rows(
    blank: Transitions, full: Transitions, entry: Header, prefix: str, arrays: Arrays
) -> Transitions:
    """Return rows with every array of `blank`, and any of those that `full` has too."""
    require(_per_row(blank).keys() <= entry.keys(), "a task lacks part of its rows")
    count, patterns = len(arrays[prefix + "reward"]), _per_row(full)
    found: dict[str, Any] = {}
    for name, labels in entry.items():
        values = arrays[prefix + name]
        if name in _LABELLED:
            require(values.shape == (count,) and np.isfinite(values).all(), f"`{name}` is off")
            found[name] = values if labels is None else _labelled(labels, values)
            continue
        shape, dtype = (count, *patterns[name].shape[1:]), patterns[name].dtype
        require((values.shape, values.dtype) == (shape, dtype), f"`{name}` is off")
        found[name] = values != 0 if dtype == np.bool_ else values
    rows = blank.replace(**found)
    amounts = (rows.reward[rows.has_reward], rows.weight, rows.duration, rows.time)
    require(
        all(values is None or np.isfinite(values).all() for values in amounts)
        and ((rows.weight >= 0) & (rows.duration > 0)).all()
        and ((rows.action_index >= -1) & (rows.action_index < len(rows.actions))).all()
        and all(_are_states(states, rows.columns) for states in (rows.state, rows.next_state)),
        "a logged number is out of range",
    )
    return rows


def _labelled(labels: list[Any], index: np.ndarray) -> np.ndarray:
    require(all(isinstance(label, str | int | float) for label in labels), "a label is off")
    longest = max((len(str(label)) for label in labels), default=0)
    require(longest * max(len(index), len(labels)) <= MOST_TEXT_BYTES, "a label is too long")
    require(index.dtype.kind in "iu", "a label is off")
    return np.asarray(np.array(labels or [""])[index])


def _are_states(states: Floats, columns: Columns) -> bool:
    return not np.isinf(states).any() and all(
        np.isin(codes[~np.isnan(codes)], range(len(column.categories))).all()
        for column, codes in zip(columns, states.T, strict=True)
        if column.categories is not None
    )
