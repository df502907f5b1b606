"""The bytes of a file or stream: unpacked, decoded, and not copied without need."""

import codecs
import gzip
import io
import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from headstart.data.limits import MOST_TEXT_BYTES, check_limit, most_unpacked
from headstart.errors import HeadstartError

LARGE, PIECE = 2**20, 2**24
_GZIP = b"\x1f\x8b"
_TOO_LARGE = "Split it, or save it as Parquet."


class MappedFile(mmap.mmap):
    """A large file, looked at where it lies: copying it takes half as long as parsing it."""

    path: Path


Content = bytes | MappedFile


@contextmanager
def open_content(source: Any, name: str) -> Iterator[Content]:
    """Yield the bytes of a path or an open file, unpacked if they are gzipped."""
    if not isinstance(source, Path):
        data = source.read()
        yield _unpacked(data.encode() if isinstance(data, str) else bytes(data), name)
        return
    check_limit(size := source.stat().st_size, MOST_TEXT_BYTES, "bytes", name, _TOO_LARGE)
    if size < LARGE:
        yield _unpacked(source.read_bytes(), name)
        return
    with source.open("rb") as file, MappedFile(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        mapped.path = source
        yield _unpacked(mapped, name)


def as_stream(data: Content) -> BinaryIO:
    """Return the bytes as an open file, which polars too reads without copying."""
    return io.BytesIO(data) if isinstance(data, bytes) else data.path.open("rb")


def count_byte(data: Content, byte: bytes) -> int:
    """Return how often a byte occurs."""
    return sum(data[start : start + PIECE].count(byte) for start in range(0, len(data), PIECE))


def as_utf8(data: Content, name: str) -> Content:
    """Return UTF-8, UTF-16 or Windows-1252 text as UTF-8, without a byte-order mark."""
    if np.frombuffer(data, np.uint8).max(initial=0) < 128 and b"\0" not in data[:4]:
        return data
    from charset_normalizer import from_bytes

    encodings = ["utf_8", "utf_16", "utf_16_le", "utf_16_be"] if b"\0" in data[:8] else ["utf_8"]
    for allowed in (encodings, ["utf_16", "cp1252"]):
        if (text := from_bytes(data[:], cp_isolation=allowed, threshold=10).best()) is not None:
            return str(text).encode().removeprefix(codecs.BOM_UTF8)
    raise HeadstartError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV.")


def _unpacked(data: Content, name: str) -> Content:
    if data[:2] != _GZIP:
        return data
    most, pieces = most_unpacked(len(data)), list[bytes]()
    with as_stream(data) as packed, gzip.open(packed) as file:
        while piece := file.read(PIECE):
            pieces.append(piece)
            check_limit(sum(map(len, pieces)), most, "bytes when unpacked", name, _TOO_LARGE)
    return b"".join(pieces)
