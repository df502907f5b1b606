"""The policy file. Loading runs no code, and checks everything before any kernel sees it."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import numpy as np

from headstart.approximators.base import QFunction, StoredQFunction
from headstart.data.archive.container import Arrays, Format, Header, require
from headstart.data.archive.layout import (
    check_encoder,
    describe_layout,
    is_by_value,
    rebuild_layout,
    rebuild_preparation,
)
from headstart.data.encoder import Encoder
from headstart.errors import HeadstartError
from headstart.files import PathLike
from headstart.policy.fleet import FleetPolicy
from headstart.policy.policy import Policy

POLICY_FILE = Format("policy", 2, "Use fewer trees.")

# Imported on use, so that a forest's file does not wait for SciPy.
_KINDS = {
    "forest": ("approximators.forest.trees", "Forest"),
    "linear": ("approximators.linear", "StoredLinearQ"),
    "network": ("approximators.network.values", "NetworkValues"),
    "caution": ("policy.caution", "Caution"),
    "experience": ("policy.experience", "Experience"),
}
_FUNCTIONS = ("q_function", "caution", "experience")
_ENCODER = ("source", "fill", "match")


def write_policy(policy: Policy | FleetPolicy, path: PathLike) -> None:
    """Write a policy, or a fleet's. The same policy always gives the same bytes."""
    members = list(policy.policies.values()) if isinstance(policy, FleetPolicy) else [policy]
    arrays: Arrays = {}
    header: Header = {}
    header["policies"] = [_describe(one, f"{at}/", arrays) for at, one in enumerate(members)]
    if isinstance(policy, FleetPolicy):
        header["fleet"] = {
            "tasks": policy.tasks_,
            "task_column": policy.task_column,
            "failures": dict(policy.failures),
            "by_value": policy.by_value,
        }
    POLICY_FILE.write(path, header, arrays)


def read_policy(path: PathLike) -> Policy | FleetPolicy:
    """Return the policy in a file, or raise an error that says why it cannot be used."""
    return POLICY_FILE.read(path, _rebuild_all)


def stored(function: QFunction) -> StoredQFunction:
    """Return a function that can be saved and exported, or say that this one cannot."""
    if not isinstance(function, StoredQFunction) or function.kind not in _KINDS:
        raise HeadstartError(
            "Only policies on the default regressor, or on Headstart's kernels, tiles, radial "
            "bases or polynomials, can be saved or exported: a file runs no code when it is "
            "loaded. Fit it with one of those as the `regressor` or `features`."
        )
    return function


def _describe(policy: Policy, prefix: str, arrays: Arrays) -> dict[str, Any]:
    """Return a policy's part of the header, and add its arrays to `arrays`."""
    functions = {}
    for role in _FUNCTIONS:
        if getattr(policy, role) is not None:
            function = stored(getattr(policy, role))
            functions[role] = function.kind
            arrays |= {f"{prefix}{role}/{key}": a for key, a in function.to_arrays().items()}
    for part in _ENCODER:
        arrays[f"{prefix}encoder/{part}"] = np.array(getattr(policy.encoder, part))
    return describe_layout(policy.columns, policy.actions_) | {
        "gamma": policy.gamma,
        "preparation": dict(policy.preparation),
        "functions": functions,
    }


def _rebuild_all(header: Header, arrays: Arrays) -> Policy | FleetPolicy:
    members = [_rebuild(one, f"{at}/", arrays) for at, one in enumerate(header["policies"])]
    if "fleet" not in header:
        (policy,) = members
        return policy
    fleet = header["fleet"]
    layouts = {tuple((c.name, c.categories is None) for c in one.columns) for one in members}
    require(len(layouts) == 1, "its policies' columns differ")
    return FleetPolicy(
        dict(zip(map(str, fleet["tasks"]), members, strict=True)),
        str(fleet["task_column"]),
        {task: str(reason) for task, reason in fleet["failures"].items()},
        is_by_value(fleet, [*map(str, fleet["tasks"]), *fleet["failures"]]),
    )


def _rebuild(entry: Mapping[str, Any], prefix: str, arrays: Arrays) -> Policy:
    def under(name: str) -> Arrays:
        start = f"{prefix}{name}/"
        return {key.removeprefix(start): a for key, a in arrays.items() if key.startswith(start)}

    columns, actions = rebuild_layout(entry)
    require(0 <= entry["gamma"] <= 1, "its discount is not from 0 to 1")
    source, fill, match = (arrays[f"{prefix}encoder/{part}"].tolist() for part in _ENCODER)
    encoder = Encoder(tuple(source), tuple(map(float, fill)), tuple(map(float, match)))
    check_encoder(encoder, len(columns))
    functions = {}
    for role, kind in entry["functions"].items():
        require(role in _FUNCTIONS and kind in _KINDS, "it holds an unknown kind of function")
        require((role == "experience") == (kind == "experience"), "a function is out of place")
        module, name = _KINDS[kind]
        make = getattr(import_module(f"headstart.{module}"), name).from_arrays
        functions[role] = make(under(role), len(encoder.source), len(actions))
    preparation, gamma = rebuild_preparation(entry["preparation"], columns), float(entry["gamma"])
    return Policy(columns, encoder, actions, gamma, **functions, preparation=preparation)
