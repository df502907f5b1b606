"""LSPI on proto-value functions from a source: another goal, other walls, a larger grid."""

import warnings
from collections.abc import Iterator

import numpy as np
import polars as pl

from headstart.approximators.features import FeatureMap, RadialBasis
from headstart.approximators.multi_task.learning import MultiTaskFeatures
from headstart.arrays import Floats
from headstart.data.transitions import concatenate
from headstart.envs.collect import collect
from headstart.envs.grid_world import GridWorld
from headstart.errors import ConvergenceWarning
from headstart.evaluation.metrics import average
from headstart.evaluation.runs import Row
from headstart.experiments.runner import Experiment, Outputs
from headstart.learners.lspi import LSPI
from headstart.mdp import evaluate_policy, value_iteration
from headstart.report.study_figures import bars_figure, new_figure
from headstart.transfer.multi_task_fqi import MultiTaskFQI
from headstart.transfer.proto_values import ProtoValues, evenly_weighted

OPEN = "..........\n"
BLOCKED = 4 * OPEN + 2 * "....##....\n" + 4 * OPEN
DIVIDED = 4 * ".....#....\n" + OPEN + 5 * ".....#....\n"
TARGETS = {
    "other corner": (GridWorld(10, (0, 9)), (1_000, 10_000)),
    "centre goal": (GridWorld(10, (5, 5)), (1_000, 10_000)),
    "central obstacle": (GridWorld(BLOCKED), (1_000, 10_000)),
    "wall with a door": (GridWorld(DIVIDED), (1_000, 10_000)),
    "20 × 20": (GridWorld(20), (4_000, 40_000)),
}


def source_basis(rng: np.random.Generator) -> ProtoValues:
    """Return 20 functions from short random walks on the open 10 × 10 grid."""
    return ProtoValues.fit(collect(GridWorld(10), 20_000, horizon=20, seed=rng))


def _radial_basis(cells: Floats) -> FeatureMap:
    """Return 26 radial features, made orthonormal like the others so that one ridge suits all."""
    bumps = RadialBasis(5).over(cells)
    whitening = np.linalg.inv(np.linalg.qr(bumps(cells)).R)
    return lambda states: bumps(states) @ whitening


def _one_target(rng: np.random.Generator) -> Iterator[Row]:
    basis = source_basis(rng)
    for name, (grid, sizes) in TARGETS.items():
        cells, best = grid.mdp().states, value_iteration(grid.mdp()).values
        log, free = collect(grid, max(sizes), horizon=20, seed=rng), ~grid.mdp().terminal
        for size in sizes:
            arms: dict[str, FeatureMap] = {
                "own basis": ProtoValues.fit(log[:size]),
                "source's basis": basis.stretched(cells) if len(cells) > 100 else basis,
                "radial basis": _radial_basis(cells),
            }
            rows = evenly_weighted(log[:size]).trusting()
            for method, features in arms.items():
                phi = features(cells[free])
                learner = LSPI(0.9, features=features, penalty=0.03 * np.mean(np.sum(phi**2, 0)))
                with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                    policy = learner.fit(rows).predict(cells)
                missed = best[free] - phi @ np.linalg.lstsq(phi, best[free])[0]
                yield {
                    "target": name,
                    "rows": size,
                    "method": method,
                    "score": evaluate_policy(grid.mdp(), policy).mean() / best.mean(),
                    "projection error": np.linalg.norm(missed) / np.linalg.norm(best),
                }


def _many_goals(rng: np.random.Generator) -> Iterator[Row]:
    """Learn ten goals behind the same wall, on features from all their rows (thesis 5.8)."""
    goals = rng.choice(GridWorld(DIVIDED).cells, 10, replace=False)
    grids = {str(goal): GridWorld(DIVIDED, tuple(goal)) for goal in goals}
    tasks = {
        name: collect(grid, 1000, horizon=20, seed=rng).trusting() for name, grid in grids.items()
    }
    basis, cells = ProtoValues.fit(concatenate(tasks.values())), GridWorld(DIVIDED).mdp().states
    learners = {
        "proto-values, each task alone": ("alone", MultiTaskFeatures(basis)),
        "proto-values, together": ("features", MultiTaskFeatures(basis)),
        "radial basis, together": ("features", MultiTaskFeatures(_radial_basis(cells))),
    }
    for label, (method, regressor) in learners.items():
        fleet = MultiTaskFQI(0.9, method=method, regressor=regressor, random_state=rng)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fleet.set_params(safe=False, replay=False, n_iterations=30, n_jobs=1).fit(tasks)
        shares = [
            evaluate_policy(grid.mdp(), fleet.policy(name).predict(cells)).mean()
            / value_iteration(grid.mdp()).values.mean()
            for name, grid in grids.items()
        ]
        yield {"method": label, "fleet score": np.mean(shares)}


def _run(rng: np.random.Generator) -> Iterator[Row]:
    yield from _one_target(rng)
    yield from _many_goals(rng)


def _summarise(results: pl.DataFrame) -> Outputs:
    case = pl.format("{}, {} rows", "target", "rows").alias("case")
    scores = (
        results.drop_nulls("score")
        .with_columns(case)
        .pivot("method", index=["run", "case"], values="score")
    )
    gain = (pl.col("source's basis") - pl.col("own basis")).alias("gain")
    gains = average(scores.with_columns(gain), ["case"], "gain")
    label = "share of the optimal value: source's basis less own"
    return {
        "scores": average(results, ["target", "rows", "method"]),
        "projection-errors": average(results, ["target", "rows", "method"], "projection error"),
        "multi-task": average(results, ["method"], "fleet score"),
        "gains-plot": bars_figure(gains, y="gain", by="case", label=label),
    }


def _illustrate(rng: np.random.Generator) -> Outputs:
    grid = GridWorld(DIVIDED)
    figure, panels = new_figure("The smoothest functions of a room with a wall", 5, (11, 2.6))
    for axes, values in zip(panels, ProtoValues.fit(grid.mdp(), 6).vectors.T[1:], strict=True):
        image = np.full(grid.walls.shape, np.nan)
        image[~grid.walls] = values
        axes.imshow(image)
        axes.set_axis_off()
    return {"functions-plot": figure}


EXPERIMENT = Experiment(_run, _summarise, _illustrate)
