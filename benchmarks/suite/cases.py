"""The families of the suite, and the five kinds of sources that each comes with."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

import headstart as hs
from benchmarks.suite import held_out, trades
from examples import buses, homes
from headstart.envs.boat import SANDBANKS, Boat
from headstart.envs.car_on_hill import CarOnHill
from headstart.envs.collect import collect
from headstart.envs.golf import Golf
from headstart.evaluation.rollouts import roll_out

SCENARIOS = ("identical", "mixed", "off", "mislabelled", "junk")
SOURCE_ROWS = 1_500
REFERENCES = Path(__file__).with_name("references.json")


@dataclass(frozen=True)
class Case:
    """One draw of a transfer problem."""

    gamma: float
    target: hs.Transitions
    sources: dict[str, hs.Transitions]
    score: Callable[[object], float]


@dataclass(frozen=True)
class Simulated:
    """A simulated family. Its target has the environment's default settings.

    Attributes:
        off: The settings of three sources that all differ from the target in the same direction.
        far: The settings of two sources that differ widely, and that join a twin in "mixed".
    """

    name: str
    make: Callable
    off: tuple[dict, ...]
    far: tuple[dict, ...]
    logged_steps: int | None = None

    def log(self, rows, rng, **settings):
        """Return random decisions."""
        return collect(self.make(**settings), rows, horizon=self.logged_steps, seed=rng)

    def value(self, policy, episodes=1_000):
        """Return a policy's mean return over the same episodes every time."""
        env = self.make()
        horizon = max(env.horizon, round(3 / (1 - env.gamma))) if env.gamma < 0.99 else None
        return roll_out(env, policy, episodes, horizon=horizon, seed=0).mean()

    def score(self, policy):
        """Return a policy's value, from 0 at random to 1 for the frozen reference."""
        random, best = json.loads(REFERENCES.read_text())[self.name]
        return (self.value(policy) - random) / (best - random)

    def case(self, scenario, seed, target_rows=None):
        """Draw 50, 75 or 100 target rows, by turns, and three sources."""
        target = self.log(target_rows or 50 + 25 * (seed % 3), np.random.default_rng([seed, 0]))
        rng = np.random.default_rng([seed, 1])
        settings = {"off": self.off, "mixed": ({}, *self.far)}.get(scenario, ({}, {}, {}))
        logs = {f"s{i}": self.log(SOURCE_ROWS, rng, **each) for i, each in enumerate(settings)}
        return Case(self.make().gamma, target, spoil(logs, scenario, rng), self.score)


