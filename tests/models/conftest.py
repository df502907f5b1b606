"""Two small fleets whose laws are known, each fitted once."""

import numpy as np
import polars as pl
import pytest

import headstart as hs


class Carts:
    """x′ = 0.8 x + gain · a + 0.3 sin(2 v) + noise, beside a v that no action moves.

    The reward is −x² − 0.1 |a|.
    """

    GAINS = (("weak", 0.2), ("middling", 0.35), ("strong", 0.5))
    NOISE, DRIFT_NOISE = 0.05, 0.3

    @staticmethod
    def mean(states, action, gain):
        x, v = states.T
        return np.column_stack([0.8 * x + gain * action + 0.3 * np.sin(2 * v), 0.7 * v])

    @staticmethod
    def reward(states, action):
        return -(states[:, 0] ** 2) - 0.1 * np.abs(action)

    @classmethod
    def log(cls, gain, count, seed, length=20):
        rng, steps = np.random.default_rng(seed), []
        states = rng.uniform(-1, 1, (count // length, 2))
        for _ in range(length):
            action = rng.integers(-1, 2, len(states))
            noise = rng.normal(0, [cls.NOISE, cls.DRIFT_NOISE], states.shape)
            after = cls.mean(states, action, gain) + noise
            steps.append((states, action, cls.reward(states, action), after))
            states = after
        parts = [np.stack(part, 1).reshape(count, -1) for part in zip(*steps, strict=True)]
        return hs.Transitions(*parts, np.zeros(count), episode=np.arange(count) // length)


class Shops:
    """A log as people keep one, with a clock, a category, gaps, masks, long steps and endings.

    "buy" adds 2 to the stock and takes two hours. "sell" takes 1 off, is allowed only above 1,
    and earns 2 in the sun and 1 in the rain. The weather stays with the chance 0.8, the gauge is
    unknown with the chance 0.2, and the day ends once the stock exceeds 8.
    """

    COLUMNS = {  # noqa: RUF012
        "task": "shop",
        "episode": "day",
        "time": "time",
        "state": ["stock", "weather", "gauge", "shift"],
        "action": "move",
        "reward": "profit",
        "terminal": "closed",
        "allowed": {"sell": "can_sell"},
        "duration": "hours",
    }

    @staticmethod
    def table(name, n_days, seed):
        rng, rows, time = np.random.default_rng(seed), [], 0
        for day in range(n_days):
            stock, is_sunny = rng.uniform(0, 3), rng.random() < 0.5
            for step in range(25):
                move = rng.choice(["buy", "rest", "sell", "sell"][: 4 if stock > 1 else 2])
                after = stock + {"buy": 2, "rest": 0, "sell": -1}[move]
                hours = 1 + (move == "buy")
                rows.append(
                    {"shop": name, "day": day, "time": time, "hours": hours, "shift": step % 4}
                    | {"stock": stock, "weather": "sun" if is_sunny else "rain"}
                    | {"gauge": None if rng.random() < 0.2 else rng.normal(5, 1)}
                    | {"move": str(move), "can_sell": stock > 1, "closed": after > 8}
                    | {"profit": (1.0 + is_sunny) * (move == "sell") - 0.5 * (move == "buy")}
                )
                stock, is_sunny, time = after, is_sunny ^ (rng.random() < 0.2), time + hours
                if stock > 8:
                    break
        return pl.DataFrame(rows)


@pytest.fixture(scope="session")
def carts():
    return Carts


@pytest.fixture(scope="session")
def cart_model():
    tasks = {name: Carts.log(gain, 800, at) for at, (name, gain) in enumerate(Carts.GAINS)}
    return hs.FleetModel(n_jobs=2, random_state=0).fit(tasks | {"empty": tasks["weak"][:0]})


@pytest.fixture(scope="session")
def shops():
    return Shops


@pytest.fixture(scope="session")
def shop_model():
    table = pl.concat([Shops.table(name, 45, seed) for seed, name in enumerate("ab")])
    return hs.FleetModel(random_state=0).fit(hs.read(table, **Shops.COLUMNS).by_task())
