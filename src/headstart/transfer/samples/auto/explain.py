"""Putting the default method's decisions into words."""

from collections.abc import Mapping

import numpy as np

from headstart.data.labels import as_text
from headstart.data.transitions import Transitions
from headstart.transfer.samples.auto.candidate import Candidate
from headstart.transfer.samples.auto.gate import Ruling
from headstart.transfer.samples.auto.hearing import NEGLIGIBLE
from headstart.transfer.samples.auto.profile import REWARD, list_outcomes
from headstart.transfer.samples.base import SourceUse


def use_of(
    name: str,
    source: Transitions,
    borrowed: Transitions | None,
    candidate: Candidate,
    rulings: Mapping[int, Ruling],
) -> SourceUse:
    """Return what became of a source, given the rows made of it, if any."""
    outcomes, evidence = list_outcomes(source.columns), _evidence(candidate)
    doubted = [outcome for outcome, ruling in rulings.items() if name not in ruling.trusted]
    if doubted:
        names = dict.fromkeys(outcomes[outcome].name for outcome in doubted)
        evidence += f" Not trusted on {', '.join(names)}."
    if borrowed is None:
        if not doubted and candidate.corrections:
            evidence += " It needs correcting, and then adds nothing to the target's own rows."
        return SourceUse("dropped", np.zeros(len(source)), evidence)

    corrections = {
        outcomes[outcome].name: correction.size
        for outcome, correction in candidate.corrections.items()
        if outcome not in doubted and outcomes[outcome].category is None
    }
    labels = [as_text(label) for label in source.actions.tolist()]
    relabelled = {
        labels[theirs]: labels[ours]
        for ours, theirs in enumerate(candidate.hearing.counterpart.tolist())
        if ours != theirs and candidate.hearing.source.has_action[theirs]
    }
    parts = {
        "relabelled": relabelled,
        "corrected": corrections,
        "used in some regions": candidate.region,
        "used for dynamics only": doubted == [REWARD],
        "used for reward only": doubted
        and REWARD not in doubted
        and not _teaches_dynamics(name, rulings),
    }
    parts["used in part"] = doubted and not (
        parts["used for dynamics only"] or parts["used for reward only"]
    )
    verdict = ", ".join(words for words, holds in parts.items() if holds) or "used as is"
    return SourceUse(
        verdict, borrowed.weight, evidence, corrections=corrections, relabelled=relabelled
    )


def vote_of(source: Transitions, relative_error: float, is_kept: bool) -> SourceUse:
    """Return what became of a source when the target had no rows to judge it by."""
    evidence = (
        "The target has too few rows to judge by, so the policy is the sources' consensus. "
        f"This one's error on the others is {relative_error:.2g} times the typical source's."
    )
    return SourceUse("consensus" if is_kept else "dropped", source.weight * is_kept, evidence)


def _teaches_dynamics(name: str, rulings: Mapping[int, Ruling]) -> bool:
    return any(name in ruling.informative for outcome, ruling in rulings.items() if outcome >= 0)


def _evidence(candidate: Candidate) -> str:
    """Compare the source's errors with those of the target's own model, on held-out rows."""
    target = candidate.hearing.target
    heard = ~np.isnan(candidate.errors)
    if not heard.any():
        return "None of the target's rows can test it."
    theirs, ours = (
        np.square(np.where(heard, errors, 0)).sum(axis=0)
        for errors in (candidate.errors, target.profile.errors)
    )
    deviations = np.maximum(target.profile.deviations, candidate.hearing.source.deviations)
    floor = heard.sum(axis=0) * np.square(NEGLIGIBLE * deviations) + 1e-18
    logs = np.log((theirs + floor) / (ours + floor)) / 2
    moving = logs[:-1][np.abs(logs[:-1]) > 1e-3]
    dynamics = np.exp(moving.mean()) if len(moving) else 1.0
    return (
        f"On {heard.any(axis=1).sum():,} of the target's rows, it makes {np.exp(logs[-1]):.0%} of "
        f"the target's own error in rewards, and {dynamics:.0%} in next states."
    )
