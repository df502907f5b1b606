"""Clean logs of many kinds, and the ways in which people spoil them."""

import numpy as np

import headstart as hs
from benchmarks.suite import cases
from benchmarks.yardstick import families
from benchmarks.yardstick.logs import case
from examples import buses, homes
from headstart.envs.collect import collect

FAULTS = ("newest first", "state after action", "rewards late")


def spoil(log, fault):
    """Return what a table of these rows gives, if it is saved with a fault and has no times."""
    episode, state, reward = log.episode_index(), log.state, log.reward
    order = np.arange(len(log))[:: -1 if fault == "newest first" else 1]
    if fault == "state after action":
        state = log.next_state
    if fault == "rewards late":
        reward = np.append(0, reward[:-1])
    goes_on = np.append(np.diff(episode[order]) == 0, False)
    kept = goes_on | log.terminal[order]
    now, then = order[kept], np.roll(order, -1)[kept]
    steps = state[now], log.action[now], reward[now], state[then], log.terminal[now]
    return hs.Transitions(*steps, episode=episode[now], columns=log.columns)


def blur(log, rng):
    """Return an aligned log whose state says less: a column is gone, and the sensors are noisy."""
    shown = np.delete(np.arange(len(log.columns)), rng.integers(len(log.columns)))
    shown = shown if len(shown) else [0]
    state = log.state + 0.2 * log.state.std(axis=0) * rng.standard_normal(log.state.shape)
    linked = np.append(np.diff(log.episode_index()) == 0, False)
    after = np.where(linked[:, None], np.roll(state, -1, axis=0), log.next_state)
    columns = tuple(log.columns[at] for at in shown)
    return log.replace(state=state[:, shown], next_state=after[:, shown], columns=columns)


def suite(n_rows, rng, epsilon=1.0):
    """Yield each simulated family's log, under a rule with thresholds on a random direction."""
    for family in cases.SIMULATED:
        env, sample = family.make(), family.log(300, rng)
        direction = rng.standard_normal(len(sample.columns)) / sample.state.std(axis=0)
        direction[2:] = 0
        cuts = np.quantile(sample.state @ direction, np.linspace(0, 1, len(sample.actions) + 1))

        def rule(states, direction=direction, cuts=cuts[1:-1]):
            return np.searchsorted(cuts, states @ direction)

        settings = {"epsilon": epsilon, "horizon": family.logged_steps, "seed": rng}
        yield family.name, collect(env, n_rows, rule, **settings)


def delayed(n_rows, rng):
    """Yield streams in which an action takes effect some steps later, shown in the state or not."""
    for delay in (1, 2, 3):
        for driver in ("random", "thermostat", "derivative"):
            level, action = np.zeros(n_rows + 1), np.zeros(n_rows + delay + 1)
            for t in range(n_rows):
                action[t + delay] = {
                    "random": rng.random() < 0.5,
                    "thermostat": level[t] < (1 if action[t + delay - 1] else -1),
                    "derivative": 3 * level[t] - 2 * level[t - 1] < 0,
                }[driver]
                level[t + 1] = 0.9 * level[t] + action[t] - 0.5 + rng.normal(0, 0.2)
            taken = action[delay:-1]
            reward = rng.normal(-(level[:-1] ** 2), 0.1) - 0.2 * taken * (delay != 2)
            on_the_way = np.lib.stride_tricks.sliding_window_view(action, delay)[:-1]
            states = {"hidden": level[:, None], "shown": np.column_stack([level, on_the_way])}
            for name, state in states.items():
                rows = hs.Transitions(state[:-1], taken, reward, state[1:], np.zeros(n_rows))
                yield f"{driver}, {name} delay of {delay}", rows


def yardstick(n_rows, rng, kind):
    """Yield the logs of two units of each of the yardstick's development families."""
    for name in families.DEVELOPMENT:
        _, sources = case(families.load(name), kind, int(rng.integers(100, 103)))
        for unit in rng.choice(list(sources), 2, replace=False):
            yield name, sources[unit][:n_rows]


def real(folder, n_rows, rng):
    """Yield real homes under three controllers, and the real buses."""
    for number, home in cases._homes(folder / "homes", True).items():
        days = np.roll(homes.DAYS, rng.integers(len(homes.DAYS)))[: -(-n_rows // 24)]
        tables = home.log(days, rng), home.run(days, home.timer), home.run(days, home.follow)
        for name, table in zip(("half random", "timer", "follow"), tables, strict=True):
            yield f"home {number}, {name}", cases.read_homes(table.with_columns(home=number))
    names = {"task": "group", "episode": "bus", "action": "decision", "reward": "reward"}
    fleet = hs.read(buses.with_rewards(folder / "buses" / "buses.csv"), state="mileage", **names)
    for group, log in fleet.by_task().items():
        yield f"buses {group}", log[:n_rows]
