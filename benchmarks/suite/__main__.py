"""Print the score of every transfer method on every case of the suite."""

import argparse
from pathlib import Path

import polars as pl
from joblib import Memory, Parallel, delayed

from benchmarks.suite import summary
from benchmarks.suite.cases import SCENARIOS, SIMULATED, families
from benchmarks.suite.scoring import ABLATIONS, RIVALS, freeze_references, score
from headstart.progress import show_progress, track

ALONE_ROWS = [200, 500, 1_000, 2_000, 5_000, 10_000]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.suite", description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with the real homes/ and buses/")
    parser.add_argument("--families", nargs="+")
    parser.add_argument("--scenarios", nargs="+", default=SCENARIOS, choices=SCENARIOS)
    methods = ["auto", "alone", *RIVALS]
    parser.add_argument(
        "--methods", nargs="+", default=methods, help=f"also {', '.join(ABLATIONS)}"
    )
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--first-seed", type=int, default=2160)
    parser.add_argument("--saving", action="store_true", help="also measure target rows saved")
    parser.add_argument("--cache", type=Path, help="keep scores here, to resume or extend a run")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--freeze", action="store_true", help="add new families' references")
    options = parser.parse_args()
    if options.freeze:
        return freeze_references()

    names = options.families or list(families(options.data))
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    cells = [(family, scenario) for family in names for scenario in options.scenarios]
    rows = [
        (*cell, method, seed, None)
        for seed in seeds
        for cell in cells
        for method in options.methods
    ]
    if options.saving:
        simulated = [family.name for family in SIMULATED if family.name in names]
        rows += [(f, "", "alone", s, n) for f in simulated for s in seeds for n in ALONE_ROWS]
    # Learning alone ignores the sources, so it runs once for all scenarios that share a target.
    jobs = [
        (
            family,
            "identical" if method == "alone" and family != "homes" else scenario,
            method,
            *rest,
        )
        for family, scenario, method, *rest in rows
    ]
    distinct, cached = list(dict.fromkeys(jobs)), Memory(options.cache, verbose=0).cache(score)
    with show_progress():
        results = Parallel(options.jobs, return_as="generator")(
            delayed(cached)(options.data, *job) for job in distinct
        )
        scores = dict(zip(distinct, track(results, "Scoring", len(distinct)), strict=True))
    table = pl.DataFrame(
        [(*row, scores[job]) for row, job in zip(rows, jobs, strict=True)],
        schema=["family", "scenario", "method", "seed", "rows", "score"],
        orient="row",
        infer_schema_length=None,
    )
    return summary.show(table)


if __name__ == "__main__":
    main()