@dataclass(frozen=True)
class Homes:
    """The real homes: 7 days from one of homes 1 to 9, by turns, and 30 from each other home.

    "identical" is the variant with one battery and tariff, and "mixed" the one with three of
    each. In "off", every source's battery is half as large again as the target's.
    """

    folder: Path
    name: str = "homes"

    def case(self, scenario, seed, target_rows=None):
        rng, number = np.random.default_rng(seed), 1 + seed % 9
        fleet = dict(_homes(self.folder, scenario == "mixed"))
        home = fleet[number]
        if scenario == "off":
            fleet = {n: homes.Home(h.net_load, h.price, 1.5 * h.capacity) for n, h in fleet.items()}
        log = homes.fleet_log(fleet | {number: home}, number, (target_rows or 168) // 24, rng)
        logs = read_homes(log).by_task()
        target = logs.pop(str(number))
        return Case(1.0, target, spoil(logs, scenario, rng), lambda fit: home.score(fit.predict))


@dataclass(frozen=True)
class Buses:
    """The real buses: each of the eight groups by turns, with its whole log.

    "identical" is the log as it is, where groups differ only in how far they drive. In "off"
    every source, and in "mixed" every other one, pays three times as much for upkeep.
    """

    folder: Path
    name: str = "buses"

    def case(self, scenario, seed, target_rows=None):
        log, group = buses.with_rewards(self.folder / "buses.csv"), 1 + seed % 8
        names = {"task": "group", "episode": "bus", "action": "decision", "reward": "reward"}
        logs = hs.read(log, state=["mileage"], **names).by_task()
        target = logs.pop(str(group))[:target_rows]
        for name in list(logs)[:: 2 if scenario == "mixed" else 1] * (scenario in ("mixed", "off")):
            dearer = np.where(logs[name].action == "keep", 3, 1) * logs[name].reward
            logs[name] = logs[name].replace(reward=dearer)
        return Case(
            buses.GAMMA,
            target,
            spoil(logs, scenario, np.random.default_rng(seed)),
            lambda fit: buses.score(log, group, fit.predict(buses.MILEAGES[:, None])),
        )


def read_homes(log):
    """Return the transitions of a log from `examples/homes.py`."""
    names = {"task": "home", "episode": "day", "action": "move", "reward": "saving"}
    return hs.read(log, state=homes.STATE, terminal="last", **names)


_homes = cache(homes.load_homes)


def spoil(logs, scenario, rng):
    """Return the logs with their actions mislabelled, or made junk, if the scenario says so."""
    if scenario == "mislabelled":
        return {name: _mislabel(log, rng) for name, log in logs.items()}
    if scenario == "junk":
        kinds = (_shuffle_outcomes, _invent_outcomes, _reverse_world)
        return {name: kinds[i % 3](log, rng) for i, (name, log) in enumerate(logs.items())}
    return logs


def _mislabel(log, rng):
    cycle = rng.permutation(len(log.actions))
    label = np.roll(cycle, 1)[np.argsort(cycle)]
    return log.replace(action_index=label[log.action_index])


def _shuffle_outcomes(log, rng):
    """Give each row another row's change of state and reward."""
    other = log[rng.permutation(len(log))]
    moved = log.state + other.next_state - other.state
    return log.replace(next_state=moved, reward=other.reward, terminal=other.terminal)


def _invent_outcomes(log, rng):
    """Replace the outcomes by those of a smooth, random system of the same scale."""
    outcomes = np.column_stack([log.next_state - log.state, log.reward])
    states = (log.state - log.state.mean(axis=0)) / (log.state.std(axis=0) + 1e-12)
    shape = (len(log.actions), states.shape[1], outcomes.shape[1])
    slopes, phases = rng.normal(size=shape) / np.sqrt(shape[1]), rng.uniform(0, 7, shape[::2])
    waves = np.sin(
        np.einsum("ij,ijk->ik", states, slopes[log.action_index]) + phases[log.action_index]
    )
    invented = outcomes.mean(axis=0) + outcomes.std(axis=0) * (
        waves + rng.normal(0, 0.5, waves.shape)
    )
    return log.replace(next_state=log.state + invented[:, :-1], reward=invented[:, -1])


def _reverse_world(log, rng):
    """Turn every change of state and every reward around."""
    reward = 2 * log.reward.mean() - log.reward
    return log.replace(next_state=2 * log.state - log.next_state, reward=reward)


def _scaled(make, **factors):
    """Return three sources' settings: the defaults times these factors, more or less."""
    return tuple(
        {name: make.settings[name] * factor**power for name, factor in factors.items()}
        for power in (0.8, 1.0, 1.2)
    )


def _trade(name, make, off, far):
    return Simulated(name, make, _scaled(make, **off), tuple(_scaled(make, **f)[1] for f in far))


SIMULATED = (
    Simulated(
        "golf",
        Golf,
        off=({"friction": 50}, {"friction": 55}, {"friction": 60}),
        far=({"friction": 15}, {"friction": 80, "hole": 6}),
        logged_steps=10,
    ),
    Simulated(
        "car",
        CarOnHill,
        off=({"force": 5.5}, {"force": 6}, {"force": 6.5}),
        far=({"reverse": "positive"}, {"reverse": "negative"}),
        logged_steps=40,
    ),
    Simulated(
        "boat",
        Boat,
        off=({"current": 0.0}, {"current": -0.1}, {"current": -0.2}),
        far=(
            {"quays": (130, 50), "sandbanks": SANDBANKS[:1]},
            {
                "current": -0.5,
                "quays": (50,),
                "sandbanks": ((30, 80, 20, 80), (110, 160, 110, 170)),
            },
        ),
    ),
    _trade(
        "store",
        trades.Store,
        off={"popularity": 1.6, "holding": 0.5},
        far=({"popularity": 0.3}, {"holding": 4, "delivery": 0.2}),
    ),
    _trade(
        "clinic",
        trades.Clinic,
        off={"potency": 0.55},
        far=({"potency": 2, "harm": 2}, {"relapse": 0.3}),
    ),
    _trade(
        "building",
        trades.Building,
        off={"leak": 1.6, "power": 0.85},
        far=({"comfort": 0.85}, {"leak": 0.4, "power": 1.8}),
    ),
    _trade(
        "machine",
        trades.Machine,
        off={"ageing": 0.5, "service": 3},
        far=({"slow_output": 2}, {"ageing": 2.5, "service": 0.1}),
    ),
    _trade(
        "call centre",
        trades.CallCentre,
        off={"pace": 0.65, "wage": 1.3},
        far=({"wage": 2.5}, {"pace": 2, "wage": 0.4}),
    ),
    _trade(
        "fishery",
        trades.Fishery,
        off={"growth": 1.5, "catch": 0.7},
        far=({"fuel": 2.5}, {"growth": 0.4, "catch": 1.8}),
    ),
    _trade(
        "hotel",
        trades.Hotel,
        off={"budget": 1.5, "callers": 1.2},
        far=({"budget": 0.4}, {"callers": 3, "cleaning": 6}),
    ),
    _trade(
        "orchard",
        trades.Orchard,
        off={"drying": 0.6, "flow": 1.4},
        far=({"water_price": 3}, {"drying": 2, "flow": 0.6}),
    ),
    _trade(
        "brand",
        trades.Brand,
        off={"reach": 1.6, "rate": 0.6},
        far=({"margin": 0.3}, {"reach": 0.4, "rate": 2}),
    ),
    _trade(
        "reservoir",
        held_out.Reservoir,
        off={"rain": 1.5, "wear": 0.6},
        far=({"rain": 0.3}, {"head": 0.2, "wear": 3}),
    ),
    _trade(
        "lender",
        held_out.Lender,
        off={"demand": 1.4, "loss": 0.6},
        far=({"loss": 3}, {"demand": 0.4, "interest": 2.5}),
    ),
)


def families(data: Path | None):
    """Return every family by name, the real ones too if their folder is given."""
    real = () if data is None else (Homes(data / "homes"), Buses(data / "buses"))
    return {family.name: family for family in (*SIMULATED, *real)}
