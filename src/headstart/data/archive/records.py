"""Nested dataclasses of arrays and plain values, in a file.

Their type annotations say what each part is. The file never does, so it cannot choose a class.
"""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from headstart.data.archive.container import Arrays, require

Unsaved = Mapping[tuple[type, str], Callable[[dict[str, Any]], Any]]
"""For each class and field that a file leaves out, how to make it from the fields before it."""


def describe_record(value: Any, name: str, arrays: Arrays, unsaved: Unsaved) -> Any:
    """Return a value ready for JSON, and add its arrays to `arrays` under names from `name` on."""

    def part(key: Any, inner: Any) -> Any:
        return describe_record(inner, f"{name}/{key}", arrays, unsaved)

    if isinstance(value, np.ndarray):
        arrays[name] = value
        return "array"
    if is_dataclass(value):
        saved = [f.name for f in fields(value) if (type(value), f.name) not in unsaved]
        return {key: part(key, getattr(value, key)) for key in saved}
    if isinstance(value, dict):
        return {str(key): part(key, inner) for key, inner in value.items()}
    if isinstance(value, tuple):
        return [part(*each) for each in enumerate(value)]
    value = value.item() if isinstance(value, np.generic) else value
    return repr(value) if isinstance(value, float) and not np.isfinite(value) else value


def rebuild_record(kind: Any, entry: Any, name: str, arrays: Arrays, unsaved: Unsaved) -> Any:
    """Return a value of type `kind` from an untrusted file. Types are checked, and shapes not."""

    def part(inner: Any, key: Any) -> Any:
        return rebuild_record(inner, entry[key], f"{name}/{key}", arrays, unsaved)

    origin, inner = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        (kind,) = set(inner) - {NoneType}
        return None if entry is None else rebuild_record(kind, entry, name, arrays, unsaved)
    if origin is np.ndarray:
        values = arrays[name]
        require(values.dtype == get_args(inner[1])[0], f"{name} has the wrong type")
        return values != 0 if values.dtype == np.bool_ else values
    if origin is dict:
        return {inner[0](key): part(inner[1], key) for key in entry}
    if origin is tuple:
        kinds = inner[:1] * len(entry) if inner[-1] is ... else inner
        return tuple(part(each, at) for at, each in enumerate(kinds))
    if isinstance(kind, type) and is_dataclass(kind):
        found: dict[str, Any] = {}
        for key, each in _field_types(kind).items():
            make = unsaved.get((kind, key))
            found[key] = make(found) if make else part(each, key)
        return kind(**found)
    require(kind is float or type(entry) is kind, f"{name} has the wrong type")
    return kind(entry)


@cache
def _field_types(kind: type) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in fields(kind)}
