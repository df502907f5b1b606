"""The bytes of a file or stream: unpacked, and not copied without need."""

import gzip
import io
import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from headstart.data.limits import MOST_TEXT_BYTES, check_limit, most_unpacked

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


def _unpacked(data: Content, name: str) -> Content:
    if data[:2] != _GZIP:
        return data
    most, pieces = most_unpacked(len(data)), list[bytes]()
    with as_stream(data) as packed, gzip.open(packed) as file:
        while piece := file.read(PIECE):
            pieces.append(piece)
            check_limit(sum(map(len, pieces)), most, "bytes when unpacked", name, _TOO_LARGE)
    return b"".join(pieces)
