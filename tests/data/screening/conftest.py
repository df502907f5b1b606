import numpy as np
import polars as pl
import pytest


@pytest.fixture
def tank():
    """Make the log of a tank that is filled at a changing price, and that earns when it drains."""

    def make(n=600, seed=0, by_rule=0.0):
        rng = np.random.default_rng(seed)
        level, price, rows = 5.0, 1.0, []
        for step in range(n):
            pump = str(rng.choice(["fill", "drain"]))
            if rng.random() < by_rule:
                pump = "fill" if price < 1 and level < 8 else "drain"
            after = np.clip(level + (1 if pump == "fill" else -1) * rng.uniform(0.8, 1.2), 0, 10)
            rows.append((step // 50, level, price, pump, price * (level - after)))
            level, price = after, 1 + 0.6 * (price - 1) + rng.uniform(-0.4, 0.4)
        return pl.DataFrame(rows, schema=["run", "level", "price", "pump", "gain"], orient="row")

    return make


@pytest.fixture
def columns():
    return {"episode": "run", "state": ["level", "price"], "action": "pump", "reward": "gain"}


@pytest.fixture
def put():
    """Replace some cells of a table."""
    return lambda table, name, at, value: table.with_columns(table[name].clone().scatter(at, value))
