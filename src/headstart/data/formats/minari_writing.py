"""Writing `Transitions` as a data set that Minari lists and loads."""

import json
import re
import secrets
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from headstart.data.formats.minari_notes import NOTES, PARTIAL_FILE, take_notes
from headstart.data.formats.steps import Parts, take
from headstart.data.sources import minari_root
from headstart.data.transitions import Transitions
from headstart.errors import HeadstartError
from headstart.extras import import_extra

MINARI_VERSION = "0.5.3"
"""The release whose layout is written."""

_ID = re.compile(r"([-\w][-\w/]*[-\w]/)?[-\w]+-v\d+")


def write_minari(rows: Transitions, path: Path) -> None:
    """Write a new data set with Box states and Discrete actions."""
    h5py = import_extra("h5py", "hdf5")
    path = path.expanduser()
    if path.exists():
        raise HeadstartError(f"{path} exists already. Name a new folder for the data set.")
    name, rows = _dataset_id(path), rows.set_partial_aside()
    if not len(rows):
        raise HeadstartError("There are no transitions to write.")
    rows = _by_episode(rows)
    # Minari stores each state once, so an episode ends wherever the rows do not join up.
    joined = rows.replace(episode=None).episode_index()
    starts = np.flatnonzero((np.diff(joined) != 0) | (np.diff(rows.episode_index()) != 0)) + 1
    infos, partial, notes = take_notes(rows)
    draft = path.parent / f".{secrets.token_hex(8)}.part"
    try:
        (data := draft / "data").mkdir(parents=True)
        with h5py.File(data / "main_data.hdf5", "w", track_order=True) as file:
            for number, steps in enumerate(map(slice, [0, *starts], [*starts, len(rows)])):
                group = file.create_group(f"episode_{number}")
                group.attrs.update(id=number, total_steps=steps.stop - steps.start)
                group.update(_episode(rows, steps, take(infos, steps)))
        if partial:
            with h5py.File(data / PARTIAL_FILE, "w") as file:
                file.update(partial)
        size = sum(file.stat().st_size for file in data.iterdir())
        metadata = _metadata(rows, len(starts) + 1, name, size) | {NOTES: notes}
        (data / "metadata.json").write_text(json.dumps(metadata), encoding="utf-8")
        draft.rename(path)
        for namespace in path.absolute().parents[: name.count("/")]:
            if not (mark := namespace / "namespace_metadata.json").exists():
                mark.write_text("{}")
    except OSError as error:
        raise HeadstartError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _dataset_id(path: Path) -> str:
    """Return the id under which Minari looks for a folder: its path within Minari's own."""
    place, root = path.resolve(), minari_root().resolve()
    if not place.is_relative_to(root):
        return path.name if _ID.fullmatch(path.name) else re.sub(r"[^-\w]", "_", path.name) + "-v0"
    if not _ID.fullmatch(name := place.relative_to(root).as_posix()):
        raise HeadstartError(
            f'Minari could list none of its data sets beside one named "{name}". Use letters, '
            'digits, - and _, and end in a version, as in "fleet/homes-v0".'
        )
    return name


def _by_episode(rows: Transitions) -> Transitions:
    """Return each episode's rows together, and the episodes in the order in which they start."""
    _, first, episode = np.unique(rows.episode_index(), return_index=True, return_inverse=True)
    order = np.argsort(first[episode], kind="stable")
    return rows if (np.diff(order) > 0).all() else rows[order]


def _episode(rows: Transitions, steps: slice, infos: Parts) -> Parts:
    """Return an episode's arrays. The final state has an entry of the infos too."""
    terminal = rows.terminal[steps]
    finals = {key: np.zeros_like(values[-1:]) for key, values in infos.items()}
    if "action_mask" in infos:
        finals["action_mask"] = infos.get("next_action_mask", finals["action_mask"] + 1)[-1:]
    return {
        "observations": np.vstack([rows.state[steps], rows.next_state[steps][-1:]]),
        "actions": rows.action_index[steps],
        "rewards": rows.reward[steps],
        "terminations": terminal,
        "truncations": (np.arange(len(terminal)) == len(terminal) - 1) & ~terminal,
    } | {f"infos/{key}": np.concatenate([infos[key], finals[key]]) for key in infos}


def _metadata(rows: Transitions, n_episodes: int, name: str, size: int) -> dict[str, Any]:
    width = len(rows.columns)
    box = {"type": "Box", "dtype": "float64", "shape": [width]}
    discrete = {"type": "Discrete", "dtype": "int64", "start": 0, "n": len(rows.actions)}
    return {
        "dataset_id": name,
        "total_episodes": n_episodes,
        "total_steps": len(rows),
        "dataset_size": round(size / 1e6, 1),
        "data_format": "hdf5",
        "minari_version": MINARI_VERSION,
        "observation_space": json.dumps(box | {"low": [-np.inf] * width, "high": [np.inf] * width}),
        "action_space": json.dumps(discrete),
    }
