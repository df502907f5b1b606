"""Tables in JSON: a record on each line, a list of records, or one object of columns."""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from headstart.data.frames import read_frame
from headstart.data.table import Table, Wanted
from headstart.errors import HeadstartError

_SPACE = re.compile(r"\s*")


def is_json(start: bytes) -> bool:
    """Return whether text begins as JSON records do, if only after a comment."""
    return re.match(rb'((//|```).*\n)?\s*(\[\s*)?\{\s*["}]', start) is not None


def read_json(data: bytes, name: str, wanted: Wanted) -> Table:
    """Return the wanted columns. A nested field is named like `state.load`."""
    parse = pl.read_json if data[:4096].lstrip().startswith(b"[") else pl.read_ndjson
    try:
        if (frame := parse(data, infer_schema_length=None)).height > 1:
            return read_frame(frame, name, wanted)
    except pl.exceptions.PolarsError:
        pass  # polars is the faster, but refuses the NaN that Python writes, and mixed types.
    records = list(json_records(data.decode(), name))
    if len(records) == 1 and all(map(_is_column, records[0].values())):
        columns = {k: list(v.values()) if isinstance(v, dict) else v for k, v in records[0].items()}
        return read_frame(columns, name, wanted)
    return read_frame(dict(_columns(records)), name, wanted)


def json_records(text: str, name: object) -> Iterator[dict[str, Any]]:
    """Yield the objects that follow one another in a text or stand in a list, however indented."""
    decoder, at = json.JSONDecoder(), 0
    while (at := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        try:
            document, at = decoder.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            raise HeadstartError(f"{name} is not valid JSON. {error}.") from None
        for record in document if isinstance(document, list) else [document]:
            if not isinstance(record, dict):
                raise HeadstartError(f'{name} must hold only records, such as {{"load": 1.5}}.')
            yield record


def _is_column(value: Any) -> bool:
    """Return whether a value is a list, or what pandas writes for one: cells by row number."""
    return isinstance(value, list) or (isinstance(value, dict) and all(map(str.isdigit, value)))


def _columns(records: list[Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    for key in dict.fromkeys(key for record in records for key in record):
        cells = [record.get(key) for record in records]
        if dict in set(map(type, cells)):
            inner = [cell if isinstance(cell, dict) else {} for cell in cells]
            yield from _columns(inner, f"{prefix}{key}.")
        else:
            yield prefix + key, cells
