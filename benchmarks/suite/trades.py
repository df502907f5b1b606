"""Simulated systems from several trades. Columns named `noise...` affect nothing."""

import numpy as np

from headstart.envs.simulator import Simulator


class Trade(Simulator):
    """A noisy system whose last columns are irrelevant, and are redrawn at every step."""

    bounds: dict[str, tuple[float, float]]
    settings: dict[str, float]
    choices: int
    irrelevant = 0
    discount, length = 0.9, 20

    def __init__(self, **changes):
        noise = {f"noise{i}": (0.0, 1.0) for i in range(self.irrelevant)}
        super().__init__(
            self.bounds | noise, self.choices, gamma=self.discount, horizon=self.length
        )
        vars(self).update(self.settings | changes)

    def starts(self, count, rng):
        return self._with_noise(self.begin(count, rng), rng)

    def advance(self, states, actions, rng):
        columns, reward, ended = self.move(*states.T[: len(self.bounds)], actions, rng)
        return self._with_noise(columns, rng), reward, np.broadcast_to(ended, len(reward))

    def begin(self, count, rng):
        return [rng.uniform(low, high, count) for low, high in self.bounds.values()]

    def _with_noise(self, columns, rng):
        return np.column_stack([*columns, rng.random((len(columns[0]), self.irrelevant))])


def wander(value, mean, memory, spread, rng):
    """Take one step of an autoregression."""
    return mean + memory * (value - mean) + spread * rng.standard_normal(len(value))


class Store(Trade):
    """Order 0, 3, 6, 9 or 12 units against Poisson demand; unsold stock costs money to hold."""

    bounds = {"stock": (0, 20), "forecast": (1, 9)}
    settings = {"popularity": 1.0, "holding": 0.35, "delivery": 3.0}
    choices, irrelevant = 5, 2

    def begin(self, count, rng):
        return [rng.integers(0, 15, count), rng.uniform(1, 9, count)]

    def move(self, stock, forecast, action, rng):
        shelf = np.minimum(stock + 3 * action, 20)
        sold = np.minimum(shelf, rng.poisson(self.popularity * forecast))
        costs = 3 * action + self.delivery * (action > 0) + self.holding * (shelf - sold)
        forecast = wander(forecast, 5, 0.8, 1.2, rng).clip(1, 9)
        return [shelf - sold, forecast], 2.5 * sold - costs, False


class Clinic(Trade):
    """Dose a patient to keep a marker near 1, while toxicity builds up. Weight dilutes a dose."""

    bounds = {"marker": (0, 4), "toxicity": (0, 1.5), "weight": (0.6, 1.4)}
    settings = {"potency": 0.45, "relapse": 3.0, "harm": 0.12}
    choices, irrelevant = 4, 1

    def move(self, marker, toxicity, weight, action, rng):
        dose = action / weight
        marker = wander(marker, self.relapse, 0.75, 0.2, rng) - self.potency * dose
        toxicity = np.maximum(wander(toxicity, 0, 0.7, 0.05, rng) + self.harm * dose, 0)
        wellbeing = -np.abs(marker - 1) - toxicity**2 + 0.3 * rng.standard_normal(len(action))
        return [marker, toxicity, weight], wellbeing, False


class Building(Trade):
    """Heat a building at one of three powers, trading comfort against a jumping price."""

    bounds = {"indoors": (16, 24), "outdoors": (0, 14), "price": (1, 3)}
    settings = {"leak": 0.08, "power": 1.1, "comfort": 20.5}
    choices, discount, length = 3, 0.95, 24

    def begin(self, count, rng):
        return [*super().begin(count, rng)[:2], rng.choice([1.0, 3.0], count)]

    def move(self, indoors, outdoors, price, action, rng):
        indoors = wander(indoors, outdoors, 1 - self.leak, 0.25, rng) + self.power * action
        reward = -0.4 * price * action - 0.3 * (indoors - self.comfort) ** 2
        price = np.where(rng.random(len(action)) < 0.2, 4 - price, price)
        return [indoors, wander(outdoors, 7, 0.9, 1.5, rng), price], reward, False


class Machine(Trade):
    """Run a machine fast or slowly, or service it. A worn one fails, which ends the episode."""

    bounds = {"wear": (0, 1), "orders": (0.2, 1.8)}
    settings = {"ageing": 0.12, "service": 1.0, "slow_output": 0.55}
    choices, irrelevant, discount, length = 3, 3, 0.95, 30

    def move(self, wear, orders, action, rng):
        strain = np.array([1.0, 0.3, 0.0])[action]
        fails = rng.random(len(action)) < 0.5 * strain * wear**3
        output = np.array([1.0, self.slow_output, 0.0])[action] * orders * (1 - 0.5 * wear)
        wear = np.minimum(wear + self.ageing * strain * rng.gamma(4, 0.25, len(action)), 1)
        reward = output - self.service * (action == 2) - 3 * fails
        orders = wander(orders, 1, 0.6, 0.35, rng).clip(0.2, 1.8)
        return [np.where(action == 2, 0, wear), orders], reward, fails


