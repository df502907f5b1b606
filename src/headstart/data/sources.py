"""Where logs come from: files, folders, patterns, streams and data frames."""

import glob
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from headstart.errors import HeadstartError, suggest

LOG_ENDINGS = (".csv", ".tsv", ".parquet", ".jsonl", ".ndjson", ".xlsx", ".h5", ".hdf5", ".gz")
"""The files that count as logs in a folder."""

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
    """Return the paths, streams and data frames that `source` stands for, each once."""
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
            if matches := sorted(glob.glob(str(path), recursive=True)):  # noqa: PTH207
                return list_sources(matches)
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
        inside = [
            child
            for child in sorted(path.iterdir())
            if not child.name.startswith((".", "~$"))
            and (minari_folder(child) or child.suffix.lower() in LOG_ENDINGS)
        ]
    if not inside:
        raise HeadstartError(f"The folder {path} has no files ending in {', '.join(LOG_ENDINGS)}.")
    return list_sources(inside)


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
