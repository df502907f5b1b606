"""Finding a category inside an ONNX model, as `Vocabulary` finds it in Python.

ONNX's own case conversion needs a locale that a controller may lack, so each label becomes a
regular expression for all its spellings. A few alternations then give the bits of its position.
"""

import re
import unicodedata

import numpy as np

from headstart.data.columns import Column
from headstart.data.labels import JOIN, label_key, number_in
from headstart.policy.onnx.graph import ML, Graph

BITS = 8
"""Labels are matched 2⁸ − 1 at a time, since a runtime limits the size of an expression."""

_SPACE = "[\t-\r \x85\xa0\u1680\u2000-\u200b\u2028\u2029\u202f\u205f\u3000\ufeff]"
_LETTER_PAIRS = {"ss": "ß", "i\u0307": "İ"}
_PIECES = re.compile("|".join([*_LETTER_PAIRS, "."]), re.DOTALL)


def add_category(op: Graph, column: Column) -> str:
    """Return a column of strings as `as_states` holds it: each one's position, or else NaN."""
    categories = column.categories or ()
    keys = list(column.vocabulary.keys.items())
    patterns = [_spellings(key, categories[at], column.by_value) for key, at in keys]
    spelled = {text: at for at, text in enumerate(categories) if text} or {"": -1}
    position = op(
        "LabelEncoder",
        column.name,
        domain=ML,
        keys_strings=list(spelled),
        values_int64s=list(spelled.values()),
        default_int64=-1,
    )
    for start in range(0, len(keys), 2**BITS - 1):
        some = slice(start, start + 2**BITS - 1)
        positions = [-1, *(at for _, at in keys[some])]
        found = op("Gather", positions, _number_of_match(op, column.name, patterns[some]))
        position = op("Where", op("Less", position, 0), found, position)
    return op("Gather", np.append(np.arange(len(categories)), np.nan), position)


def _number_of_match(op: Graph, strings: str, patterns: list[str]) -> str:
    """Return which pattern each string matches, counting from 1, or 0. None may match two."""
    total: str | int = 0
    for bit in range(len(patterns).bit_length()):
        either = "|".join(p for number, p in enumerate(patterns, start=1) if number >> bit & 1)
        matches = op("RegexFullMatch", strings, pattern=f"(?i){_SPACE}*(?:{either}){_SPACE}*")
        total = op("Add", total, op("Where", matches, 2**bit, 0))
    return str(total)


def _spellings(key: str, written: str, by_value: bool) -> str:
    """Return a pattern for the strings that have this key."""
    parts = [_part(part, by_value) for part in key.split(JOIN)]
    pattern = f"{_SPACE}*[{JOIN}]{_SPACE}*".join(parts)
    # Signs such as ² and µ are in the key under other characters.
    is_plain = unicodedata.is_normalized("NFKC", written)
    return pattern if is_plain else f"{pattern}|{_text(' '.join(written.split()))}"


def _part(key: str, by_value: bool) -> str:
    if by_value and number_in(key) is not None and "e" not in key:
        return _text(key).replace(r"\.", "[.,]") + ("0*" if "." in key else "(?:[.,]0*)?")
    if label_key(f"{key}.0") == key:
        return "-?" * (key == "0") + _text(key) + "(?:[.,]0)?"
    return _text(key).replace(r"\.", "[.,]" if label_key(key.replace(".", ",")) == key else r"\.")


def _text(text: str) -> str:
    return "".join(map(_piece, _PIECES.findall(text)))


def _piece(piece: str) -> str:
    if piece == " ":
        return f"{_SPACE}+"
    forms = [piece, unicodedata.normalize("NFD", piece)]
    if piece in _LETTER_PAIRS:
        forms.append(_LETTER_PAIRS[piece])
    elif piece == "-":
        forms.append("−")
    elif piece.isascii() and piece.isalnum():
        forms.append(chr(ord(piece) + 0xFEE0))  # Full width, as East Asian keyboards type it.
    forms = [re.escape(form) for form in dict.fromkeys(forms)]
    return forms[0] if len(forms) == 1 else f"(?:{'|'.join(forms)})"
