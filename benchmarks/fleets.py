"""Fleet methods on fleets from the suite's families, and on the 17 real homes.

    python -m benchmarks.fleets [--data FOLDER]

A fleet has twelve units: all *alike*, or *varied* in three kinds of four. Each unit scores from 0
at random to 1 for FQI on 10,000 rows of its kind. The homes log 7 days each, and score their
total saving as a share of hindsight's.
"""

import argparse
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from joblib import Parallel, delayed

import headstart as hs
from benchmarks.suite.cases import families, read_homes
from benchmarks.suite.summary import print_table
from examples import homes

FAMILIES = ["golf", "car", "store", "clinic", "building", "machine", "call centre"]
FLEETS = [("alike", 50), ("varied", 50), ("varied", 400)]


def kind_of_unit(name, kind):
    """Return a family whose target is usual, off or far, with its random and best values."""
    family = families(None)[name]
    family = replace(family, make=partial(family.make, **({}, family.off[1], family.far[0])[kind]))
    log = family.log(10_000, np.random.default_rng(0))
    best = hs.FQI(family.make().gamma, n_jobs=1, random_state=0).fit(log)
    return family, family.value(None, 300), family.value(best, 300)


def fits(gamma, logs, methods, seed):
    with warnings.catch_warnings(action="ignore"):
        settings = {"n_jobs": 1, "random_state": seed}
        return {m: hs.MultiTaskFQI(gamma, method=m, **settings).fit(logs) for m in methods}


def simulated(name, methods, seed):
    rng, rows = np.random.default_rng(seed), []
    kinds = [kind_of_unit(name, kind) for kind in range(3)]
    for mix, n_rows in FLEETS:
        units = {str(i): kinds[i % 3 * (mix == "varied")] for i in range(12)}
        logs = {unit: family.log(n_rows, rng) for unit, (family, _, _) in units.items()}
        rows.append({"family": name, "fleet": f"{mix}, {n_rows} rows"})
        for method, model in fits(units["0"][0].make().gamma, logs, methods, seed).items():
            rows[-1][method] = np.mean(
                [
                    (f.value(model.policy(u), 300) - low) / (high - low)
                    for u, (f, low, high) in units.items()
                ]
            )
    return rows


def real(folder, variant, methods, seed):
    rng, fleet = np.random.default_rng(seed), homes.load_homes(folder / "homes", variant == "mixed")
    weeks = {n: np.roll(homes.LOGGING_DAYS, rng.integers(273))[:7] for n in fleet}
    log = pl.concat(home.log(weeks[n], rng).with_columns(home=n) for n, home in fleet.items())
    row, best = {"family": "homes", "fleet": variant}, [home.hindsight() for home in fleet.values()]
    for method, model in fits(1.0, read_homes(log).by_task(), methods, seed).items():
        scores = [home.score(model.policy(n).predict) for n, home in fleet.items()]
        row[method] = np.average(scores, weights=best)
    return [row]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, help="a folder with the real homes/")
    parser.add_argument("--methods", nargs="+", default=["auto", "features", "pool", "alone"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[2160])
    options = parser.parse_args()
    jobs = [partial(simulated, name) for name in FAMILIES]
    jobs += [partial(real, options.data, variant) for variant in ("same", "mixed") if options.data]
    results = Parallel(-1)(delayed(job)(options.methods, s) for job in jobs for s in options.seeds)
    table = pl.DataFrame([row for rows in results for row in rows])
    table = table.group_by("family", "fleet", maintain_order=True).mean()
    print_table(table)
    print_table(table.drop("family", "fleet").mean())


if __name__ == "__main__":
    main()
