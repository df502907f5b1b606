"""The policy file: a zip of one JSON header and plain numeric arrays. Loading runs no code.

Everything in a file is untrusted, and is checked before any kernel sees it.
"""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from importlib import import_module
from math import isfinite, isinf, isnan
from tokenize import TokenError
from typing import Any

import numpy as np

from headstart.approximators.base import QFunction, StoredQFunction
from headstart.data.columns import Column
from headstart.data.encoder import MOST_INDICATORS, Encoder
from headstart.data.labels import are_numbers
from headstart.data.limits import (
    MOST_ACTIONS,
    MOST_POLICY_BYTES,
    MOST_STATE_COLUMNS,
    check_limit,
    most_unpacked,
)
from headstart.errors import HeadstartError
from headstart.files import PathLike, write_atomically
from headstart.policy.fleet import FleetPolicy
from headstart.policy.policy import Policy

FORMAT, VERSION = "headstart-policy", 2
HEADER = "header.json"

# Imported on use, so that a forest's file does not wait for SciPy.
_KINDS = {
    "forest": ("approximators.forest.trees", "Forest"),
    "linear": ("approximators.linear", "StoredLinearQ"),
    "network": ("approximators.network.values", "NetworkValues"),
    "caution": ("policy.caution", "Caution"),
    "experience": ("policy.experience", "Experience"),
}
_FUNCTIONS = ("q_function", "caution", "experience")
_DAMAGE = (
    *(ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RuntimeError),
    *(EOFError, SyntaxError, TokenError, zipfile.BadZipFile, zlib.error),
)

Arrays = dict[str, np.ndarray]


class _Refused(HeadstartError):
    """A file that is sound, but not one that this version loads."""


def write_policy(policy: Policy | FleetPolicy, path: PathLike) -> None:
    """Write a policy, or a fleet's. The same policy always gives the same bytes."""
    members = list(policy.policies.values()) if isinstance(policy, FleetPolicy) else [policy]
    arrays: Arrays = {}
    header: dict[str, Any] = {"format": FORMAT, "version": VERSION}
    header["policies"] = [_describe(one, f"{at}/", arrays) for at, one in enumerate(members)]
    if isinstance(policy, FleetPolicy):
        header["fleet"] = {
            "tasks": policy.tasks_,
            "task_column": policy.task_column,
            "failures": dict(policy.failures),
            "by_value": policy.by_value,
        }
    size = sum(array.nbytes for array in arrays.values())
    check_limit(size, MOST_POLICY_BYTES - 2**26, "bytes", "The policy", "Use fewer trees.")
    with write_atomically(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(HEADER), json.dumps(header, indent=1, allow_nan=False))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as entry:
                np.save(entry, np.asarray(array, order="C"), allow_pickle=False)


def read_policy(path: PathLike) -> Policy | FleetPolicy:
    """Return the policy in a file, or raise an error that says why it cannot be used."""
    try:
        with zipfile.ZipFile(path) as archive:
            header, arrays = _unpack(archive, path)
        members = [_rebuild(one, f"{at}/", arrays) for at, one in enumerate(header["policies"])]
        if "fleet" not in header:
            (policy,) = members
            return policy
        fleet = header["fleet"]
        layouts = {tuple((c.name, c.categories is None) for c in one.columns) for one in members}
        _require(len(layouts) == 1, "its policies' columns differ")
        return FleetPolicy(
            dict(zip(map(str, fleet["tasks"]), members, strict=True)),
            str(fleet["task_column"]),
            {task: str(reason) for task, reason in fleet["failures"].items()},
            _by_value(fleet, [*map(str, fleet["tasks"]), *fleet["failures"]]),
        )
    except _Refused as error:
        raise HeadstartError(str(error)) from None
    except OSError as error:
        raise HeadstartError(f"Cannot read {path}: {error.strerror or error}.") from error
    except _DAMAGE as error:
        raise HeadstartError(
            f"{path} is damaged, or is not a Headstart policy ({str(error)[:200]}). "
            "Copy it again, or fit it again."
        ) from error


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
    for part in ("source", "fill", "match"):
        arrays[f"{prefix}encoder/{part}"] = np.array(getattr(policy.encoder, part))
    actions = policy.actions_.tolist()
    if not all(isinstance(label, str | int | float) for label in actions):
        raise HeadstartError("Only actions that are numbers, booleans or text can be saved.")
    return {
        "columns": [
            {"name": c.name, "categories": c.categories}
            | ({"by_value": c.by_value} if c.categories else {})
            for c in policy.columns
        ],
        "actions": actions,
        "gamma": policy.gamma,
        "preparation": dict(policy.preparation),
        "functions": functions,
    }


