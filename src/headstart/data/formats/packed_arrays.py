"""The arrays that RLlib packs by default: a pickle, in LZ4, in base 64.

Loading a pickle can run any code. Here its instructions are only listed, and the shape, type and
bytes of one NumPy array are picked out of them.
"""

import base64
import pickletools
import re
from pathlib import Path
from typing import Any

import numpy as np

from headstart.data.limits import check_limit, most_unpacked
from headstart.errors import HeadstartError
from headstart.extras import import_extra


def unpack_array(text: str, where: Path) -> np.ndarray:
    """Return the array of numbers that a packed field holds."""
    arrow = import_extra("pyarrow", "rllib")
    packed, pickled = base64.b64decode(text), bytearray()
    with arrow.CompressedInputStream(arrow.BufferReader(packed), "lz4") as stream:
        while piece := stream.read(2**20):
            pickled += piece
            check_limit(len(pickled), most_unpacked(len(packed)), "bytes when unpacked", where)
    codes = [(code.name, value) for code, value, _ in pickletools.genops(bytes(pickled))]
    codes = [code for code in codes if code[0] not in ("MEMOIZE", "BINPUT", "FRAME")]
    words = [value for _, value in codes if isinstance(value, str)]
    kinds = [word for word in words if re.fullmatch("[biuf][1248]", word)]
    buffers = [value for _, value in codes if isinstance(value, bytes | bytearray)]
    is_plain = not any(name in ("EMPTY_DICT", "EMPTY_LIST") for name, _ in codes)
    if len(kinds) == 1 and buffers and is_plain and ">" not in words:
        values = np.frombuffer(buffers[-1], "<" + kinds[0])
        # Up to protocol 4 the order is a flag just before the bytes, and in 5 it is a letter.
        by_column = "F" in words or codes[_position(codes, buffers[-1]) - 1] == ("NEWTRUE", None)
        if shapes := [shape for shape in _shapes(codes) if np.prod(shape) == len(values)]:
            return values.reshape(shapes[-1], order="F" if by_column else "C")
    raise HeadstartError(
        f"{where} has a compressed field that is not one array of numbers, and unpickling it could "
        "run code. Have RLlib write it again, with output_compress_columns=[]."
    )


def _position(codes: list[tuple[str, Any]], buffer: object) -> int:
    return next(at for at, (_, value) in enumerate(codes) if value is buffer)


def _shapes(codes: list[tuple[str, Any]]) -> list[list[int]]:
    """Return the tuples that hold only whole numbers."""
    shapes, run = [], list[int]()
    for name, value in codes:
        if name.startswith("TUPLE") and run:
            shapes.append(run[-int(name[5:] or len(run)) :])
        run = [*run, value] if name.startswith("BININT") else []
    return shapes
