"""RLlib's JSON batches: on each line, an object with a list for each of the steps' fields."""

import gzip
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from headstart.arrays import Bools
from headstart.data.columns import same_states
from headstart.data.content import LARGE, open_content
from headstart.data.decoding import as_utf8
from headstart.data.formats.packed_arrays import unpack_array
from headstart.data.formats.steps import Parts, Steps, as_transitions, join_parts, take
from headstart.data.json_tables import json_records
from headstart.data.sources import files_of
from headstart.data.transitions import Transitions
from headstart.errors import HeadstartError

_BATCH = re.compile(rb'"type"\s*:\s*"(Sample|MultiAgent)Batch"')
_NEEDED = ("obs", "actions", "rewards", "new_obs")


def is_rllib(path: Path) -> bool:
    """Return whether a file, or the first in a folder, starts with a batch."""
    first = files_of(path)[0]
    if not first.name.lower().removesuffix(".gz").endswith((".json", ".jsonl", ".ndjson")):
        return False
    with (gzip.open if first.suffix.lower() == ".gz" else open)(first, "rb") as file:
        return _BATCH.search(file.read(LARGE).replace(b"\0", b"")) is not None


def read_rllib(path: Path) -> Transitions:
    """Return the transitions in a file or folder. Of several policies, each is a task."""
    policies, batches = zip(*_batches(path), strict=True)
    fields = join_parts([_fields(batch) for batch in batches])
    policy = np.repeat(policies, [len(batch["rewards"]) for batch in batches])
    # Episodes run on from one batch into another, and several may be under way at once.
    keys = np.rec.fromarrays([policy, fields["eps_id"], fields["agent_index"]])
    _, first, episode = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(first[episode], kind="stable")
    fields = take(fields, order)
    state, action, next_state = (
        take(join_parts([dict(_parts(batch[name])) for batch in batches]), order)
        for name in ("obs", "actions", "new_obs")
    )
    last = fields["terminal"] | fields["truncated"]
    last |= np.append((np.diff(episode[order]) != 0) | ~_joins_up(state, next_state), True)
    steps = Steps(state, action, fields["rewards"], next_state, fields["terminal"], last)
    # For a continuous action RLlib logs a density, which may be above 1.
    is_chance = ((fields["probability"] > 0) & (fields["probability"] <= 1)).all()
    return as_transitions(
        steps,
        path,
        task=policy[order] if len(set(policies)) > 1 else None,
        probability=fields["probability"] if is_chance else None,
    )


def _batches(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each batch with the name of its policy, and its compressed fields unpacked."""
    for file in files_of(path):
        with open_content(file, str(file)) as data:
            text = as_utf8(data, str(file))[:].decode()
        for document in json_records(text, file):
            for policy, batch in document.get("policy_batches", {"": document}).items():
                if missing := [name for name in _NEEDED if name not in batch]:
                    raise HeadstartError(f'{file} has a batch of RLlib\'s with no "{missing[0]}".')
                packed = [name for name in _NEEDED if isinstance(batch[name], str)]
                batch.update({name: unpack_array(batch[name], file) for name in packed})
                if len(batch["rewards"]):
                    yield policy, batch


def _fields(batch: Mapping[str, Any]) -> Parts:
    """Return the fields of one value for each step, under the same names for every release."""
    count = len(batch["rewards"])

    def field(name: str, default: Any, kind: Any = None) -> np.ndarray:
        return np.broadcast_to(np.asarray(batch.get(name, default), kind), count)

    # Before Gymnasium, `dones` was also true at a time limit, and only the infos said so.
    infos = batch.get("infos") or [None] * count
    timed_out = [isinstance(info, dict) and info.get("TimeLimit.truncated") for info in infos]
    truncated = field("truncateds", timed_out if len(infos) == count else False, np.bool_)
    return {
        "rewards": field("rewards", None, np.float64),
        "terminal": field("terminateds", field("dones", False, np.bool_) & ~truncated, np.bool_),
        "truncated": truncated,
        "eps_id": field("eps_id", 0),
        "agent_index": field("agent_index", 0),
        "probability": field("action_prob", np.exp(field("action_logp", np.nan)), np.float64),
    }


def _parts(values: Any, name: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """Yield the arrays of a field: a list of values or of records, or a record of lists."""
    if isinstance(values, list) and isinstance(values[0], dict):
        values = {key: [record[key] for record in values] for key in values[0]}
    if isinstance(values, dict):
        for key in sorted(values):
            yield from _parts(values[key], f"{name}.{key}" if name else key)
    else:
        array = np.asarray(values)
        yield name, array.astype(np.float64) if array.dtype.kind == "O" else array


def _joins_up(state: Parts, next_state: Parts) -> Bools:
    """Return whether each step but the last ends in the state in which the next one starts."""
    joined = np.ones(len(next(iter(state.values()))) - 1, np.bool_)
    for name, values in state.items():
        if values.dtype.kind in "biuf":
            these, those = (side.reshape(len(side), -1) for side in (next_state[name], values))
            joined &= same_states(these[:-1], those[1:])
    return joined
