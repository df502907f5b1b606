"""The verdict: is the new policy better than what was logged, and did borrowing help?

Each learner is refitted without one fold of the target's episodes, and its policy is scored on
that fold alone. Everything is scored on the same rows, so shared luck cancels in differences.
"""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import combinations
from operator import add
from typing import Any

import numpy as np

from headstart.arrays import Seed
from headstart.compiled import count_threads, one_blas_thread
from headstart.data.screening import screen_transfer
from headstart.data.transitions import Transitions
from headstart.errors import ConvergenceWarning, HeadstartError, suggest
from headstart.evaluation.folds import N_FOLDS, PLENTY, Fold, divide, stretches
from headstart.evaluation.off_policy.episodes import is_stream
from headstart.evaluation.off_policy.estimators import best_score
from headstart.evaluation.off_policy.fitted import FittedValues
from headstart.evaluation.off_policy.importance import logged_return
from headstart.evaluation.off_policy.log import Log, Rule
from headstart.evaluation.off_policy.replayed import Weather
from headstart.evaluation.off_policy.rules import as_rule, imitate
from headstart.evaluation.off_policy.score import Estimate, Score
from headstart.evaluation.refitting import refit_without
from headstart.learners.base import check_gamma, usable_rows
from headstart.progress import track
from headstart.transfer.from_model import Sources, open_sources
from headstart.transfer.transfer_fqi import TransferFQI

POLICY, LOGGED, ALONE, BASELINE = "new policy", "logged behaviour", "learning alone", "baseline"
BETTER, WORSE, UNCLEAR = "better", "worse", "cannot tell"
FEWEST_ROWS = 20


@dataclass(frozen=True)
class Verdict:
    """How a new policy compares with the other ways to act.

    Attributes:
        values: The return of the new policy and of each rival. Empty if none could be estimated.
        gains: The new policy's return less each rival's.
        basis: A sentence on the rows that it was judged on, or on why it was not.
    """

    basis: str
    values: Mapping[str, Estimate] = field(default_factory=dict)
    gains: Mapping[str, Estimate] = field(default_factory=dict)

    def against(self, rival: str = LOGGED) -> str:
        """Return "better", "worse" or "cannot tell"."""
        if not self.gains:
            return UNCLEAR
        if rival not in self.gains:
            raise HeadstartError(f'There is no rival "{rival}". {suggest(rival, self.gains)}')
        gain = self.gains[rival]
        return BETTER if gain.low > 0 else WORSE if gain.high < 0 else UNCLEAR

    def to_dict(self) -> dict[str, Any]:
        """Return the verdict, ready for JSON."""
        return {
            "verdict": self.against(),
            "basis": self.basis,
            "values": {name: value.to_dict() for name, value in self.values.items()},
            "gains": {
                name: gain.to_dict() | {"verdict": self.against(name)}
                for name, gain in self.gains.items()
            },
        }

    def __str__(self) -> str:
        lines = [f"Verdict against the logged behaviour: {self.against()}."]
        width = max(map(len, self.values), default=0)
        for name, value in self.values.items():
            lines.append(f"  {name:{width}}  {value}")
        for name, gain in self.gains.items():
            lines.append(f"  Against {name}: {self.against(name)}, with a gain of {gain}")
        return "\n".join([*lines, self.basis])


