"""What `Transitions` hold and Minari has no place for: where it is put, and how it comes back.

Each step's weight, task and so on go under `infos`. Names go in the metadata. Partial rows, which
would be false transitions to other tools, go in a file that Minari does not open.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from headstart.data.columns import Column
from headstart.data.formats.hdf5 import open_hdf5
from headstart.data.formats.steps import Parts
from headstart.data.transitions import Transitions

NOTES = "headstart"
"""Our key in the metadata."""
PARTIAL_FILE = "partial_rows.hdf5"

_AS_NAMED = ("weight", "probability", "duration", "time", "task", "episode", "baseline")
STEP_INFOS = {name: name for name in _AS_NAMED}
STEP_INFOS |= {"allowed": "action_mask", "next_allowed": "next_action_mask"}
"""The key under `infos` of each attribute."""
_PARTIAL = ("state", "action_index", "reward", "next_state", "terminal", "has_reward", "has_next")


def take_notes(rows: Transitions) -> tuple[Parts, Parts, dict[str, Any]]:
    """Return the infos of each step, the arrays of the partial rows, and our metadata."""
    infos, partial, labels = {}, {}, {}
    sides = [rows] if rows.partial is None else [rows, rows.partial]
    for name, key in STEP_INFOS.items():
        if getattr(rows, name) is None:
            continue
        values = np.concatenate([getattr(side, name) for side in sides])
        if values.dtype.kind not in "biuf":
            texts, values = np.unique(values.astype(str), return_inverse=True)
            labels[key] = texts.tolist()
        values = values.astype(np.int8) if values.ndim == 2 else values  # Gymnasium's masks.
        infos[key], partial[key] = values[: len(rows)], values[len(rows) :]
    partial |= {name: getattr(sides[-1], name) for name in _PARTIAL}
    notes = {
        "columns": [[column.name, column.categories] for column in rows.columns],
        "actions": rows.actions.tolist(),
        "labels": labels,
        "is_stream": bool(rows.is_stream),
        "usual_step": rows.usual_step and float(rows.usual_step),
        "has_partial_rows": rows.partial is not None,
    }
    return infos, {} if rows.partial is None else partial | {"places": rows.places}, notes


def restore(rows: Transitions, infos: Parts, notes: Mapping[str, Any], folder: Path) -> Transitions:
    """Return the rows of a data set of ours as they were before they were written."""
    columns = tuple(Column(name, text and tuple(text)) for name, text in notes["columns"])
    if len(columns) != len(rows.columns):
        raise ValueError("its column names do not match its states")
    actions = np.array(notes["actions"])
    rows = Transitions(
        rows.state,
        actions[rows.action],
        rows.reward,
        rows.next_state,
        rows.terminal,
        actions=actions,
        columns=columns,
        **{"episode": rows.episode} | _attributes(infos, notes),
    ).replace(is_stream=notes.get("is_stream", False), usual_step=notes.get("usual_step"))
    if not notes.get("has_partial_rows"):
        return rows
    with open_hdf5(folder / PARTIAL_FILE) as file:
        stored = {name: values[()] for name, values in file.items()}
    if len(set(map(len, stored.values()))) > 1:
        raise ValueError("the arrays of its partial rows differ in length")
    partial = rows.replace(
        **{name: stored[name] for name in _PARTIAL}, **_attributes(stored, notes)
    )
    return rows.with_partial(partial, stored["places"])


def _attributes(infos: Parts, notes: Mapping[str, Any]) -> dict[str, Any]:
    found = {}
    for name, key in STEP_INFOS.items():
        if (values := infos.get(key)) is not None:
            texts = notes.get("labels", {}).get(key)
            values = values if texts is None else np.array(texts)[values]
            found[name] = values != 0 if values.ndim == 2 else values
    return found
