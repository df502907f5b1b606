"""Bytes as text: UTF-8, UTF-16, or Windows-1252 where its words bear that out.

Nearly any bytes decode as Windows-1252, and on a few short labels the detection libraries take
one code page for another. So nothing is guessed: what is in doubt is marked, and refused if used.
"""

import codecs
import re
from dataclasses import dataclass

import numpy as np

from headstart.data.content import PIECE, Content
from headstart.errors import HeadstartError

UNREADABLE = "\ufffd"
"""Stands for a byte whose meaning is unknown."""

_ALPHABETS = (
    "àâæçèéêëîïôœùûüÿ",  # French, Dutch
    "àèéìíòóùú",  # Italian
    "áéíñóúüàèòïç",  # Spanish, Catalan
    "àáâãçéêíóôõúü",  # Portuguese
    "äöüßé",  # German
    "åäæéöøü",  # Danish, Norwegian, Swedish
    "äöåšž",  # Finnish
    "áæðéíóöúýþ",  # Icelandic
)
# Where those languages never put a letter, but č, ő, ű, š and ž of other code pages often fall.
_MISPLACED = re.compile("[a-z][À-ÞŠŽŸŒ]|Ž|(?i:^è(?!re)[a-z]|õ(?!e)|[^abdelmoqrs]û|^ð|þ$)")
_WORD = re.compile(r"[A-Za-z\x80-\U0010ffff]+")
_BETWEEN_WORDS = re.compile("[\xa0\xad°µ€’´–—·×]")
_BEFORE, _AFTER = "£¥¢§©±«»“„‘•¡¿Ø", "£¢²³ºª®™‰«»“”…¼½¾÷"


@dataclass(frozen=True)
class Text:
    """A file in UTF-8, and what is wrong with it if some bytes had to be marked `UNREADABLE`."""

    utf8: Content
    fault: str = ""


def decode(data: Content, name: str) -> Text:
    """Return a file as UTF-8, without a byte-order mark."""
    if wide := _wide_encoding(data[:64]):
        try:
            return Text(data[:].decode(wide).removeprefix("\ufeff").encode())
        except UnicodeError:
            raise HeadstartError(f"{name} is not text. Save it as CSV, in UTF-8.") from None
    marked = data[:3] == codecs.BOM_UTF8
    if _is_utf8(data):
        return Text(data[3:] if marked else data)
    raw = data[3 * marked :]
    text = raw.decode(errors="replace")
    strays = text.count(UNREADABLE)
    sound = len(text) - len(text.encode("ascii", "ignore")) - strays
    if marked or sound >= strays:
        return Text(text.encode(), f"is UTF-8, but for {_first_stray(raw)}")
    western = raw.decode("cp1252", "replace")
    if not sound and _is_western(western):
        return Text(western.encode())
    fault = f"is neither UTF-8 nor Western European text in Windows-1252, from {_first_stray(raw)}"
    return Text(raw.decode("ascii", "replace").encode(), fault)


def as_utf8(data: Content, name: str) -> Content:
    """Return a file as UTF-8, or refuse it if any byte is in doubt."""
    text = decode(data, name)
    if text.fault:
        raise HeadstartError(f"{name} {text.fault}. Save it as UTF-8.")
    return text.utf8


def _wide_encoding(start: bytes) -> str | None:
    """Tell UTF-16 and UTF-32 by their mark or, without one, by where the zeros fall."""
    for encoding in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        if start.startswith("\ufeff".encode(encoding)):
            return encoding
    even, odd = start[::2].count(0), start[1::2].count(0)
    if abs(even - odd) > len(start) / 8:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _is_utf8(data: Content) -> bool:
    if np.frombuffer(data, np.uint8).max(initial=0) < 128:
        return True
    pieces = (data[start : start + PIECE] for start in range(0, len(data), PIECE))
    try:
        for _ in codecs.iterdecode(pieces, "utf-8"):
            pass
    except UnicodeError:
        return False
    return True


def _first_stray(raw: bytes) -> str:
    try:
        at = len(raw.decode())
    except UnicodeDecodeError as error:
        at = error.start
    line = max(raw.count(b"\n", 0, at), raw.count(b"\r", 0, at)) + 1
    return f"the byte 0x{raw[at]:02X} on line {line:,}"


def _is_western(text: str) -> bool:
    """Return whether every word could be written in some Western European language."""
    lines = [line for line in text.split("\n") if not line.isascii()]
    spread = " ".join(lines[:: 1 + len(lines) // 10_000])
    for found in set(_WORD.findall(_BETWEEN_WORDS.sub(" ", spread))):
        word = found.lstrip(_BEFORE).rstrip(_AFTER)
        accented = [letter for letter in word.lower() if not letter.isascii()]
        if accented and (
            len(accented) == len(word) > 1
            or _MISPLACED.search(word)
            or not any(set(accented) <= set(alphabet) for alphabet in _ALPHABETS)
        ):
            return False
    # Turkish, whose ı, ş and ğ fall on these three, has none of Icelandic's long vowels.
    return not re.search("[ýþðÝÞÐ]", spread) or bool(re.search("[áéíóúæ]", spread))
