"""Importance-weighted fitted Q-iteration (Tirinzoni, Sessa, Pirotta and Restelli 2018).

An outcome y of a source row is weighted by its density in the target over its density in the
source. Both are Gaussian, of variance σ², around means that Gaussian processes know only up to a
variance v. The expected weight is

    w = σ_S² / (σ_S² − v_S) · N(y; μ_T, σ_T² + v_T) / N(y; μ_S, σ_S² − v_S).

The reward is fitted with the rewards' weights. FQI then runs on that fitted reward, with the
product of the weights of the next state's columns.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from headstart.approximators.gaussian_kernel import KernelFeatures
from headstart.arrays import Bools, Floats
from headstart.data.transitions import Transitions
from headstart.errors import HeadstartError
from headstart.transfer.samples.base import Borrowed, SourceUse, combine
from headstart.transfer.samples.baselines import Pool
from headstart.transfer.samples.points import as_points, regress, with_rewards
from headstart.transfer.samples.rivals.gaussian_process import Process, fit_lengths

N_INDUCING = 128
LEAST_WEIGHT = 1e-4
"""Lighter rows are left out: they would cost time and change nothing."""


def log_expected_weight(
    y: Floats, target: tuple[Floats, Floats, float], source: tuple[Floats, Floats, float]
) -> Floats:
    """Return log w, given each task's μ, v and σ²."""
    (mean_t, doubt_t, noise_t), (mean_s, doubt_s, noise_s) = target, source
    # The expectation is infinite once v_S reaches σ_S².
    wide, narrow = noise_t + doubt_t, np.maximum(noise_s - doubt_s, noise_s / 2)
    misfit = (y - mean_t) ** 2 / wide - (y - mean_s) ** 2 / narrow
    return np.asarray(np.log(noise_s / narrow) + (np.log(narrow / wide) - misfit) / 2)


@dataclass(frozen=True)
class ImportanceWeights:
    """Weight each source row by how much likelier it is in the target than in its source.

    Args:
        inflation: Multiplies the estimated noise variances, which keeps the weights even.
        least_noise: Is added to them, as a share of the outcome's variance. Without it a
            deterministic task would have no density.
        most_weight: Caps the weights.
    """

    inflation: float = 1.0
    least_noise: float = 0.01
    most_weight: float = 1.0

    def __post_init__(self) -> None:
        if not min(self.inflation, self.least_noise, self.most_weight) > 0:
            raise HeadstartError("`inflation`, `least_noise` and `most_weight` must be above 0.")

    def transfer(
        self,
        target: Transitions,
        sources: Mapping[str, Transitions],
        rng: np.random.Generator,
        n_threads: int,
    ) -> Borrowed:
        """Return all the rows, the sources' weighted and with the fitted reward."""
        if not target.weight.any():
            return Pool().transfer(target, sources, rng, n_threads)
        own, points = as_points(target, sources)
        tasks = [target, *sources.values()]
        x = np.vstack([task.state_action for task in (own, *points.values())])
        outcomes = np.vstack([np.hstack([p.change, p.reward]) for p in (own, *points.values())])
        weight = np.concatenate([task.weight for task in tasks])
        bounds = np.cumsum([0, *map(len, tasks)])
        spans = [slice(*pair) for pair in pairwise(bounds)]
        counted, goes_on = weight > 0, ~np.concatenate([task.terminal for task in tasks])

        *changes, ending, reward = outcomes.T
        of_dynamics = self._log_weights(x, ending, counted, spans, rng)
        for change in changes:
            of_dynamics += self._log_weights(x, change, counted & goes_on, spans, rng)
        of_reward = self._log_weights(x, reward, counted, spans, rng)

        rewards = np.concatenate([task.reward for task in tasks])
        trust, weight = (
            weight * self._capped(logs, len(target)) for logs in (of_reward, of_dynamics)
        )
        fitted = regress(x, rewards, trust, x[len(target) :], rng, n_threads)
        uses, borrowed = {}, {}
        for (name, rows), span in zip(
            with_rewards(sources, fitted).items(), spans[1:], strict=True
        ):
            evidence = f"Its rewards have a mean weight of {trust[span].mean():.2g}."
            uses[name] = SourceUse("reweighted", weight[span], evidence)
            borrowed[name] = rows.replace(weight=weight[span])[weight[span] > 0]
        return Borrowed(combine(target, borrowed), uses)

    def _log_weights(
        self, x: Floats, y: Floats, known: Bools, spans: Sequence[slice], rng: np.random.Generator
    ) -> Floats:
        """Return each row's log weight for one outcome, or 0 where it has none."""
        logs = np.zeros(len(y))
        own, *others = (span.start + np.flatnonzero(known[span]) for span in spans)
        if not len(own) or np.ptp(y[known]) < 1e-6:
            return logs
        tuning = [own, *(others[i] for i in rng.permutation(len(others)))]
        lengths = fit_lengths([(x[rows], y[rows]) for rows in tuning], rng)
        basis = KernelFeatures(x[known], lengths, N_INDUCING, rng)
        in_target = Process(basis(x[own]), y[own])
        for rows in filter(len, others):
            features = basis(x[rows])
            target, source = (
                (*process.predict(features), self.inflation * process.noise + self.least_noise)
                for process in (in_target, Process(features, y[rows]))
            )
            logs[rows] = log_expected_weight(y[rows], target, source)
        return logs

    def _capped(self, logs: Floats, n_target_rows: int) -> Floats:
        weight = np.exp(np.minimum(logs, np.log(self.most_weight)))
        weight[:n_target_rows] = 1
        return np.where(weight < LEAST_WEIGHT, 0, weight)
