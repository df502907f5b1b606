"""The fleets' logs, kept on disk as plain arrays."""

import os
from pathlib import Path

import numpy as np

from benchmarks.yardstick.episodes import run
from headstart import Transitions

CACHE = Path(os.environ.get("YARDSTICK_CACHE", Path(__file__).parents[2] / ".yardstick_cache"))
EXPLORATION = {"noisy": 0.1, "settings": 0.0, "same": 0.0, "random": 1.0}
"""Each kind of log, and its share of random actions."""
KINDS = list(EXPLORATION)
SOURCE_ROWS, TARGET_ROWS, MOST_TARGET_ROWS = 10_000, 200, 3_000
FIELDS = ("episode", "state", "action", "reward", "next_state", "terminal")


def case(family, kind, seed, rows=TARGET_ROWS):
    """Return the target's `Transitions`, or None if it has no rows, and the sources' by name."""
    actions = np.arange(family.n_actions)
    target, *sources = (
        Transitions(**log, actions=actions) if len(log["reward"]) else None
        for log in fleet_arrays(family, kind, seed, rows)
    )
    return target, {f"unit {number}": log for number, log in enumerate(sources, 1)}


def fleet_arrays(family, kind, seed, rows=TARGET_ROWS):
    """Return each unit's log as a dict of arrays, the target's first."""
    if not 0 <= rows <= MOST_TARGET_ROWS:
        raise ValueError(f"The target has 0 to {MOST_TARGET_ROWS} rows, not {rows}.")
    path = CACHE / "logs" / family.name / f"{kind}-{seed}.npz"
    if not path.exists():
        _write(path, family, kind, seed)
    with np.load(path) as file:
        stored = dict(file)
    target, *sources = (np.flatnonzero(stored["unit"] == n) for n in np.unique(stored["unit"]))
    return [{field: stored[field][part] for field in FIELDS} for part in (target[:rows], *sources)]


def _write(path, family, kind, seed):
    sizes = [MOST_TARGET_ROWS] + [SOURCE_ROWS // family.n_sources] * family.n_sources
    logs = [_record(family, kind, seed, number, size) for number, size in enumerate(sizes)]
    arrays = dict(zip(FIELDS, map(np.concatenate, zip(*logs, strict=True)), strict=True))
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.getpid()}.npz")  # Another process may want the same log.
    np.savez(draft, unit=np.repeat(np.arange(len(sizes)), sizes), **arrays)
    draft.replace(path)


def _record(family, kind, seed, number, n_rows):
    """Return one unit's first rows, episode after episode, in the order of `FIELDS`."""
    unit, settings = family.unit(seed, number), family.site_settings(seed, kind, number)
    rng = family.rng(seed, f"{kind} log {number}")

    def act(seen, _):
        explores = rng.random(len(seen)) < EXPLORATION[kind]
        drawn = rng.integers(family.n_actions, size=len(seen))
        return np.where(explores, drawn, family.control(seen, **settings))

    steps, batch, first = [], -(-n_rows // family.horizon), 0
    while sum(len(step[0]) for step in steps) < n_rows:
        states = family.start(unit, batch, rng)
        steps += [(first + ids, *rest) for ids, *rest in run(family, unit, states, act, rng)]
        first += batch
    fields = [np.concatenate(field) for field in zip(*steps, strict=True)]
    order = np.argsort(fields[0], kind="stable")[:n_rows]
    return [field[order] for field in fields]
