"""Two families written after the default method was settled, and never used to tune it."""

import numpy as np

from benchmarks.suite.trades import Trade, wander


class Reservoir(Trade):
    """Release 0 to 3 units of water through a turbine. A fuller lake gives more power a unit."""

    bounds = {"level": (2, 18), "inflow": (0.3, 2.5), "price": (0.4, 1.6)}
    settings = {"rain": 1.0, "head": 0.04, "wear": 0.1}
    choices, irrelevant, discount, length = 4, 1, 0.95, 30

    def move(self, level, inflow, price, action, rng):
        released = np.minimum(action, level)
        power = released * (0.4 + self.head * level) * rng.lognormal(0, 0.1, len(action))
        arrived = self.rain * inflow * rng.gamma(5, 0.2, len(action))
        weather = wander(inflow, 1.3, 0.8, 0.35, rng).clip(0), wander(price, 1, 0.5, 0.35, rng)
        level = np.minimum(level - released + arrived, 20)
        return [level, *weather], price * power - self.wear * released**2, False


class Lender(Trade):
    """Lend at one of four standards. Loose ones fill the book, with loans that later go bad."""

    bounds = {"good": (1, 10), "shaky": (0, 4), "slump": (0, 1)}
    settings = {"demand": 1.0, "interest": 0.25, "loss": 1.6}
    choices, irrelevant, discount, length = 4, 2, 0.9, 24

    def move(self, good, shaky, slump, action, rng):
        asked = self.demand * rng.lognormal(0, 0.2, len(action))
        failed = shaky * rng.beta(1 + 5 * slump, 9)
        profit = self.interest * (good + shaky) - self.loss * failed
        good = 0.8 * good + asked * np.sqrt(action)
        shaky = 0.8 * (shaky - failed) + 0.15 * asked * action**2
        return [good, shaky, wander(slump, 0.45, 0.9, 0.15, rng).clip(0, 1)], profit, False
