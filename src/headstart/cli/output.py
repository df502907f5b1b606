"""Printing. Users' text stays text, in a terminal and in a spreadsheet."""

import io
import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    import polars as pl

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def write_any_text() -> None:
    """Send UTF-8 to files and pipes, where Windows would use a code page of few letters."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def printable(text: object) -> str:
    """Return text with the characters that would steer a terminal spelled out."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))


def say(text: str = "") -> None:
    """Print a result on standard output."""
    typer.echo(printable(text))


def note(text: str) -> None:
    """Print a remark or an error on standard error."""
    typer.echo(printable(text), err=True)


def say_json(value: Any) -> None:
    """Print a result for another program to read."""
    typer.echo(json.dumps(value, indent=2))


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table, with columns of numbers set to the right."""
    from rich.console import Console
    from rich.table import Table

    rows = list(rows)
    table = Table(box=None, pad_edge=False)
    for at, name in enumerate(header):
        numeric = all(isinstance(row[at], int | float | None) for row in rows)
        table.add_column(printable(name), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_cell, row))
    width = None if sys.stdout.isatty() else 200
    Console(markup=False, highlight=False, emoji=False, width=width).print(table)


def say_left_out(left_out: Mapping[str, int]) -> None:
    """Print how many rows gave no transition, and why."""
    if left_out:
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in left_out.items())
        say(f"Rows that gave no transition ({reasons}). They still teach what they can.")


def say_csv(frame: "pl.DataFrame") -> None:
    """Print a data frame as CSV in which no text is a formula."""
    from headstart.data.write import as_csv

    text = as_csv(frame)
    typer.echo(printable(text) if sys.stdout.isatty() else text.encode(), nl=False)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    if isinstance(value, int):
        return f"{value:,}"
    return "" if value is None else printable(value)
