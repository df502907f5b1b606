"""What Minari's and d3rlpy's logs share: episodes held as arrays."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from headstart.arrays import Bools, Floats, Labels
from headstart.data.actions import refuse_continuous
from headstart.data.cells import Labelled, join_labels
from headstart.data.columns import Column
from headstart.data.labels import as_text
from headstart.data.limits import (
    MOST_ACTIONS,
    MOST_ROWS,
    MOST_STATE_COLUMNS,
    check_limit,
    most_unpacked,
)
from headstart.data.transitions import Transitions
from headstart.errors import HeadstartError
from headstart.extras import import_extra


@dataclass(frozen=True)
class Episode:
    """T steps. `states` has T + 1 rows, under each part of the state's name."""

    states: Mapping[str, np.ndarray]
    actions: Labels
    rewards: Floats
    terminal: Bools


@contextmanager
def open_hdf5(path: Path) -> Iterator[Any]:
    """Open an HDF5 file whose arrays are all inside it and fit in memory."""
    h5py = import_extra("h5py", "hdf5")
    most, sizes = most_unpacked(path.stat().st_size), [0]

    def check(name: str, link: Any) -> None:
        if not isinstance(link, h5py.HardLink):
            raise ValueError("it links to data elsewhere")
        if isinstance(item := file[name], h5py.Dataset):
            if item.external or item.is_virtual:
                raise ValueError("it links to data elsewhere")
            sizes[0] += item.nbytes

    with h5py.File(path, "r") as file:
        links: list[tuple[str, Any]] = []
        file.visititems_links(lambda name, link: links.append((name, link)))
        for name, link in links:
            check(name, link)
        check_limit(sizes[0], most, "bytes when unpacked", path)
        yield file


def join_episodes(episodes: Sequence[Episode], where: Path, cut: int = 0) -> Transitions:
    """Return the episodes' transitions. `cut` counts stored rows that had no next state."""
    lengths = [len(episode.rewards) for episode in episodes]
    check_limit(sum(lengths), MOST_ROWS, "rows", where)
    if not sum(lengths):
        raise HeadstartError(f"{where} holds no transitions.")
    widths = {name: prod(part.shape[1:]) for name, part in episodes[0].states.items()}
    check_limit(sum(widths.values()), MOST_STATE_COLUMNS, "state columns", where)
    names = [
        f"{name or 'x'}{'_' * bool(name)}{at}" if width > 1 or not name else name
        for name, width in widths.items()
        for at in range(width)
    ]
    states = [
        np.hstack([e.states[name].reshape(length + 1, width) for name, width in widths.items()])
        for e, length in zip(episodes, lengths, strict=True)
    ]
    actions = _as_labels(np.concatenate([episode.actions for episode in episodes]), where)
    transitions = Transitions(
        np.concatenate([rows[:-1] for rows in states]),
        actions.labels[actions.index],
        np.concatenate([episode.rewards for episode in episodes]),
        np.concatenate([rows[1:] for rows in states]),
        np.concatenate([episode.terminal for episode in episodes]),
        episode=np.repeat(np.arange(len(episodes)), lengths),
        columns=tuple(map(Column, names)),
    )
    return transitions.replace(left_out={"": {"last of its run": cut}} if cut else {})


def _as_labels(actions: np.ndarray, where: Path) -> Labelled:
    parts = []
    for values in actions.reshape(len(actions), -1).T:
        labels, index = np.unique(values, return_inverse=True)
        if labels.dtype.kind == "f" and not (labels % 1).any():
            labels = labels.astype(np.int64)
        parts.append(Labelled(labels, [as_text(label) for label in labels.tolist()], index))
        refuse_continuous(parts[-1], f"{where} (save it as a table in order to bin it)")
    joined = join_labels(parts)
    check_limit(len(joined.labels), MOST_ACTIONS, "actions", where)
    return joined
