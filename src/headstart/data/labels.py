"""Labels: the names of actions, tasks and categories, and how they are matched."""

import unicodedata
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from headstart.arrays import Ints, Labels
from headstart.errors import HeadstartError


def as_text(label: Any) -> str:
    """Return the spelling by which labels are matched, so that 1, 1.0 and "1" are one label."""
    if isinstance(label, float | np.floating) and label.is_integer():
        return str(int(label))
    return str(label)


def fold(text: str) -> str:
    """Return the spelling under which names match, whatever their case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).replace("\0", "").casefold().split())


def is_missing(value: Any) -> bool:
    """Return whether a cell holds None, NaN or pandas' NA."""
    return value is None or (value != value) is not False


def find_labels(labels: ArrayLike, actions: Labels, unknown: int | None = None) -> Ints:
    """Return each label's position in `actions`; a stranger is an error, or `unknown` if given."""
    position = {as_text(label): index for index, label in enumerate(actions.tolist())}
    distinct, index = index_labels(labels, "action")
    found = [position.get(as_text(label), unknown) for label in distinct.tolist()]
    if None in found:
        raise HeadstartError(
            f'The action "{distinct[found.index(None)]}" is not among {actions.tolist()}.'
        )
    return np.array(found, dtype=np.int64)[index]


def index_labels(values: ArrayLike, name: str) -> tuple[Labels, Ints]:
    """Return the distinct labels, sorted, and each entry's position among them."""
    array = np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise HeadstartError(f"`{name}` needs one label per transition, not shape {array.shape}.")
    if array.dtype.kind in "Of":
        missing = np.isnan(array) if array.dtype.kind == "f" else [is_missing(v) for v in array]
        if np.any(missing):
            raise HeadstartError(f"Row {np.argmax(missing) + 1:,} has no {name}.")
    if array.dtype.kind == "O":
        array = np.array(array.tolist())
    # Tasks and episodes come in long runs, and sorting one entry of each run is enough.
    starts = np.flatnonzero(np.append(len(array) > 0, array[1:] != array[:-1]))
    labels, index = np.unique(array[starts], return_inverse=True)
    return labels, np.repeat(index, np.diff(starts, append=len(array)))


def groups(code: Ints) -> list[Ints]:
    """Return the positions that hold 0, those that hold 1, and so on."""
    return np.split(np.argsort(code, kind="stable"), np.cumsum(np.bincount(code))[:-1])
