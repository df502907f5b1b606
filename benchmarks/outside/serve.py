"""MushroomRL and d3rlpy, which pin older libraries and so run in an environment of their own.

Each line of input names a job and its arguments, as JSON. Each line of output holds its seconds
and its result. The latest policy stays, to be asked for actions.
"""

import json
import os
import sys
import time

import d3rlpy
import numpy as np
import torch
from mushroom_rl.algorithms.value import FQI, LSPI, QLearning
from mushroom_rl.core import Core, MDPInfo
from mushroom_rl.environments import FiniteMDP
from mushroom_rl.policy import EpsGreedy
from mushroom_rl.utils.parameters import Parameter
from mushroom_rl.utils.spaces import Box, Discrete
from sklearn.ensemble import ExtraTreesRegressor

BATCH, LEARNING_RATE = 256, 1e-3
"""d3rlpy's defaults are made for a million updates. These learn far more in a few thousand."""
QUIETLY = {"logger_adapter": d3rlpy.logging.NoopAdapterFactory(), "show_progress": False}


class Jobs:
    """A log is a dict of arrays: state, action, reward, next_state, terminal and episode."""

    def mushroom_fqi(self, log, gamma):
        trees = {"n_estimators": 50, "min_samples_split": 5, "min_samples_leaf": 2}
        info, rows, shapes = for_mushroom(log, gamma)
        agent = FQI(info, exploring(0), ExtraTreesRegressor, 30, shapes | trees, quiet=True)
        agent.fit(rows)
        self.policy = lambda states: agent.approximator.predict(states).argmax(axis=1)

    def mushroom_lspi(self, log, gamma):
        """The states are given as their features, so that those cost it nothing."""
        info, rows, shapes = for_mushroom(log, gamma)
        shapes["output_shape"] = (shapes["n_actions"],)
        agent = LSPI(info, exploring(0), shapes)
        agent.fit(rows)
        self.policy = lambda states: agent.approximator.predict(states).argmax(axis=1)

    def mushroom_q_learning(self, transition, reward, start, gamma, n_steps):
        task = FiniteMDP(transition, reward, start, gamma=gamma, horizon=1000)
        agent = QLearning(task.info, exploring(0.1), Parameter(0.1))
        Core(agent, task).learn(n_steps=n_steps, n_steps_per_fit=1, quiet=True)

    def d3rlpy_learn(self, log, gamma, algorithm, n_steps):
        config = getattr(d3rlpy.algos, f"{algorithm}Config")
        targets = {} if algorithm == "NFQ" else {"target_update_interval": 100}
        self.learner = config(**deep_settings(gamma), **targets).create()
        self.learner.fit(for_d3rlpy(log), n_steps, n_steps, **QUIETLY)
        self.policy = lambda states: self.learner.predict(states.astype(np.float32))

    def d3rlpy_evaluate(self, log, gamma, n_steps):
        """Return the latest learner's value from the episodes' first states."""
        judge = d3rlpy.ope.DiscreteFQE(self.learner, d3rlpy.ope.FQEConfig(**deep_settings(gamma)))
        judge.fit(for_d3rlpy(log), n_steps, n_steps, **QUIETLY)
        first = log["state"][np.unique(log["episode"], return_index=True)[1]].astype(np.float32)
        return float(judge.predict_value(first, self.learner.predict(first)).mean())

    def processor_seconds(self):
        return time.process_time()

    def predict(self, states):
        return self.policy(states).tolist()


def exploring(epsilon):
    return EpsGreedy(Parameter(epsilon))


def for_mushroom(log, gamma):
    shape, n_actions = log["state"].shape[1:], int(log["action"].max()) + 1
    info = MDPInfo(Box(-np.inf, np.inf, shape), Discrete(n_actions), gamma, np.inf)
    parts = log["state"], log["action"][:, None], log["reward"], log["next_state"], log["terminal"]
    rows = [(*row, False) for row in zip(*parts, strict=True)]
    return info, rows, {"input_shape": shape, "n_actions": n_actions}


def for_d3rlpy(log):
    """Return the episodes. One that was cut off gains a row, so that it loses no transition."""
    episodes = []
    for rows in (np.flatnonzero(log["episode"] == number) for number in np.unique(log["episode"])):
        states, ended = log["state"][rows], bool(log["terminal"][rows[-1]])
        if not ended:
            states = np.vstack([states, log["next_state"][rows[-1:]]])
            rows = np.append(rows, rows[-1])
        rewards = log["reward"][rows, None].astype(np.float32)
        parts = states.astype(np.float32), log["action"][rows, None], rewards
        episodes.append(d3rlpy.dataset.Episode(*parts, ended))
    return d3rlpy.dataset.create_infinite_replay_buffer(episodes)


def deep_settings(gamma):
    return {
        "gamma": gamma,
        "batch_size": BATCH,
        "learning_rate": LEARNING_RATE,
        "observation_scaler": d3rlpy.preprocessing.StandardObservationScaler(),
    }


def as_arrays(entries):
    return {key: np.array(v) if isinstance(v, list) else v for key, v in entries.items()}


def main():
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # The libraries print as they work.
    torch.set_num_threads(1)
    jobs = Jobs()
    for line in sys.stdin:
        request = json.loads(line, object_hook=as_arrays)
        job = getattr(jobs, request.pop("job"))
        if job != jobs.predict:
            d3rlpy.seed(0)
        start = time.perf_counter()
        result = job(**request)
        print(json.dumps([time.perf_counter() - start, result]), file=replies, flush=True)


if __name__ == "__main__":
    main()
