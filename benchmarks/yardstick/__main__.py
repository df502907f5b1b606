"""Score Headstart on fleets logged by controllers, beside the rivals' stored scores."""

import argparse
from itertools import product

from joblib import Parallel, delayed

from benchmarks.yardstick import families, results, summary
from benchmarks.yardstick.deep import ALGORITHMS, run_algorithm
from benchmarks.yardstick.logs import KINDS, TARGET_ROWS
from benchmarks.yardstick.methods import VARIANTS, run_variant
from headstart.progress import show_progress, track

REPORTED_SEEDS, DEVELOPMENT_SEEDS = range(5), range(100, 103)
RUNNERS = dict.fromkeys(VARIANTS, run_variant) | dict.fromkeys(ALGORITHMS, run_algorithm)


def parse(arguments):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.yardstick", description=__doc__)
    add = parser.add_argument
    add("variants", nargs="*", default=["default"], help=f"any of {', '.join(RUNNERS)}")
    add("--label", help="cache results as LABEL-VARIANT, and resume from them")
    add("--fresh", action="store_true", help="first forget this label's cached results")
    add("--beside", nargs="+", default=[], metavar="LABEL-VARIANT", help="also show these")
    add("--families", nargs="+", choices=[*families.DEVELOPMENT, *families.SET_ASIDE])
    add("--set-aside", action="store_true", help="include the set-aside families")
    add("--kinds", nargs="+", default=KINDS, choices=KINDS)
    add("--rows", nargs="+", type=int, default=[TARGET_ROWS], help="the target's rows")
    add("--seeds", nargs="+", type=int, default=REPORTED_SEEDS)
    add("--develop", dest="seeds", action="store_const", const=DEVELOPMENT_SEEDS)
    add("--stored", action="store_true", help="fit nothing, and show the rivals alone")
    add("--jobs", type=int, default=1)
    add("--keep", action="store_true", help="write this run's results to rivals.json")
    options = parser.parse_args(arguments)
    if unknown := set(options.variants) - set(RUNNERS):
        parser.error(f"no variant is called {', '.join(unknown)}")
    offered = [*families.DEVELOPMENT, *(families.SET_ASIDE if options.set_aside else [])]
    options.families = options.families or offered
    if not set(options.families) <= set(offered):
        parser.error("a set-aside family runs only with --set-aside")
    return options


def main(arguments=None):
    options = parse(arguments)
    labels = {"-".join(filter(None, [options.label, name])): name for name in options.variants}
    labels = {} if options.stored else labels
    cells = list(product(options.families, options.kinds, options.rows, options.seeds))
    for name, seed, label in product(options.families, options.seeds, results.ANCHORS):
        results.anchor(label, families.load(name), seed)
    with show_progress():
        for label, variant in labels.items():
            if options.fresh or not options.label:
                results.forget(label)
            _run(label, variant, cells, options.jobs)
    if options.keep:
        results.keep([*labels, *results.ANCHORS])
    summary.show([*options.beside, *labels], cells)


def _run(label, variant, cells, jobs):
    done = results.read(label)
    cells = [cell for cell in cells if results.key(*cell) not in done]
    outcomes = Parallel(jobs, return_as="generator")(
        delayed(RUNNERS[variant])(variant, *cell) for cell in cells
    )
    for outcome, cell in zip(track(outcomes, label, len(cells)), cells, strict=True):
        results.add(label, results.key(*cell), *outcome)


if __name__ == "__main__":
    main()
