"""Headstart beside MushroomRL and d3rlpy. `PEERS_PYTHON` names the Python that has them."""

import os
from functools import partial
from subprocess import PIPE, Popen

import numpy as np

import headstart as hs
from benchmarks.outside.client import SERVER, Peers
from benchmarks.speed.fqi import fit
from benchmarks.speed.timing import Row, timed
from benchmarks.suite.cases import families
from headstart.approximators.features import RadialBasis
from headstart.data.transitions import concatenate
from headstart.envs.chain_walk import ChainWalk
from headstart.envs.collect import collect
from headstart.envs.grid_world import FOUR_ROOMS, GridWorld
from headstart.evaluation.rollouts import roll_out
from headstart.learners.lspi import LSPI
from headstart.learners.online import QLearning

UPDATES = (250, 500, 1_000, 2_000, 4_000)
"""d3rlpy is charged only for the first of these that does about as well as Headstart, if any."""
DEEP = {"NFQ": "NFQ", "DoubleDQN": "double DQN", "DiscreteCQL": "CQL"}


def as_dict(log):
    parts = ("state", "action", "reward", "next_state", "terminal", "episode")
    return {part: getattr(log, part) for part in parts}


def batch_learning(peers, family):
    gamma, log = family.make().gamma, family.log(3_000, np.random.default_rng([0, 7]))
    seconds, model = timed(partial(fit, gamma, log), 3)
    score, job = family.score(model), f"Plain FQI, {family.name}, 3,000 rows"
    task = {"log": as_dict(log), "gamma": gamma}
    peer_seconds, _ = peers.run("mushroom_fqi", **task)
    note = f"score {score:.2f} against {family.score(peers):.2f}"
    yield Row(job, seconds, "MushroomRL's FQI", peer_seconds, note)
    yield from deep_learning(peers, family, task, job, seconds, score)


def transfer(peers, family):
    case = family.case("mixed", 1)
    learner = hs.TransferFQI(case.gamma, n_jobs=1, random_state=0)
    seconds, model = timed(partial(learner.fit, case.target, case.sources), 2)
    pooled = concatenate([case.target, *case.sources.values()])
    task, job = (
        {"log": as_dict(pooled), "gamma": case.gamma},
        f"TransferFQI, {family.name}, {len(pooled):,} rows",
    )
    yield from deep_learning(peers, family, task, job, seconds, case.score(model))


def deep_learning(peers, family, task, job, seconds, score):
    for algorithm, name in DEEP.items():
        tries = []
        for updates in UPDATES:
            peer_seconds, _ = peers.run(
                "d3rlpy_learn", **task, algorithm=algorithm, n_steps=updates
            )
            tries.append((family.score(peers), peer_seconds, updates))
            if tries[-1][0] >= score - 0.02:
                break
        peer_score, peer_seconds, updates = max(tries)
        note = f"score {score:.2f} against {peer_score:.2f} after {updates:,} updates"
        yield Row(job, seconds, f"d3rlpy's {name}", peer_seconds, note)


def evaluation(peers, family):
    """Both judge the peers' latest policy."""
    env, rng = family.make(), np.random.default_rng(1)
    log, truth = family.log(4_000, rng), roll_out(env, peers, 2_000, horizon=70, seed=rng).mean()
    seconds, estimate = timed(partial(hs.evaluate, peers, log, gamma=env.gamma, n_jobs=1), 3)
    for updates in UPDATES:
        task = {"log": as_dict(log), "gamma": env.gamma, "n_steps": updates}
        peer_seconds, value = peers.run("d3rlpy_evaluate", **task)
        if abs(value - truth) <= (estimate.high - estimate.low) / 2:
            break
    note = f"{estimate.value:.1f} against {value:.1f} after {updates:,} updates; truly {truth:.1f}"
    return Row(f"evaluate, {family.name}, 4,000 rows", seconds, "d3rlpy's FQE", peer_seconds, note)


def least_squares(peers):
    chain = ChainWalk(50)
    log, states = collect(chain, 100_000, seed=0), chain.test_starts()
    features = RadialBasis(10, widths=4).over(log.state)
    seconds, model = timed(partial(LSPI(chain.gamma, features=features).fit, log), 3)
    expanded = {"state": features(log.state), "next_state": features(log.next_state)}
    peer_seconds, _ = peers.run("mushroom_lspi", log=as_dict(log) | expanded, gamma=chain.gamma)
    same = np.count_nonzero(model.predict(states) == peers.predict(features(states)))
    job, note = "LSPI, chain of 50 states, 100,000 rows", f"the same action in {same} states"
    return Row(job, seconds, "MushroomRL's LSPI", peer_seconds, note)


def online(peers, n_steps=200_000):
    mdp = GridWorld(FOUR_ROOMS, success=2 / 3, slip="other").mdp()
    transition, reward = np.zeros((2, mdp.n_states, mdp.n_actions, mdp.n_states))
    state, action, chance, reached, paid, _ = mdp.outcomes
    np.add.at(transition, (state, action, reached), chance)
    reward[state, action, reached] = paid
    seconds, _ = timed(partial(QLearning(random_state=0).fit, mdp, n_steps=n_steps), 3)
    task = {"transition": transition, "reward": reward, "start": mdp.start, "gamma": mdp.gamma}
    peer_seconds, _ = peers.run("mushroom_q_learning", **task, n_steps=n_steps)
    job = f"Q-learning, four rooms, {n_steps:,} steps"
    return Row(job, seconds, "MushroomRL's Q-learning", peer_seconds)


def measure():
    if "PEERS_PYTHON" not in os.environ:
        raise SystemExit("The topic `libraries` needs PEERS_PYTHON, which `make benchmarks` sets.")
    command, suite = [os.environ["PEERS_PYTHON"], SERVER], families(None)
    with Popen(command, stdin=PIPE, stdout=PIPE, text=True) as process:
        peers = Peers(process)
        yield from batch_learning(peers, suite["car"])
        yield from batch_learning(peers, suite["store"])
        yield from transfer(peers, suite["store"])
        yield evaluation(peers, suite["store"])
        yield least_squares(peers)
        yield online(peers)
