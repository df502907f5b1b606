"""How a policy's log was read, kept with the policy so that later logs are read the same way."""

import hashlib
import io
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from headstart.arrays import Labels
from headstart.data.columns import NO_STATE, Columns
from headstart.data.labels import JOIN, as_text
from headstart.data.layout import Layout
from headstart.data.opening import open_table
from headstart.data.preparation import derived_names, logged_names
from headstart.data.table import Wanted
from headstart.data.transitions import Transitions
from headstart.policy.policy import Policy

_SETTINGS = ("max_gap", "dates", "zone")
_OPTIONAL = ("task", "weight", "probability")


class Learned(NamedTuple):
    """What a model shares with a policy, and is needed to read another log like its own."""

    columns: Columns
    actions_: Labels
    gamma: float
    preparation: Mapping[str, Any]


def note_reading(keywords: Mapping[str, Any]) -> dict[str, list[str]]:
    """Return the keywords of `read` as a file keeps them."""
    layout = vars(Layout.of(**keywords))
    del layout["baseline"]
    reading = {
        part: list(names) for part, names in layout.items() if isinstance(names, tuple | dict)
    }
    reading |= {part: [as_text(layout[part])] for part in _SETTINGS if layout[part]}
    if layout["one_step"]:
        reading["one_step"] = ["true"]
    return {part: names for part, names in reading.items() if names}


def remember(
    policy: Policy, keywords: Mapping[str, Any], name: str | None, rows: Transitions | None
) -> Policy:
    """Return the policy with a note of how its log was read, and for whom it is."""
    # One that was fitted from a model, with no log of its own, keeps the model's note.
    reading = note_reading(keywords) if keywords else dict(_reading(policy))
    if name is not None:
        reading["target"] = [name]
    if rows is not None:
        reading["digest"] = [_digest(rows)]
    return replace(policy, preparation={**policy.preparation, "reading": reading})


def recall_keywords(
    policy: Policy | Learned, source: Any, given: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the keywords of `read`: those given and, unless they name the action, the policy's."""
    keywords = _recall(policy, source, given)
    # The rows at hand may show only those of a column's labels that look like numbers.
    names = zip(logged_names(policy.columns, policy.preparation), policy.columns, strict=True)
    labels = [name for name, column in names if column.categories is not None]
    if labels and "state" not in given and (set(keywords) - {"task"}):
        named = Layout.of(categorical=keywords.get("categorical")).categorical
        keywords["categorical"] = list(dict.fromkeys([*named, *labels]))
    return keywords


def _recall(policy: Policy | Learned, source: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    reading = _reading(policy)
    if policy.gamma == 0 or reading.get("one_step"):
        given = {"one_step": True, **given}
    if "action" in given:
        plain = policy.columns[: len(policy.columns) - len(derived_names(policy.preparation))]
        derived = {part: reading[part] for part in ("calendar", "lag") if part in reading}
        names = [column.name for column in plain if column not in NO_STATE]
        zone = {"zone": reading["zone"][0]} if "zone" in reading and "time" in given else {}
        return {"state": names, **derived, **zone, **given}
    keywords: dict[str, Any] = {p: reading[p] for p in vars(Layout()) if p in reading}
    keywords |= {part: reading[part][0] for part in _SETTINGS if part in reading}
    if "bins" in reading:
        keywords["bins"] = _levels(policy, reading)
    if "reward" in given or "cost" in given:
        keywords = {
            part: names for part, names in keywords.items() if part not in ("reward", "cost")
        }
    optional = tuple(name for part in _OPTIONAL for name in keywords.get(part, ()))
    if optional and "action" in keywords:
        table = open_table(source, Wanted(tuple(keywords["action"]), optional))
        for part in _OPTIONAL:
            if any(name not in table for name in keywords.get(part, ())):
                del keywords[part]
        if isinstance(source, io.BytesIO):
            source.seek(0)
    return keywords | dict(given)


def recall_target(policy: Policy) -> str | None:
    """Return the task that the policy is for, if one was named."""
    return next(iter(_reading(policy).get("target", ())), None)


def learned_from(policy: Policy, rows: Transitions) -> bool:
    """Return whether these are the very rows that the policy was fitted on."""
    return _reading(policy).get("digest") == [_digest(rows)]


def _levels(policy: Policy | Learned, reading: Mapping[str, list[str]]) -> dict[str, list[Any]]:
    """Return the levels that the policy's log was rounded to, so that this one gets the same."""
    actions = [as_text(label).split(JOIN) for label in policy.actions_.tolist()]
    columns = zip(reading.get("action", ()), zip(*actions, strict=False), strict=False)
    return {name: list(levels) for name, levels in columns if name in reading["bins"]}


def _reading(policy: Policy | Learned) -> Mapping[str, list[str]]:
    return dict(policy.preparation.get("reading", {}))


def _digest(rows: Transitions) -> str:
    return hashlib.sha256(rows.reward.tobytes() + rows.terminal.tobytes()).hexdigest()[:8]
