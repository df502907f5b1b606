"""State columns, actions and the encoder, as a file's header holds them."""

from collections.abc import Mapping
from math import isfinite, isinf, isnan
from typing import Any

import numpy as np

from headstart.arrays import Labels
from headstart.data.archive.container import Header, require
from headstart.data.columns import Column, Columns
from headstart.data.encoder import MOST_INDICATORS, Encoder
from headstart.data.labels import are_numbers
from headstart.data.limits import MOST_ACTIONS, MOST_STATE_COLUMNS
from headstart.errors import HeadstartError


def describe_layout(columns: Columns, actions: Labels) -> Header:
    """Return columns and actions, ready for JSON."""
    if not all(isinstance(label, str | int | float) for label in actions.tolist()):
        raise HeadstartError("Only actions that are numbers, booleans or text can be saved.")
    return {
        "columns": [
            {"name": c.name, "categories": c.categories}
            | ({"by_value": c.by_value} if c.categories else {})
            for c in columns
        ],
        "actions": actions.tolist(),
    }


def rebuild_layout(entry: Mapping[str, Any]) -> tuple[Columns, Labels]:
    """Return the columns and actions that an untrusted header describes."""
    columns = tuple(
        Column(
            c["name"],
            None if c["categories"] is None else tuple(c["categories"]),
            is_by_value(c, c["categories"]),
        )
        for c in entry["columns"]
    )
    texts = [text for column in columns for text in (column.name, *(column.categories or ()))]
    require(all(isinstance(text, str) for text in texts), "a column's name is not text")
    distinct = len({column.name for column in columns})
    require(0 < len(columns) == distinct <= MOST_STATE_COLUMNS, "its columns are off")
    labels = entry["actions"]
    kinds = {type(label) for label in labels}
    require(
        isinstance(labels, list)
        and kinds in ({str}, {int}, {float}, {bool})
        and len(set(labels)) == len(labels) <= MOST_ACTIONS,
        "its actions are off",
    )
    return columns, np.array(labels)


def rebuild_preparation(entry: Any, columns: Columns) -> dict[str, Any]:
    """Return how the columns were derived, from an untrusted header."""
    if preparation := dict(entry):
        from headstart.data.preparation import check_preparation  # It waits for polars.

        check_preparation(preparation, columns)
    return preparation


def is_by_value(entry: Mapping[str, Any], labels: list[str] | None) -> bool:
    """Where a file does not say, labels that are all numbers were stored without their spelling."""
    return bool(labels and entry.get("by_value", True) and are_numbers(labels))


def check_encoder(encoder: Encoder, n_columns: int) -> None:
    """Require an encoder that makes finite features of so many columns."""
    require(
        0 < len(encoder.source) <= n_columns * (MOST_INDICATORS + 1)
        and all(
            type(at) is int
            and 0 <= at < n_columns
            and (isfinite(unknown) or (isinf(unknown) and not isnan(flag)))
            for at, unknown, flag in zip(encoder.source, encoder.fill, encoder.match, strict=True)
        ),
        "its encoder is off",
    )
