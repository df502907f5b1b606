"""Reading Minari data sets, in HDF5, Arrow or Parquet, without Minari.

States and actions are taken apart as they are stored. The spaces in the metadata may be absent, and
making the environment in order to learn them would run whatever code the data set names.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from headstart.data.formats.hdf5 import open_hdf5
from headstart.data.formats.minari_notes import NOTES, STEP_INFOS, restore
from headstart.data.formats.steps import Parts, Steps, as_transitions, join_parts, last_steps, take
from headstart.data.transitions import Transitions
from headstart.errors import HeadstartError

_JPEG = b"\xff\xd8\xff"
_IMAGES = "The states are images. Reduce each to a few features first."


@dataclass(frozen=True)
class _Episode:
    """T actions and outcomes, with T + 1 states and infos."""

    states: Parts
    actions: Parts
    outcomes: Parts
    infos: Parts


def read_minari(folder: Path) -> Transitions:
    """Return the transitions in a data set's `data` folder."""
    metadata = json.loads((folder / "metadata.json").read_bytes())
    keys = STEP_INFOS.values() if NOTES in metadata else ["action_mask"]
    if metadata.get("data_format", "hdf5") == "hdf5":
        with open_hdf5(folder / "main_data.hdf5") as file:
            names = sorted(file, key=lambda name: int(name.removeprefix("episode_")))
            episodes = [_episode(file[name], slice(None), keys) for name in names]
    else:
        parts = [part for part in folder.iterdir() if part.name.isdecimal()]
        parts.sort(key=lambda part: int(part.name))
        # The last row is padding, apart from its state.
        episodes = [_episode(_read_part(part), slice(-1), keys) for part in parts]
    if len(episodes) < metadata.get("total_episodes", 0):
        raise ValueError(f"only {len(episodes)} of {metadata['total_episodes']} episodes are there")
    if not episodes:
        raise HeadstartError(f"{folder.parent} holds no transitions.")
    outcomes = join_parts([episode.outcomes for episode in episodes])
    steps = Steps(
        join_parts([take(episode.states, slice(-1)) for episode in episodes]),
        join_parts([episode.actions for episode in episodes]),
        outcomes["rewards"],
        join_parts([take(episode.states, slice(1, None)) for episode in episodes]),
        outcomes["terminations"].reshape(-1) != 0,
        last_steps([len(episode.outcomes["rewards"]) for episode in episodes]),
    )
    if NOTES in metadata:
        infos = join_parts([take(episode.infos, slice(-1)) for episode in episodes])
        return restore(as_transitions(steps, folder.parent), infos, metadata[NOTES], folder)
    first = json.loads(metadata.get("action_space", "{}")).get("start", 0)
    return as_transitions(steps, folder.parent, **_masks(episodes, steps, first))


def _read_part(folder: Path) -> dict[str, Any]:
    files = sorted(folder.glob("part-*"), key=lambda file: (len(file.name), file.name))
    read = pl.read_parquet if files[0].suffix == ".parquet" else pl.read_ipc
    return pl.concat([read(file.read_bytes()) for file in files]).to_dict()


def _episode(stored: Any, steps: slice, keys: Any) -> _Episode:
    infos = _members(stored["infos"]) if "infos" in stored else None
    return _Episode(
        dict(_leaves(stored["observations"])),
        take(dict(_leaves(stored["actions"])), steps),
        {name: np.asarray(stored[name])[steps] for name in ("rewards", "terminations")},
        {key: np.asarray(infos[key]) for key in keys if infos and key in infos},
    )


def _members(stored: Any) -> Mapping[str, Any] | None:
    """Return the parts of an Arrow struct or an HDF5 group; None for an array."""
    if isinstance(stored, pl.Series):
        return stored.struct.unnest().to_dict() if stored.dtype == pl.Struct else None
    return stored if hasattr(stored, "keys") else None


def _leaves(stored: Any, name: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """Yield the arrays of a state or action: a Tuple's in order, and a Dict's sorted by name."""
    if (members := _members(stored)) is None:
        values = np.asarray(stored)
        if values.dtype in (object, np.uint8) and len(values) and _is_jpeg(values[0]):
            raise HeadstartError(_IMAGES)
        yield name, values
        return
    places = {key.removeprefix("_index_"): key for key in members}
    if set(places) == set(map(str, range(len(places)))):
        for at in range(len(places)):
            yield from _leaves(members[places[str(at)]], f"{name}_{at}" if name else f"x{at}")
    else:
        for key in sorted(members):
            yield from _leaves(members[key], f"{name}.{key}" if name else key)


def _is_jpeg(cell: Any) -> bool:
    data = cell.tobytes() if isinstance(cell, np.ndarray) else cell
    return isinstance(data, bytes) and data.startswith(_JPEG) and b"JFIF" in data[:16]


def _masks(episodes: list[_Episode], steps: Steps, first: Any) -> dict[str, Any]:
    """Return which actions were legal, if an `action_mask` says so and the actions keep to it."""
    found = [e.infos.get("action_mask", e.states.get("action_mask")) for e in episodes]
    masks = [mask != 0 for mask in found if mask is not None and mask.ndim == 2]
    taken = steps.action.get("", np.empty((0, 0)))
    if len(masks) < len(episodes) or taken.ndim > 1 or taken.dtype.kind not in "iu":
        return {}
    allowed = np.concatenate([mask[:-1] for mask in masks])
    actions = first + np.arange(allowed.shape[1])
    if len(allowed) != len(taken) or not (allowed & (taken[:, None] == actions)).any(axis=1).all():
        return {}
    next_allowed = np.concatenate([mask[1:] for mask in masks])
    return {"actions": actions, "allowed": allowed, "next_allowed": next_allowed}