def judge(
    learner: Any,
    target: Transitions | None,
    sources: Sources | None = None,
    *,
    rules: Mapping[str, Any] | None = None,
    random_state: Seed = 0,
) -> Verdict:
    """Compare what a learner would learn with the logged behaviour, and with learning alone.

    Args:
        learner: An `FQI` or `TransferFQI`, fitted or not. Copies of it are fitted.
        target: The rows to judge on. Their `baseline`, if any, joins the comparison.
        sources: The sources or a `FleetModel` of them, for a `TransferFQI`.
        rules: More rivals by name: policies, or functions from an array of states to actions.
        random_state: Seeds the folds and the estimates.
    """
    if sources and not isinstance(learner, TransferFQI):
        raise HeadstartError("Only a `TransferFQI` takes sources.")
    if taken := {POLICY, LOGGED, ALONE, BASELINE} & set(rules or {}):
        raise HeadstartError(f'The name "{taken.pop()}" is taken. Give the rule another.')
    target, sources, model = open_sources(target, sources or {})
    target, sources = screen_transfer(target, sources, learner.gamma)
    if target is None or np.count_nonzero(target.weight) < FEWEST_ROWS:
        return Verdict(f"Judging a policy takes at least {FEWEST_ROWS} of the unit's own rows.")
    rows, rng = usable_rows(target, learner.gamma), np.random.default_rng(random_state)
    if learner.gamma == 1 and rows.terminal.sum() < N_FOLDS:
        return Verdict(f"At gamma 1, judging a policy takes at least {N_FOLDS} finished episodes.")
    check_gamma(learner.gamma, rows)
    episodes = stretches(rows)
    folds = divide(rows, episodes, rng)
    if learner.gamma == 1:
        folds = [fold for fold in folds if rows.terminal[fold.taught].any()]
    if not folds:
        return Verdict("No episode finished early enough to learn from and leave others to judge.")

    with one_blas_thread(), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # The intervals show its effect.
        refitted = refit_without(folds, learner, rows, sources, rng, model)
        fitted = [dict(zip((POLICY, ALONE), each, strict=False)) for each in refitted]
        rivals = {name: as_rule(rule, rows) for name, rule in (rules or {}).items()}
        if rows.baseline is not None:
            rivals[BASELINE] = imitate(rows, rng)
        rows = rows.replace(episode=episodes.episode, is_stream=is_stream(rows))
        if len(rows) > PLENTY:  # The judged rows are then enough for the estimator's models too.
            rows = rows[folds[0].judged]
            folds = [replace(folds[0], judged=np.ones(len(rows), np.bool_))]
        log = Log(rows, learner.gamma, rng, count_threads(learner.n_jobs))
        scores = _score(log, folds, [each | rivals for each in fitted])
    gains = {name: _lead(scores[POLICY], score) for name, score in scores.items() if name != POLICY}
    return Verdict(
        _basis(folds),
        {name: log.estimate(score) for name, score in scores.items()},
        {name: log.gain(gain) for name, gain in gains.items()},
    )


def _lead(ours: Score, theirs: Score) -> Score:
    gain = ours - theirs
    return replace(
        gain, unknown=gain.unknown + 1e-9 * abs(theirs.value)
    )  # Rounding is no evidence.


def _basis(folds: list[Fold]) -> str:
    judged = sum(fold.judged.sum() for fold in folds)
    share = np.mean([fold.taught.mean() for fold in folds])
    others = "other" if folds[0].until is None else "later"
    return (
        f"For this check, policies learned from {share:.0%} of the unit's rows at a time, and "
        f"were judged on {others} ones: {judged:,} in all."
    )


def _score(log: Log, folds: list[Fold], rules: list[dict[str, Rule]]) -> dict[str, Score]:
    """Return each contender's score, averaged over the folds' starts."""
    weather, first = Weather.find(log), log.starts
    sizes = np.array([log.rows.weight[first] @ fold.judged[first] for fold in folds])
    scores = {}
    for name in track(rules[0], "Judging", len(rules[0])):
        parts = [
            best_score(FittedValues(log, each[name], fold.judged), weather)[0] * share
            for fold, each, share in zip(folds, rules, sizes / sizes.sum(), strict=True)
        ]
        score = reduce(add, parts)
        echo = _echo(log, folds, [each[name] for each in rules]) * np.square(score.exposure).sum()
        bias = float(np.sqrt(sum(part.bias**2 for part in parts) + echo))
        scores[name] = replace(score, bias=bias)
    logged = logged_return(log, np.any([fold.judged for fold in folds], axis=0))
    return {POLICY: scores.pop(POLICY), LOGGED: logged, **scores}


def _echo(log: Log, folds: list[Fold], rules: list[Rule]) -> float:
    """Return the share of the variance that counts twice, because the folds are not independent.

    One fold's luck shapes the policy that another judges, and the reverse. For a policy that is
    all luck this doubles the variance, and its folds then agree little more than by chance.
    """
    if len(folds) < 2 or folds[0].until is not None:
        return 0.0
    rows = log.rows[:: 1 + len(log) // 2_000]
    choices = [rule(rows.state, rows.allowed) for rule in rules]
    return min(1.0, 2 * float(np.mean([a != b for a, b in combinations(choices, 2)])))
