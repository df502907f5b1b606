"""The flags that say which column is which, declared once for every command that reads logs."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from headstart.errors import HeadstartError, suggest

SWITCH = ""
FLAGS = {
    "state": ("COLUMNS", "What was known before acting. `*` stands for any text."),
    "action": ("COLUMNS", "What was done."),
    "reward": ("COLUMN", "What followed, where more is better."),
    "cost": ("COLUMN", "In place of --reward, where less is better."),
    "task": ("COLUMN", "The system that a row came from; of several files, by default the file."),
    "episode": ("COLUMNS", "Tells the runs of one task apart."),
    "time": ("COLUMNS", "Orders the rows, and shows holes and the lengths of steps."),
    "next_state": ("COLUMNS", "The state that followed; by default the next row's."),
    "terminal": ("COLUMN", "Whether the task ended with the row."),
    "truncated": ("COLUMN", "Whether the episode was cut off after the row."),
    "weight": ("COLUMN", "How much the row counts."),
    "probability": ("COLUMN", "The chance that the logging policy gave to the action taken."),
    "duration": ("COLUMN", "How many steps the row lasted, where --time does not show it."),
    "baseline": ("COLUMNS", "The action that your own rule would have taken."),
    "allowed": ("COLUMNS", "Whether each action was legal: can_sell, or sell=in_stock."),
    "next_allowed": ("COLUMNS", "The same for --next-state."),
    "categorical": ("COLUMNS", "State columns whose numbers are only labels."),
    "bins": ("N|LEVELS", "Round a continuous action: 5, or 18,20,22, or heat=5,fan=0,50,100."),
    "calendar": ("PARTS", "Add hour, weekday or month to the state, from --time."),
    "lag": ("COLUMNS", "Add earlier values to the state: load, or load:24 for 24 steps back."),
    "max_gap": ("LENGTH", "The longest step in --time that is no hole, such as 3 or 90min."),
    "dates": ("ORDER", "day-first or month-first, for dates such as 01/02/2025."),
    "one_step": (
        SWITCH,
        "Every row is a decision of its own, as in a trial. --gamma 0 implies it.",
    ),
    "zone": ("ZONE", "The log's clock, such as Europe/Berlin or +05:30."),
    "trust": ("CHECKS", "Take the alignment, states or rewards as they stand, however odd."),
}

_LOGS = typer.Argument(metavar="LOG...", help="Files, folders or patterns; - is stdin.")
Logs = Annotated[list[str], _LOGS]
OptionalLogs = Annotated[list[str] | None, _LOGS]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run the jobs on this Dask cluster.")
]


@dataclass(frozen=True)
class ColumnFlags:
    """What the column flags said: the keywords of `read`, and the TOML file if there was one."""

    keywords: dict[str, Any]
    file: Path | None = None


def with_column_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command every column flag, gathered into its parameter `columns: ColumnFlags`."""

    def option(name: str, kind: Any, metavar: str, text: str) -> inspect.Parameter:
        flag = typer.Option("--" + name.replace("_", "-"), metavar=metavar or None, help=text)
        annotation = Annotated[kind, flag]
        return inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
        )

    @functools.wraps(command)
    def run(*, columns: Path | None, **given: Any) -> None:
        settings = _as_settings(_read_toml(columns), columns) if columns else {}
        for name in FLAGS:
            if value := given.pop(name):
                settings[name] = value if value is True else ",".join(value)
        if given.get("gamma") == 0:
            settings["one_step"] = True
        keywords = {name: _parse(name, value) for name, value in settings.items()}
        command(columns=ColumnFlags(keywords, columns), **given)

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "columns"]
    added = [
        option(name, bool | None if metavar == SWITCH else list[str] | None, metavar, text)
        for name, (metavar, text) in FLAGS.items()
    ]
    added.append(option("columns", Path | None, "FILE", "A TOML file of column flags."))
    run.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in own + added}
    return run


def as_flags(keywords: dict[str, Any]) -> list[str]:
    """Return the flags that stand for keywords of `read` that name columns."""
    words = []
    for name, value in keywords.items():
        words.append("--" + name.replace("_", "-"))
        if value is not True:
            words.append(value if isinstance(value, str) else ",".join(value))
    return words


def open_logs(logs: list[str]) -> list[Any]:
    """Return the paths that the arguments stand for, and standard input for `-`."""
    from headstart.data.sources import list_sources

    return list_sources([typer.get_binary_stream("stdin") if log == "-" else log for log in logs])


def read_mappings(path: Path | None) -> dict[str, dict[str, Any]]:
    """Return a TOML file's table on each source, with its `columns` as keywords of `read`."""
    if path is None:
        return {}
    tables = _read_toml(path)
    for name, table in tables.items():
        if not isinstance(table, dict) or not isinstance(table.get("columns", {}), dict):
            raise HeadstartError(f'{path}: "{name}" must be a table, headed by a source\'s [name].')
        settings = _as_settings(table.get("columns", {}), path)
        table["columns"] = {flag: _parse(flag, value) for flag, value in settings.items()}
    return tables


def _read_toml(path: Path) -> dict[str, Any]:
    import tomllib

    from headstart.data.decoding import as_utf8

    try:
        return tomllib.loads(as_utf8(path.read_bytes(), str(path))[:].decode())
    except OSError as error:
        raise HeadstartError(f"Cannot read {path}: {error.strerror}.") from error
    except tomllib.TOMLDecodeError as error:
        raise HeadstartError(f"{path} is not valid TOML: {error}.") from error


def _as_settings(given: dict[str, Any], path: Path) -> dict[str, Any]:
    settings = {name.lower().replace("-", "_"): value for name, value in given.items()}
    for name in settings.keys() - FLAGS.keys():
        raise HeadstartError(f'{path}: "{name}" is not a column flag. {suggest(name, FLAGS)}')
    return settings


def _parse(name: str, value: Any) -> Any:
    if not isinstance(value, str) or FLAGS[name][0] in ("COLUMN", "LENGTH", "ORDER", "ZONE"):
        return value
    entries = [entry.strip() for entry in value.split(",") if entry.strip()]
    return _parse_bins(entries) if name == "bins" else entries


def _parse_bins(entries: list[str]) -> Any:
    given: dict[str, list[str]] = {}
    column = ""
    for entry in entries:
        named, _, number = entry.rpartition("=")
        given.setdefault(column := named or column, []).append(number)
    try:
        bins = {
            name: int(numbers[0]) if len(numbers) == 1 else [float(level) for level in numbers]
            for name, numbers in given.items()
        }
    except ValueError:
        raise HeadstartError(
            "--bins takes a count such as 5, or levels such as 18,20,22."
        ) from None
    return bins[""] if set(bins) == {""} else bins
