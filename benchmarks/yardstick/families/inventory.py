"""A shop with lost sales and a lead time, from or-gym-inventory."""

import io
from contextlib import redirect_stderr

import numpy as np
from scipy.special import ndtr
from scipy.stats import poisson

from benchmarks.yardstick.family import Family, Setting, nearest, never

with redirect_stderr(io.StringIO()):  # It announces itself.
    from or_gym_inventory import InvManagementLostSalesEnv

LEAD_TIME = 3


class Inventory(Family):
    """Sites order up to a generous level, and overlook part of what is on its way."""

    name = "inventory"
    columns = ("stock", "due_today", "due_tomorrow", "due_later")
    orders = np.arange(0, 51, 10)
    n_actions, gamma, horizon, n_episodes = len(orders), 0.95, 60, 40
    n_noises = 1
    parameters = {"demand": (12, 24), "price": (1.8, 2.6), "holding": (0.1, 0.2)}
    settings = {
        "level": Setting((85, 125), (20, 130)),
        "pipeline_weight": Setting((0.15, 0.5), (0, 1.2)),
        "gain": Setting((0.7, 1.3), (0.1, 1.2)),
    }

    def start(self, unit, n, rng):
        stock, due = rng.integers(10, 50, n), rng.choice(self.orders[1:4], (n, LEAD_TIME))
        return np.column_stack([stock, due]).astype(float)

    def step(self, unit, states, actions, noise):
        env = InvManagementLostSalesEnv(
            periods=LEAD_TIME + 1,
            I0=[0],
            p=unit["price"],
            r=[1.5, 1.0],
            k=[0.1, 0.075],
            h=[unit["holding"]],
            c=[self.orders[-1]],
            L=[LEAD_TIME],
            dist=5,
            user_D=[0] * (LEAD_TIME + 1),
            alpha=1,
        )
        env.reset()
        demands = poisson.ppf(ndtr(noise[:, 0]), unit["demand"])
        reached, rewards = np.empty_like(states), np.empty(len(states))
        for row, (stock, *due) in enumerate(states):
            env.period, env.I[LEAD_TIME], env.user_D[LEAD_TIME] = LEAD_TIME, stock, demands[row]
            env.R[:LEAD_TIME, 0] = env.action_log[:LEAD_TIME, 0] = due
            reached[row], rewards[row], *_ = env.step(self.orders[actions[row], None])
        return reached, rewards, never(states)

    def control(self, observations, level, pipeline_weight, gain):
        position = observations[:, 0] + pipeline_weight * observations[:, 1:].sum(axis=1)
        return nearest(self.orders, gain * (level - position))
