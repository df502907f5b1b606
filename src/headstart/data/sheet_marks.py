"""What an .xlsx sheet shows and fastexcel reads as blank: errors, merged cells, bare formulas."""

import io
import re
import zipfile
from dataclasses import dataclass, field
from typing import Self
from xml.etree import ElementTree

# Searching the sheet's XML takes a small part of the time that parsing it again would.
_CELL = rb'\br="([A-Z]+)(\d+)"'
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
_ERROR = re.compile(_CELL + rb'[^>]* t="e"[^>]*>(?:<f[^>]*>[^<]*(?:</f>)?)?<v>([^<]+)')
_UNSOLVED = re.compile(_CELL + rb'(?![^>]* t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


@dataclass(frozen=True)
class Marks:
    """Each column's special cells. Rows and columns count from 0.

    Attributes:
        errors: The text, such as `#DIV/0!`, by row.
        merged: The first and last row of each merged range that starts in the column.
        unsolved: The rows whose formula has no stored result.
    """

    errors: dict[int, dict[int, str]] = field(default_factory=dict)
    merged: dict[int, list[tuple[int, int]]] = field(default_factory=dict)
    unsolved: dict[int, list[int]] = field(default_factory=dict)

    def within(self, top: int, left: int) -> Self:
        """Return the marks of a table whose first cell is at `top` and `left`, counted from it."""
        return type(self)(
            {
                at - left: {row - top: text for row, text in cells.items() if row >= top}
                for at, cells in self.errors.items()
            },
            {
                at - left: [(first - top, last - top) for first, last in spans if first >= top]
                for at, spans in self.merged.items()
            },
            {at - left: [row - top for row in rows] for at, rows in self.unsolved.items()},
        )


def read_marks(workbook: bytes, sheet: str) -> Marks:
    """Return the marks of one sheet; none if the workbook is of another kind than .xlsx."""
    marks, xml = Marks(), _sheet_xml(workbook, sheet)
    for letters, first, last in _MERGED.findall(xml):
        marks.merged.setdefault(_column(letters), []).append((int(first) - 1, int(last) - 1))
    for letters, row, text in _ERROR.findall(xml) if b' t="e"' in xml else ():
        marks.errors.setdefault(_column(letters), {})[int(row) - 1] = text.decode()
    for letters, row in _UNSOLVED.findall(xml) if b"</f>" in xml else ():
        marks.unsolved.setdefault(_column(letters), []).append(int(row) - 1)
    return marks


def _sheet_xml(workbook: bytes, sheet: str) -> bytes:
    with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return b""
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        ids = {s.get("name"): v for s in sheets for k, v in s.attrib.items() if k.endswith("}id")}
        target = {link.get("Id"): link.attrib["Target"] for link in links}[ids[sheet]]
        return archive.read(target[1:] if target.startswith("/") else f"xl/{target}")


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1])) - 1
