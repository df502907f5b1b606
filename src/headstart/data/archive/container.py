"""Writing a header and arrays to a zip, and reading them back from one that may be damaged."""

import io
import json
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from tokenize import TokenError
from typing import Any, TypeVar

import numpy as np

from headstart.data.limits import MOST_POLICY_BYTES, check_limit, most_unpacked
from headstart.errors import HeadstartError
from headstart.files import PathLike, write_atomically

HEADER = "header.json"
_DAMAGE = (
    *(ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RuntimeError),
    *(EOFError, SyntaxError, TokenError, zipfile.BadZipFile, zlib.error),
)

Arrays = dict[str, np.ndarray]
Header = dict[str, Any]
Content = TypeVar("Content")


class _Refused(HeadstartError):
    """A file that is sound, but not one that is loaded here."""


@dataclass(frozen=True)
class Format:
    """One kind of file.

    Attributes:
        kind: What it holds: "policy" or "model".
        version: The version that is written. Every earlier one is read.
        to_shrink: What to do about one that would be too large.
    """

    kind: str
    version: int
    to_shrink: str

    def write(self, path: PathLike, header: Header, arrays: Arrays) -> None:
        """Write a file. The same content always gives the same bytes."""
        header = {"format": f"headstart-{self.kind}", "version": self.version, **header}
        size = sum(array.nbytes for array in arrays.values())
        check_limit(size, MOST_POLICY_BYTES - 2**26, "bytes", f"The {self.kind}", self.to_shrink)
        with write_atomically(path) as file, zipfile.ZipFile(file, "w") as archive:
            archive.writestr(zipfile.ZipInfo(HEADER), json.dumps(header, indent=1, allow_nan=False))
            for name, array in arrays.items():
                entry = zipfile.ZipInfo(f"{name}.npy")
                entry.file_size = array.nbytes  # Tells whether it needs 64-bit sizes.
                with archive.open(entry, "w") as content:
                    np.save(content, np.asarray(array, order="C"), allow_pickle=False)

    def read(self, path: PathLike, rebuild: Callable[[Header, Arrays], Content]) -> Content:
        """Return what `rebuild` makes of a file, or say why the file cannot be used."""
        try:
            with zipfile.ZipFile(path) as archive:
                header, arrays = self._unpack(archive, path)
            return rebuild(header, arrays)
        except _Refused as error:
            raise HeadstartError(str(error)) from None
        except OSError as error:
            raise HeadstartError(f"Cannot read {path}: {error.strerror or error}.") from error
        except _DAMAGE as error:
            raise HeadstartError(
                f"{path} is damaged, or is not a Headstart {self.kind} ({str(error)[:200]}). "
                "Copy it again, or fit it again."
            ) from error

    def _unpack(self, archive: zipfile.ZipFile, path: PathLike) -> tuple[Header, Arrays]:
        entries = archive.infolist()
        most = most_unpacked(archive.start_dir, MOST_POLICY_BYTES)
        if sum(entry.file_size for entry in entries) > most:
            raise _Refused(f"{path} has more than {most:,} bytes when unpacked, the limit.")
        methods = {entry.compress_type for entry in entries}
        require(methods <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}, "its compression is unknown")

        def content(entry: zipfile.ZipInfo) -> bytes:
            with archive.open(entry) as file:
                return file.read(entry.file_size + 1)  # No more than the size that was checked.

        header = json.loads(content(archive.getinfo(HEADER)))
        kind = {"headstart-policy": "policy", "headstart-model": "model"}.get(header["format"])
        require(kind is not None and header["version"] >= 1, "its header is another format's")
        if kind != self.kind:
            raise _Refused(
                f"{path} holds a {kind}, not a {self.kind}. A policy comes from `fit --out` and "
                "opens with `headstart.load`; a model comes from `fit --save-model` and opens "
                "with `FleetModel.load`."
            )
        if header["version"] > self.version:
            raise _Refused(
                f"{path} was written by a newer Headstart (file version {header['version']}; "
                f"this one reads up to {self.version}). Upgrade Headstart to load it."
            )
        names = [entry for entry in entries if entry.filename.endswith(".npy")]
        return header, {entry.filename[:-4]: _as_array(content(entry)) for entry in names}


def require(condition: Any, otherwise: str) -> None:
    """Take the file that is being read for damaged, unless a condition holds."""
    if not condition:
        raise ValueError(otherwise)


def _as_array(data: bytes) -> np.ndarray:
    """Parse .npy bytes. Unlike `np.load`, this allocates nothing on the word of their header."""
    file = io.BytesIO(data)
    np.lib.format.read_magic(file)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(file)
    require(dtype.kind in "biuf" and not fortran_order, "an array is not plain numbers")
    return np.frombuffer(data, dtype, offset=file.tell()).reshape(shape).copy()