def _unpack(archive: zipfile.ZipFile, path: PathLike) -> tuple[dict[str, Any], Arrays]:
    entries = archive.infolist()
    most = most_unpacked(archive.start_dir, MOST_POLICY_BYTES)
    if sum(entry.file_size for entry in entries) > most:
        raise _Refused(f"{path} has more than {most:,} bytes when unpacked, the limit.")
    methods = {entry.compress_type for entry in entries}
    _require(methods <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}, "its compression is unknown")

    def content(entry: zipfile.ZipInfo) -> bytes:
        with archive.open(entry) as file:
            return file.read(entry.file_size + 1)  # Unpacks no more than the size that was checked.

    header = json.loads(content(archive.getinfo(HEADER)))
    _require(
        header["format"] == FORMAT and header["version"] >= 1, "its header is another format's"
    )
    if header["version"] > VERSION:
        raise _Refused(
            f"{path} was written by a newer Headstart (file version {header['version']}; "
            f"this one reads up to {VERSION}). Upgrade Headstart to load it."
        )
    names = [entry for entry in entries if entry.filename.endswith(".npy")]
    return header, {entry.filename[:-4]: _as_array(content(entry)) for entry in names}


def _as_array(data: bytes) -> np.ndarray:
    """Parse .npy bytes. Unlike `np.load`, this allocates nothing on the word of their header."""
    file = io.BytesIO(data)
    np.lib.format.read_magic(file)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(file)
    _require(dtype.kind in "biuf" and not fortran_order, "an array is not plain numbers")
    return np.frombuffer(data, dtype, offset=file.tell()).reshape(shape).copy()


def _rebuild(entry: Mapping[str, Any], prefix: str, arrays: Arrays) -> Policy:
    def under(name: str) -> Arrays:
        start = f"{prefix}{name}/"
        return {key.removeprefix(start): a for key, a in arrays.items() if key.startswith(start)}

    columns = tuple(
        Column(
            c["name"],
            None if c["categories"] is None else tuple(c["categories"]),
            _by_value(c, c["categories"]),
        )
        for c in entry["columns"]
    )
    texts = [text for column in columns for text in (column.name, *(column.categories or ()))]
    _require(all(isinstance(text, str) for text in texts), "a column's name is not text")
    distinct = len({column.name for column in columns})
    _require(0 < len(columns) == distinct <= MOST_STATE_COLUMNS, "its columns are off")
    labels = entry["actions"]
    kinds = {type(label) for label in labels}
    _require(
        isinstance(labels, list)
        and kinds in ({str}, {int}, {float}, {bool})
        and len(set(labels)) == len(labels) <= MOST_ACTIONS,
        "its actions are off",
    )
    _require(0 <= entry["gamma"] <= 1, "its discount is not from 0 to 1")
    encoder = _encoder(under("encoder"), len(columns))
    functions = {}
    for role, kind in entry["functions"].items():
        _require(role in _FUNCTIONS and kind in _KINDS, "it holds an unknown kind of function")
        _require((role == "experience") == (kind == "experience"), "a function is out of place")
        module, name = _KINDS[kind]
        make = getattr(import_module(f"headstart.{module}"), name).from_arrays
        functions[role] = make(under(role), len(encoder.source), len(labels))
    if preparation := dict(entry["preparation"]):
        from headstart.data.preparation import check_preparation

        check_preparation(preparation, columns)
    gamma = float(entry["gamma"])
    return Policy(columns, encoder, np.array(labels), gamma, **functions, preparation=preparation)


def _by_value(entry: Mapping[str, Any], labels: list[str] | None) -> bool:
    """Where a file does not say, labels that are all numbers were stored without their spelling."""
    return bool(labels and entry.get("by_value", True) and are_numbers(labels))


def _encoder(arrays: Arrays, n_columns: int) -> Encoder:
    source, fill, match = (tuple(arrays[part].tolist()) for part in ("source", "fill", "match"))
    _require(
        0 < len(source) <= n_columns * (MOST_INDICATORS + 1)
        and all(type(at) is int and 0 <= at < n_columns for at in source)
        and all(
            isfinite(unknown) or (isinf(unknown) and not isnan(flag))
            for _, unknown, flag in zip(source, fill, match, strict=True)
        ),
        "its encoder is off",
    )
    return Encoder(source, tuple(map(float, fill)), tuple(map(float, match)))


def _require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)
