"""Raw returns on disk, and the scale that turns them into scores."""

import json
import time
from functools import cache
from pathlib import Path

from benchmarks.yardstick import references
from benchmarks.yardstick.logs import CACHE

ANCHORS = ["random", "controller", "tuned", "planner"]
KEPT = Path(__file__).with_name("rivals.json")
"""The committed returns: for each label, "family/kind/rows/seed" and its [return, seconds]."""


def key(family, kind, rows, seed):
    return f"{family}/{kind}/{rows}/{seed}"


def anchor_key(family, seed):
    """Return the key of a return that depends on no log."""
    return key(family, "", 0, seed)


def read(label):
    """Return a label's results: those committed, and those in the cache."""
    path = _path(label)
    lines = path.read_text().splitlines() if path.exists() else []
    return kept().get(label, {}) | dict(map(json.loads, lines))


def add(label, cell, value, seconds):
    _path(label).parent.mkdir(parents=True, exist_ok=True)
    with _path(label).open("a") as file:
        print(json.dumps([cell, [round(value, 4), round(seconds, 2)]]), file=file)


def forget(label):
    _path(label).unlink(missing_ok=True)


@cache
def kept():
    return json.loads(KEPT.read_text())


def keep(labels):
    """Copy labels' results from the cache into the committed file."""
    blocks = [
        f"{json.dumps(label)}: {{\n"
        + ",\n".join(f' "{cell}": {result}' for cell, result in sorted(read(label).items()))
        + "\n}"
        for label in sorted({*kept(), *labels})
    ]
    KEPT.write_text("{\n" + ",\n".join(blocks) + "\n}\n")
    kept.cache_clear()


def anchor(label, family, seed):
    """Return the return of one of `ANCHORS`, measuring it if it is not stored."""
    cell = anchor_key(family.name, seed)
    if cell not in read(label):
        start = time.process_time()
        add(label, cell, getattr(references, label)(family, seed), time.process_time() - start)
    return read(label)[cell][0]


def score(family, seed, value):
    """Return a return on the scale from 0, at random, to 1, for the best that is committed."""
    rivals = [
        result[0]
        for results in kept().values()
        for cell, result in results.items()
        if cell.startswith(f"{family.name}/") and cell.endswith(f"/{seed}")
    ]
    best = max([anchor(label, family, seed) for label in ANCHORS] + rivals)
    worst = anchor("random", family, seed)
    return (value - worst) / (best - worst)


def _path(label):
    return CACHE / "runs" / f"{label}.jsonl"
