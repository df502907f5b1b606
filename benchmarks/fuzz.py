"""Damage policies, models and tables at random. Each must give a clean error or a valid result.

    python -m benchmarks.fuzz 100000

The run caps its memory, and a case that takes too long counts as a failure.
"""

import gzip
import io
import json
import random
import resource
import signal
import sys
import tempfile
import zipfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from headstart.data.read import read
from headstart.envs.collect import play
from headstart.errors import HeadstartError
from headstart.models.fleet import FleetModel
from headstart.policy.policy import load

FIXTURES = Path(__file__).parents[1] / "tests" / "policy" / "fixtures"
MODELS = Path(__file__).parents[1] / "tests" / "models" / "fixtures"
MOST_BYTES, MOST_SECONDS = 4 * 2**30, 20

LOG = pl.DataFrame(
    {
        "home": ["a"] * 4 + ["b"] * 4,
        "time": [f"2025-01-13 {hour}:00:00" for hour in range(10, 18)],
        "load": [1.5, None, 2.25, 1234.5] * 2,
        "mode": ["eco", "boost"] * 4,
        "battery": [-1, 0, 1, 0] * 2,
        "saving": np.linspace(-1, 1, 8),
        "done": [False, False, False, True] * 2,
    }
)
COLUMNS: dict[str, Any] = {"task": "home", "time": "time", "state": ["load", "mode"]}
COLUMNS |= {"action": "battery", "reward": "saving", "terminal": "done", "lag": "load"}
SCRAPS = [b",", b";", b'"', b"\n", b"\r", b"\0", b"\xff", b"-", b"1e999", b"nan", b" ", b"/", b"{"]
ODD_VALUES = [None, -1, 0, 2**70, 1e308, "", "x", [], [[]], {}, {"a": 1}, True]


def damage(data: bytes, rng: random.Random) -> bytes:
    """Return the bytes with a few changed, inserted, dropped or repeated, or cut short."""
    changed = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at, span = rng.randrange(len(changed) + 1), rng.randint(1, 16)
        match rng.randrange(8):
            case 0:
                del changed[at:]
            case 1:
                del changed[at : at + span]
            case 2:
                changed[at:at] = changed[at : at + span]
            case 3 | 4:
                changed[at:at] = rng.choice(SCRAPS)
            case _:
                changed[at : at + 1] = rng.randbytes(1)
    return bytes(changed)


def damage_archive(data: bytes, rng: random.Random) -> bytes:
    """Damage the file or, so that its checksums do not catch everything, one entry of it."""
    if rng.random() < 0.3:
        return damage(data, rng)
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    if rng.random() < 0.3:
        header = node = json.loads(entries["header.json"])
        while True:
            key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not (isinstance(node[key], dict | list) and node[key]) or rng.random() < 0.15:
                break
            node = node[key]
        node[key] = rng.choice(ODD_VALUES)
        entries["header.json"] = json.dumps(header).encode()
    else:
        name = rng.choice(list(entries))
        entries[name] = damage(entries[name], rng)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return packed.getvalue()


def use_policy(path: Path) -> None:
    """Load a policy and act with it."""
    loaded = load(path)
    for policy in getattr(loaded, "policies", {"": loaded}).values():
        with np.errstate(all="ignore"):
            values = policy.values_at(np.eye(3, len(policy.columns)))
        assert values.shape == (3, len(policy.actions_))


def use_model(path: Path) -> None:
    """Load a model, run a unit, and tune the model to one more, which takes every kernel."""
    model = FleetModel.load(path)
    name, rows = next(iter(model.tasks_.items()))
    with np.errstate(all="ignore"):
        play(model.simulator(name), None, 3, horizon=2, seed=0)
        space, rng = model.fit_.shared.space, np.random.default_rng(0)
        model.fit_.with_new_unit(space, space.holding(rows[:8].decisions()), rng, 1)


def use_table(path: Path) -> None:
    """Read a log and check what comes out."""
    rows = read(path, **COLUMNS)
    assert np.isfinite(rows.reward).all()
    assert rows.state.shape == rows.next_state.shape == (len(rows.action), 3)


def fuzz(n_cases: int, folder: Path, each: Callable[[], object] = lambda: None) -> Counter[str]:
    """Count the outcomes of some seeded cases; any but "valid" and "refused" is a failure."""
    text, parquet = LOG.write_csv().encode(), io.BytesIO()
    LOG.write_parquet(parquet)
    european = LOG.write_csv(separator=";", decimal_comma=True).replace("2025-01-13", "13.01.2025")
    tables = [text, text, european.encode(), european.encode("utf-16"), parquet.getvalue()]
    tables += [gzip.compress(text, mtime=0), LOG.write_ndjson().encode()]
    tables += [text.replace(b"saving,done\n", b"saving,done\n,,kW,,-,\x80,\n")]
    tables += [LOG.write_json().replace("null", "NaN").encode()]
    policies = [path.read_bytes() for path in sorted(FIXTURES.glob("*.headstart"))]
    models = [path.read_bytes() for path in sorted(MODELS.glob("*.model"))]
    kinds: list[Any] = 2 * [(damage, tables, use_table)]
    kinds += 5 * [(damage_archive, policies, use_policy)] + [(damage_archive, models, use_model)]
    outcomes: Counter[str] = Counter()
    for case in range(n_cases):
        rng, path = random.Random(case), folder / "case"
        spoil, originals, use = kinds[case % len(kinds)]
        path.write_bytes(spoil(rng.choice(originals), rng))
        each()
        try:
            use(path)
            outcomes["valid"] += 1
        except HeadstartError:
            outcomes["refused"] += 1
        except Exception as error:
            outcomes[f"case {case}: {error!r:.200}"] += 1
    return outcomes


def _too_slow(*_: object) -> None:
    raise AssertionError(f"took over {MOST_SECONDS} s")


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    signal.signal(signal.SIGALRM, _too_slow)
    with tempfile.TemporaryDirectory() as scratch:
        n_cases = int(sys.argv[1]) if sys.argv[1:] else 100_000
        counts = fuzz(n_cases, Path(scratch), lambda: signal.alarm(MOST_SECONDS))
    print(*(f"{count:>7,}  {outcome}" for outcome, count in counts.items()), sep="\n")
    sys.exit(bool(counts.keys() - {"valid", "refused"}))
