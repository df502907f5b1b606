"""Mountain car from 2D to 3D through given, wrong and learned mappings; and the same for rows."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from headstart.approximators.features import TileCoding
from headstart.data.columns import Column, unnamed_columns
from headstart.envs.car_on_hill import CarOnHill
from headstart.envs.collect import collect
from headstart.envs.mountain_car import MountainCar
from headstart.evaluation.metrics import average
from headstart.evaluation.rollouts import roll_out
from headstart.evaluation.runs import Row
from headstart.experiments.runner import Experiment, Outputs
from headstart.experiments.tutorial.curves import steps_per_episode, summarise_steps
from headstart.learners.online import EpsilonGreedy, Sarsa
from headstart.transfer.mappings import TaskMapping, learn_mapping, map_values, translate_sources
from headstart.transfer.transfer_fqi import TransferFQI

STATE = {"x": "position", "x_velocity": "velocity", "y": "position", "y_velocity": "velocity"}
GIVEN = TaskMapping(STATE, {0: 0, 1: 1, 2: 2, 3: 1, 4: 2})
REVERSED = TaskMapping(STATE, {0: 0, 1: 2, 2: 1, 3: 2, 4: 1})
ENDS = (10, 20, 40, 70, 100, 150, 200, 250, 300)
SIZES = (20, 100)


def _sarsa(step_size: float, rng: np.random.Generator) -> Sarsa:
    return Sarsa(
        features=TileCoding(16, 8),
        step_size=step_size,
        trace_decay=0.9,
        exploration=EpsilonGreedy(0.1, decay=0.99),
        random_state=rng,
    )


def _values(rng: np.random.Generator) -> Iterator[Row]:
    source, target = _sarsa(0.5, rng).fit(MountainCar(2), 200), MountainCar(3)
    logs = (
        collect(MountainCar(2), 1000, horizon=500, seed=rng),
        collect(target, 2000, horizon=500, seed=rng),
    )
    # The names are hidden, so that only the rows can say which column is which.
    found = learn_mapping(logs[0], logs[1].replace(columns=unnamed_columns(4)), soft=True, seed=rng)
    learned = TaskMapping(dict(zip(STATE, found.state.values(), strict=True)), found.action)
    guides = {
        "no transfer": 0.0,
        "constant -100": -100.0,
        "given mapping": map_values(source, GIVEN, target),
        "reversed actions": map_values(source, REVERSED, target),
        "learned mapping": map_values(source, learned, target),
    }
    for method, guide in guides.items():
        learner = _sarsa(0.2, rng).fit(target, ENDS[-1], initial=guide)
        yield from steps_per_episode(method, learner.lengths_, ENDS)
    yield {"case": "2D to 3D, columns", "found": float(learned.state == STATE)}


def _rows(rng: np.random.Generator) -> Iterator[Row]:
    """Borrow the log of a car whose columns are swapped, renamed and in millimetres."""
    car = CarOnHill()
    log, other = (collect(car, size, seed=rng).trusting() for size in (max(SIZES), 3000))
    foreign = other.replace(
        columns=(Column("a"), Column("b")),
        state=1000 * other.state[:, ::-1],
        next_state=1000 * other.next_state[:, ::-1],
        actions=np.array(["L", "R"]),
    )
    state = {"position": {"column": "b", "scale": 1e-3}, "velocity": {"column": "a", "scale": 1e-3}}
    mappings: dict[str, TaskMapping | str] = {
        "given mapping": TaskMapping(state, {0: "L", 1: "R"}),
        "reversed actions": TaskMapping(state, {0: "R", 1: "L"}),
        "learned mapping": "learn",
    }
    for size in SIZES:
        arms = {
            method: translate_sources(log[:size], {"other": foreign}, {"other": mapping}, rng)
            for method, mapping in mappings.items()
        }
        for method, sources in {"no transfer": {}, **arms}.items():
            learner = TransferFQI(
                0.95, method="pool", safe=False, replay=False, n_jobs=1, random_state=rng
            )
            returns = roll_out(car, learner.fit(log[:size], sources), starts=car.grid_starts())
            yield {"method": method, "rows": size, "score": returns.mean()}


def _run(rng: np.random.Generator) -> Iterator[Row]:
    yield from _values(rng)
    yield from _rows(rng)


def _summarise(results: pl.DataFrame) -> Outputs:
    return {
        **summarise_steps(results, "The 3D mountain car", "no transfer"),
        "found": average(results, ["case"], "found"),
        "borrowed-rows": average(results, ["rows", "method"]),
    }


EXPERIMENT = Experiment(_run, _summarise, runs=20)
