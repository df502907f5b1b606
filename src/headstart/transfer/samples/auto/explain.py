"""Putting the default method's decisions into words."""

import numpy as np

from headstart.data.labels import as_text
from headstart.data.transitions import Transitions
from headstart.transfer.samples.auto.evidence import ENDING, REWARD
from headstart.transfer.samples.auto.rebuild import Difference
from headstart.transfer.samples.auto.screening import Finding
from headstart.transfer.samples.base import SourceUse


def dropped(source: Transitions, finding: Finding) -> SourceUse:
    """Return the account of a source that gave nothing."""
    return SourceUse("dropped", np.zeros(len(source)), _evidence(finding))


def use_of(
    source: Transitions, borrowed: Transitions, difference: Difference, finding: Finding
) -> SourceUse:
    """Return the account of a source, given the rows made of it."""
    space = difference.space
    names = [space.columns[column].name for column in space.encoder.source]
    shifts = (
        dict(zip(names, difference.shifts[:ENDING].tolist(), strict=True))
        if finding.trust.dynamics
        else {}
    )
    shifts |= {"reward": float(difference.shifts[REWARD])} if finding.trust.reward else {}
    corrections = {name: shift for name, shift in shifts.items() if shift}
    labels, taken = list(map(as_text, source.actions.tolist())), set(source.action_index.tolist())
    pairs = [] if finding.counterpart is None else enumerate(finding.counterpart.tolist())
    relabelled = {
        labels[theirs]: labels[ours] for ours, theirs in pairs if ours != theirs and theirs in taken
    }
    parts = {
        "relabelled": relabelled,
        "corrected": corrections,
        "used in some regions": finding.region,
        "used for dynamics only": not finding.trust.reward,
        "used for reward only": not finding.trust.dynamics,
    }
    verdict = ", ".join(words for words, holds in parts.items() if holds) or "used as is"
    return SourceUse(
        verdict if finding.n_rows else "consensus",
        borrowed.weight,
        _evidence(finding),
        corrections=corrections,
        relabelled=relabelled,
    )


def _evidence(finding: Finding) -> str:
    """Return a sentence on how a source fared on the rows that it was tried on."""
    n_rows = finding.n_rows
    told = [
        f"{share:.0%} in {part}"
        for share, part in zip(finding.shares, ("next states", "rewards"), strict=True)
        if not np.isnan(share)
    ]
    if not n_rows:
        opening = (
            "The target has too few rows to judge by, so the policy is the sources' consensus."
        )
        return (
            opening
            + f" Of what the typical source explains, this one explains {' and '.join(told)}."
            * bool(told)
        )
    if not told:
        return f"The target's {n_rows:,} rows show too little pattern to test it."
    return (
        f"Of what the target's own model explains in {n_rows:,} of its rows, "
        f"this one explains {' and '.join(told)}."
    )
