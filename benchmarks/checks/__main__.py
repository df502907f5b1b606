"""Print how often screening speaks up on clean and on spoiled logs, and how long it takes."""

import argparse
import time
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

import headstart as hs
from benchmarks.checks import logs
from headstart.data.screening import examine

GAMMA, SIZES, SEEDS = 0.95, (200, 1_500), (100, 101, 102)
TAILS = {
    "Normal": lambda rng, n: rng.standard_normal(n),
    "Log-normal, σ = 2": lambda rng, n: rng.lognormal(0, 2, n),
    "Cauchy": lambda rng, n: rng.standard_cauchy(n),
    "Zero in 95% of rows": lambda rng, n: (rng.random(n) < 0.05) * rng.lognormal(0, 1.5, n),
    "Normal, one cell at 100": lambda rng, n: np.append(rng.standard_normal(n - 1), 100),
    "Percent, one cell at 255": lambda rng, n: np.append(rng.uniform(0, 100, n - 1), 255),
}


def found(log):
    return {finding.check for finding in examine({"": log}, GAMMA)[1]}


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def alignment(kinds):
    row("Logs", "Rows", "Count", "Clean", "Clean, blurred", *map(str.capitalize, logs.FAULTS))
    print("|---|" + "--:|" * 7)
    missed = Counter()
    for kind, draw in kinds.items():
        for size in SIZES:
            counts = []
            for seed in SEEDS:
                rng = np.random.default_rng([seed, size])
                for name, log in draw(size, rng):
                    stops = {f: "alignment" in found(logs.spoil(log, f)) for f in logs.FAULTS}
                    counts.append(
                        [bool(found(log)), bool(found(logs.blur(log, rng))), *stops.values()]
                    )
                    if kind == "Suite, random" and size == max(SIZES):
                        missed.update(f"{name}, {fault}" for fault in stops if not stops[fault])
            row(kind, f"{size:,}", len(counts), *np.sum(counts, axis=0))
    print(f"\nMissed in the suite's long random logs: {dict(missed)}\n")


def tails(repeats=1_000, sizes=(50, 200, 2_000)):
    row("Column", *(f"{size:,} rows" for size in sizes))
    print("|---|" + "--:|" * len(sizes))
    rng = np.random.default_rng(0)

    def is_wild(values):
        n, trust = len(values), ("alignment", "rewards")
        return bool(found(hs.Transitions(values, [0] * n, [0] * n, values, [1] * n, trust=trust)))

    for name, draw in TAILS.items():
        row(name, *(sum(is_wild(draw(rng, n)) for _ in range(repeats)) for n in sizes))


def timing():
    print()
    for n in (200, 10_000, 1_000_000):
        rng = np.random.default_rng(0)
        log = {name: rng.standard_normal(n) for name in "wxyzr"} | {"a": rng.integers(3, size=n)}
        rows = hs.read(log, state=list("wxyz"), action="a", reward="r")
        laps = []
        for _ in range(5):
            start = time.process_time()
            found(rows)
            laps.append(time.process_time() - start)
        print(f"{n:,} rows of 4 columns: {1000 * np.median(laps):.0f} ms")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.checks", description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder with the real homes and buses")
    parser.add_argument("--yardstick", action="store_true", help="needs the yardstick's packages")
    arguments = parser.parse_args()
    kinds = {
        "Suite, random": logs.suite,
        "Suite, rule with 10% random": partial(logs.suite, epsilon=0.1),
        "Suite, rule alone": partial(logs.suite, epsilon=0.0),
        "Delayed effects": logs.delayed,
    }
    if arguments.yardstick:
        kinds["Yardstick, 10% random"] = partial(logs.yardstick, kind="noisy")
        kinds["Yardstick, controller alone"] = partial(logs.yardstick, kind="settings")
    if arguments.data:
        kinds["Real homes and buses"] = partial(logs.real, arguments.data)
    alignment(kinds)
    tails()
    timing()


if __name__ == "__main__":
    main()
