"""LSPI on the chains of 4, 20 and 50 states (Lagoudakis and Parr 2003)."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from headstart.approximators.features import FeatureMap, Polynomial, RadialBasis, TileCoding
from headstart.envs.chain_walk import ChainWalk
from headstart.envs.collect import collect
from headstart.evaluation.metrics import average
from headstart.evaluation.runs import Row
from headstart.experiments.runner import Experiment, Outputs
from headstart.learners.lspi import LSPI
from headstart.mdp.solvers import policy_iteration
from headstart.report.study_figures import curves_figure

SIZES = (500, 5000, 50_000)
CASES: list[tuple[int, str, FeatureMap]] = [
    (4, "degree 2", Polynomial(2)),
    (20, "degree 4", Polynomial(4)),
    (50, "degree 4", Polynomial(4)),
    (50, "10 radial bases", RadialBasis(10, widths=4)),
    (50, "table", TileCoding(1, 50, 0.5, 50.5)),
]


def run(rng: np.random.Generator) -> Iterator[Row]:
    """Compare LSPI's policy with exact dynamic programming, state by state."""
    for n_states, name, features in CASES:
        chain = ChainWalk(n_states)
        best, rows = policy_iteration(chain.mdp()), collect(chain, SIZES[-1], seed=rng)
        for size in SIZES:
            model = LSPI(chain.gamma, features=features).fit(rows[:size].trusting())
            chosen = best.q[np.arange(n_states), model.predict(chain.test_starts())]
            is_optimal = chosen >= best.values - 1e-6
            yield {
                "case": f"{n_states} states, {name}",
                "rows": size,
                "optimal_states": is_optimal.mean(),
                "optimal_policy": float(is_optimal.all()),
                "iterations": model.n_iterations_,
                "cycled": float(model.cycle_length_ > 1),
            }


def summarise(results: pl.DataFrame) -> Outputs:
    """Return the share of states with an optimal action, and of runs with an optimal policy."""
    by = ["case", "rows"]
    others = results.group_by(by).agg(pl.mean("optimal_policy", "iterations", "cycled"))
    figure = curves_figure(
        results,
        y="optimal_states",
        by="case",
        title="LSPI on chain walks",
        y_label="share of states with an optimal action",
        log_x=True,
    )
    table = average(results, by, "optimal_states").join(others, by, maintain_order="left")
    return {"policies": table, "curves": figure}


EXPERIMENT = Experiment(run, summarise)
