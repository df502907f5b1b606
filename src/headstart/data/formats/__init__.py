"""Other tools' logs, which say for themselves which column is which."""

from pathlib import Path
from typing import Any

import numpy as np

from headstart.data.formats.d3rlpy import read_hdf5
from headstart.data.formats.minari import read_minari
from headstart.data.formats.rllib import is_rllib, read_rllib
from headstart.data.linking import name_files
from headstart.data.sources import minari_folder, reading
from headstart.data.transitions import Transitions, concatenate
from headstart.errors import HeadstartError

TOOLS = "Minari, D4RL, d3rlpy and RLlib"

_HDF5 = (".h5", ".hdf5")
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RuntimeError)


def is_foreign(source: Any) -> bool:
    """Return whether a source is the log of one of the `TOOLS`."""
    if not isinstance(source, Path):
        return False
    with reading(source):
        return source.suffix.lower() in _HDF5 or bool(minari_folder(source)) or is_rllib(source)


def read_foreign(paths: list[Any]) -> Transitions:
    """Read other tools' logs. Of several, each that has no tasks is one, named after its file."""
    if not all(map(is_foreign, paths)):
        raise HeadstartError(f"Read the logs of {TOOLS} apart from tables.")
    parts = []
    for path, name in zip(paths, name_files(paths), strict=True):
        with reading(path, *_DAMAGE):
            part = _read_one(path)
        if len(paths) > 1 and part.task is None:
            left_out = {name: part.left_out[""]} if part.left_out else {}
            part = part.replace(task=np.full(len(part), name), left_out=left_out)
        parts.append(part)
    return parts[0] if len(parts) == 1 else concatenate(parts)


def _read_one(path: Path) -> Transitions:
    if folder := minari_folder(path):
        return read_minari(folder)
    return read_hdf5(path) if path.suffix.lower() in _HDF5 else read_rllib(path)
