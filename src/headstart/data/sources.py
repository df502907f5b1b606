"""Where logs come from: files, folders, patterns, streams and data frames."""

import glob
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from headstart.data.labels import natural_order
from headstart.errors import HeadstartError, suggest

LOG_ENDINGS: tuple[str, ...] = (
    ".csv",
    ".tsv",
    ".parquet",
    ".pq",
    ".arrow",
    ".arrows",
    ".feather",
    ".ipc",
)
LOG_ENDINGS += (".jsonl", ".ndjson", ".xlsx", ".h5", ".hdf5", ".gz")
"""The files that count as logs in a folder. So does `.json`, where there are no others."""

_SHARD = re.compile(
    r"(part[-.]\d+|.*-\d+-of-\d+|[0-9a-f]{32}-\d+).*\.(parquet|arrows?|feather|ipc)"
    r"|part-\d{5}.*|output-.*_worker-\d+_\d+\.json"
)
"""How Arrow, Spark, Dask, Hugging Face and RLlib name the pieces of one log."""
_PARTITION = re.compile(r"([^=]+)=(.*)")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_R_ENDINGS = (".rda", ".rdata", ".rds")
_DAMAGE = (
    EOFError,
    zlib.error,
    zipfile.BadZipFile,
    UnicodeError,
    NotImplementedError,
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
)


def list_sources(source: Any) -> list[Any]:
    """Return the paths, streams and data frames that `source` stands for, each once.

    A folder stands for the logs in it, unless they are the pieces of one.
    """
    if isinstance(source, list | tuple):
        if not source:
            raise HeadstartError("There is nothing to read: the list of logs is empty.")
        parts = [part for item in source for part in list_sources(item)]
        unique = {part.resolve() if isinstance(part, Path) else id(part): part for part in parts}
        return list(unique.values())
    if not isinstance(source, str | os.PathLike):
        return [source]
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (it leaves an unknown ~name alone)
    with reading(path):
        if not path.exists():
            if matches := glob.glob(str(path), recursive=True):  # noqa: PTH207
                return list_sources(sorted(sorted(matches), key=natural_order))
            if re.search(r"-v\d+$", path.name) and minari_folder(minari_root() / path):
                return [minari_root() / path]
            beside = [other.name for other in path.parent.glob("*.*")]
            advice = suggest(path.name, beside) if beside else ""
            raise HeadstartError(f"There is no file {path}. {advice}".strip())
        if path.suffix.lower() in _R_ENDINGS:
            raise HeadstartError(
                f"{path} is in R's own format. Export it as CSV from R, with "
                'write.csv(table, "log.csv", row.names = FALSE).'
            )
        if not path.is_dir() or minari_folder(path):
            return [path]
        inside = _logs_in(path)
    if all(_SHARD.fullmatch(child.name) or _is_partition(child) for child in inside):
        return [path]
    return list_sources(inside)


def files_of(source: Any) -> list[Any]:
    """Return the pieces of a folder that is one log. Any other source is its own only piece."""
    if not isinstance(source, Path) or not source.is_dir():
        return [source]
    if minari_folder(source):
        raise HeadstartError(f"{source} is a Minari data set, and a table is needed here.")
    with reading(source):
        return [file for child in _logs_in(source) for file in files_of(child)]


def partition_values(path: Path) -> dict[str, str | int | None]:
    """Return what the folders around a file say of all its rows, as in `site=7/day=2/part-0`."""
    values: dict[str, str | int | None] = {}
    for folder in path.absolute().parents:
        if not (match := _PARTITION.fullmatch(folder.name)):
            break
        text = unquote(match[2])
        value = int(text) if re.fullmatch("0|-?[1-9][0-9]{0,17}", text) else text
        values = {unquote(match[1]): None if text in ("", _NO_VALUE) else value} | values
    return values


def minari_root() -> Path:
    """Return the folder in which Minari keeps its data sets."""
    return Path(os.environ.get("MINARI_DATASETS_PATH") or Path.home() / ".minari" / "datasets")


def minari_folder(path: Path) -> Path | None:
    """Return the `data` folder of the Minari data set that a path names, if it names one."""
    folders = [path.parent] if path.name == "main_data.hdf5" else [path / "data", path]
    return next((folder for folder in folders if (folder / "metadata.json").is_file()), None)


@contextmanager
def reading(name: object, *others: type[Exception]) -> Iterator[None]:
    """Turn the ways in which libraries fail on a damaged file into one clear error."""
    damage: tuple[type[BaseException], ...] = (*_DAMAGE, *others)
    try:
        yield
    except HeadstartError:
        raise
    except OSError as error:
        raise HeadstartError(f"Cannot read {name}: {error.strerror or error}.") from error
    except damage as error:
        reason = str(error).partition("\n")[0][:200]
        raise HeadstartError(f"Cannot read {name}, which may be damaged: {reason}") from error


def _logs_in(folder: Path) -> list[Path]:
    if (folder / "_delta_log").is_dir():
        raise HeadstartError(
            f"{folder} is a Delta table, whose files include deleted rows. "
            "Load it with polars.read_delta, and give the data frame or save it as Parquet."
        )
    children = [child for child in folder.iterdir() if not child.name.startswith((".", "~$"))]
    logs = [
        child
        for child in children
        if child.suffix.lower() in LOG_ENDINGS or _is_partition(child) or minari_folder(child)
    ] or [child for child in children if child.suffix.lower() == ".json"]
    if not logs:
        endings = ", ".join(LOG_ENDINGS)
        raise HeadstartError(f"The folder {folder} has no files ending in {endings} or .json.")
    return sorted(logs, key=lambda log: (natural_order(log.name), log))


def _is_partition(path: Path) -> bool:
    return _PARTITION.fullmatch(path.name) is not None and path.is_dir()
