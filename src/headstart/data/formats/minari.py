"""Minari data sets, in HDF5, Arrow or Parquet. Reading and writing them needs no Minari."""

import json
import secrets
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from headstart.data.columns import Column
from headstart.data.formats.episodes import Episode, join_episodes, open_hdf5
from headstart.data.transitions import Transitions
from headstart.errors import HeadstartError
from headstart.extras import import_extra

MINARI_VERSION = "0.5.3"
"""The release whose layout is written."""


def read_minari(folder: Path) -> Transitions:
    """Return the transitions in a data set's `data` folder."""
    metadata = json.loads((folder / "metadata.json").read_bytes())
    space = json.loads(metadata["observation_space"])
    if metadata.get("data_format", "hdf5") == "hdf5":
        with open_hdf5(folder / "main_data.hdf5") as file:
            names = sorted(file, key=lambda name: int(name.removeprefix("episode_")))
            episodes = [_episode(file[name], space, slice(None)) for name in names]
    else:
        parts = [part for part in folder.iterdir() if part.name.isdecimal()]
        parts.sort(key=lambda part: int(part.name))
        # The last row is padding, apart from its state.
        episodes = [_episode(_read_part(part), space, slice(-1)) for part in parts]
    if len(episodes) < metadata.get("total_episodes", 0):
        raise ValueError(f"only {len(episodes)} of {metadata['total_episodes']} episodes are there")
    transitions = join_episodes(episodes, folder.parent)
    if ours := metadata.get("headstart"):
        columns = tuple(Column(name, text and tuple(text)) for name, text in ours["columns"])
        if len(columns) != len(transitions.columns):
            raise ValueError("its column names do not match its states")
        actions = np.array(ours["actions"])[transitions.actions]
        transitions = transitions.replace(columns=columns, actions=actions)
    return transitions


def write_minari(rows: Transitions, path: Path) -> None:
    """Write a new data set with Box states and Discrete actions, and weights under `infos`."""
    h5py = import_extra("h5py", "hdf5")
    if path.exists():
        raise HeadstartError(f"{path} exists already. Name a new folder for the data set.")
    rows = rows[np.argsort(rows.episode_index(), kind="stable")]
    # Minari stores each state once, so an episode ends wherever the rows do not join up.
    joined = rows.replace(episode=None).episode_index()
    starts = np.flatnonzero((np.diff(joined) != 0) | (np.diff(rows.episode_index()) != 0)) + 1
    draft = path.parent / f".{secrets.token_hex(8)}.part"
    try:
        (draft / "data").mkdir(parents=True)
        with h5py.File(draft / "data" / "main_data.hdf5", "w", track_order=True) as file:
            for number, steps in enumerate(np.split(np.arange(len(rows)), starts)):
                _write_episode(file.create_group(f"episode_{number}"), number, rows[steps])
        metadata = _metadata(rows, len(starts) + 1, path.name)
        (draft / "data" / "metadata.json").write_text(json.dumps(metadata), encoding="utf-8")
        draft.rename(path)
    except OSError as error:
        raise HeadstartError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _read_part(folder: Path) -> dict[str, Any]:
    files = sorted(folder.glob("part-*"), key=lambda file: (len(file.name), file.name))
    read = pl.read_parquet if files[0].suffix == ".parquet" else pl.read_ipc
    return {c.name: c for c in pl.concat([read(file.read_bytes()) for file in files])}


def _episode(stored: Any, space: Mapping[str, Any], steps: slice) -> Episode:
    actions, rewards, terminal = (
        np.asarray(stored[name])[steps] for name in ("actions", "rewards", "terminations")
    )
    return Episode(dict(_leaves(stored["observations"], space, "")), actions, rewards, terminal)


def _leaves(stored: Any, space: Mapping[str, Any], name: str) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the arrays of a state, nested as its space says. Dict parts come sorted by name."""
    arrow = isinstance(stored, pl.Series)
    if space["type"] in ("Box", "Discrete", "MultiDiscrete", "MultiBinary"):
        if len(space.get("shape", ())) > 1 and space["dtype"] == "uint8":
            raise HeadstartError("The states are images. Reduce each to a few features first.")
        yield name, np.asarray(stored, dtype=np.float64)
    elif space["type"] == "Tuple":
        for at, part in enumerate(space["subspaces"]):
            inner = stored.struct.field(str(at)) if arrow else stored[f"_index_{at}"]
            yield from _leaves(inner, part, f"{name}_{at}" if name else f"x{at}")
    elif space["type"] == "Dict":
        for key, part in sorted(space["subspaces"].items()):
            inner = stored.struct.field(key) if arrow else stored[key]
            yield from _leaves(inner, part, f"{name}.{key}" if name else key)
    else:
        raise HeadstartError(f"The states are in a {space['type']} space, which is not read.")


def _write_episode(group: Any, number: int, rows: Transitions) -> None:
    group.attrs.update(id=number, total_steps=len(rows))
    group["observations"] = np.vstack([rows.state, rows.next_state[-1:]])
    group["actions"] = rows.action_index
    group["rewards"] = rows.reward
    group["terminations"] = rows.terminal
    group["truncations"] = (np.arange(len(rows)) == len(rows) - 1) & ~rows.terminal
    group["infos/weight"] = np.append(rows.weight, 0)


def _metadata(rows: Transitions, n_episodes: int, name: str) -> dict[str, Any]:
    width = len(rows.columns)
    box = {"type": "Box", "dtype": "float64", "shape": [width]}
    discrete = {"type": "Discrete", "dtype": "int64", "start": 0, "n": len(rows.actions)}
    return {
        "dataset_id": name,
        "total_episodes": n_episodes,
        "total_steps": len(rows),
        "data_format": "hdf5",
        "minari_version": MINARI_VERSION,
        "observation_space": json.dumps(box | {"low": [-np.inf] * width, "high": [np.inf] * width}),
        "action_space": json.dumps(discrete),
        "headstart": {
            "columns": [[column.name, column.categories] for column in rows.columns],
            "actions": rows.actions.tolist(),
        },
    }