class CallCentre(Trade):
    """Put one to six agents on a shift, trading wages against callers kept waiting."""

    bounds = {"queue": (0, 30), "calls": (2, 12), "weekend": (0, 1)}
    settings = {"pace": 2.5, "wage": 1.5, "patience": 0.9}
    choices, irrelevant = 6, 3

    def begin(self, count, rng):
        return [rng.integers(0, 12, count), rng.uniform(2, 12, count), rng.integers(0, 2, count)]

    def move(self, queue, calls, weekend, action, rng):
        waiting = rng.binomial(queue.astype(int), self.patience) + rng.poisson(calls)
        queue = np.clip(waiting - rng.poisson(self.pace * (action + 1)), 0, 30)
        cost = self.wage * (1 + weekend) * (action + 1) + 0.6 * queue
        weekend = np.where(rng.random(len(action)) < 0.15, 1 - weekend, weekend)
        return [queue, wander(calls, 7, 0.8, 1.7, rng).clip(2, 12), weekend], -cost, False


class Fishery(Trade):
    """Send out 0 to 3 boats as the price moves. A stock fished too low collapses for good."""

    bounds = {"stock": (0.2, 1.0), "price": (0.5, 1.5), "warmth": (-1, 1)}
    settings = {"growth": 0.45, "catch": 0.08, "fuel": 0.25}
    choices, irrelevant, discount, length = 4, 1, 0.95, 25

    def move(self, stock, price, warmth, action, rng):
        landed = stock * np.minimum(self.catch * action * rng.lognormal(0, 0.25, len(action)), 0.9)
        stock = stock - landed
        born = self.growth * (1 - 0.4 * warmth) * stock * (1 - stock)
        stock = (stock + born) * rng.lognormal(0, 0.05, len(action))
        weather = wander(price, 1, 0.7, 0.25, rng).clip(0.3), wander(warmth, 0, 0.8, 0.35, rng)
        return [stock, *weather], 10 * price * landed - self.fuel * action, stock < 0.1


class Hotel(Trade):
    """Post one of four rates each day for one night's rooms, which are worthless afterwards."""

    bounds = {"rooms": (0, 25), "days left": (0, 10), "interest": (0.5, 1.5)}
    settings = {"callers": 6.0, "budget": 100.0, "cleaning": 10.0}
    choices, irrelevant, discount, length = 4, 2, 1.0, 10

    def begin(self, count, rng):
        return [rng.integers(5, 26, count), np.full(count, 10), rng.uniform(0.5, 1.5, count)]

    def move(self, rooms, days_left, interest, action, rng):
        rate = 50.0 * (action + 1)
        sold = np.minimum(rooms, rng.poisson(self.callers * interest * np.exp(-rate / self.budget)))
        interest = wander(interest, 1, 0.8, 0.2, rng).clip(0.2)
        ended = (days_left == 1) | (sold == rooms)
        return [rooms - sold, days_left - 1, interest], sold * (rate - self.cleaning), ended


class Orchard(Trade):
    """Water an orchard by 0 to 3 units a day. Trees grow best in moist soil, and rain is free."""

    bounds = {"moisture": (0.1, 0.9), "heat": (0.5, 1.5), "clouds": (0, 1)}
    settings = {"drying": 0.15, "flow": 0.07, "water_price": 0.12}
    choices, irrelevant, discount, length = 4, 2, 0.9, 20

    def move(self, moisture, heat, clouds, action, rng):
        rain = (rng.random(len(action)) < 0.4 * clouds) * rng.exponential(0.12, len(action))
        moisture = (moisture * (1 - self.drying * heat) + self.flow * action + rain).clip(0, 1)
        growth = np.exp(-np.square((moisture - 0.55) / 0.25)) + rng.normal(0, 0.15, len(action))
        weather = wander(heat, 1, 0.7, 0.2, rng), wander(clouds, 0.5, 0.5, 0.25, rng).clip(0, 1)
        return [moisture, *weather], growth - self.water_price * heat * action, False


class Brand(Trade):
    """Advertise at one of five levels. Goodwill fades, and an audience tires of repetition."""

    bounds = {"goodwill": (0, 6), "fatigue": (0, 1), "season": (0.5, 1.5)}
    settings = {"reach": 0.8, "margin": 1.6, "rate": 0.45}
    choices, irrelevant, discount, length = 5, 1, 0.95, 26

    def move(self, goodwill, fatigue, season, action, rng):
        noticed = self.reach * action * (1 - fatigue) * rng.lognormal(0, 0.3, len(action))
        sales = season * np.sqrt(goodwill) * rng.lognormal(0, 0.2, len(action))
        fatigue = (0.7 * fatigue + 0.07 * action).clip(0, 1)
        columns = [0.8 * goodwill + noticed, fatigue, wander(season, 1, 0.85, 0.2, rng).clip(0.2)]
        return columns, self.margin * sales - self.rate * action, False
