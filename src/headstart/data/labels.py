"""Labels: the names of actions, tasks, episodes and categories, and how they are matched.

A label is text, and `label_key` says from that text alone which others mean the same. So `1.1`
is not `1.10`, nor `007` `7`. A label that is held as a number has lost its spelling, and stands
for the one label that has its value.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from headstart.arrays import Ints, Labels
from headstart.errors import HeadstartError

JOIN = "|"
"""Stands between the parts of a label that is spread over several columns."""

MISSING = frozenset({"", "na", "n/a", "nan", "null", "<na>", "nat", "\\n", "#n/a", "#nv", "#n/d"})
"""Spellings of an unknown value, as `fold` gives them."""

SPREADSHEET_ERROR = re.compile(r"#[¡¿]?[^\W\d][^\s!?]{1,15}[!?]|err:\d{3}|#{4,}")
"""What a spreadsheet shows for a failed formula, in any language: #DIV/0!, #NAME?, #WERT!."""

MEND_FORMULA = "is a spreadsheet's error. Mend the formula, or empty the cell if it is unknown."

_NUMBERS = (int, float, np.number)
_FLOATS = (float, np.floating)
_PLAIN = str.maketrans("−", "-", "\0\u200b\ufeff")
_WHOLE = re.compile(r"(0|-?[1-9][0-9]*)[.,]0|-(0)(?:[.,]0)?")
_DECIMAL_COMMA = re.compile(r"-?(0,[0-9]+|[0-9]+,([0-9]{1,2}|[0-9]{4,}))")
_CODE = re.compile(r"[-+]?0[0-9]|[0-9]+e[0-9]")


def as_text(label: Any) -> str:
    """Return a label as text, so that 1, 1.0 and "1" are spelled alike."""
    if isinstance(label, _FLOATS) and label.is_integer():
        return str(int(label))
    return str(label)


def fold(text: str) -> str:
    """Return the spelling under which names match, whatever their case and spacing."""
    if not text.isascii() or "\0" in text:
        text = unicodedata.normalize("NFKC", text).translate(_PLAIN)
    return " ".join(text.casefold().split())


def label_key(label: Any) -> str:
    """Return what all the spellings of one label share.

    Beside case and spacing, it ignores what saving a file does to numbers: the ".0" that pandas
    gives to whole ones, and a decimal comma.
    """
    text = fold(as_text(label))
    if JOIN in text:
        return JOIN.join(map(label_key, text.split(JOIN)))
    if not text[-1:].isdigit():
        return text
    if whole := _WHOLE.fullmatch(text):
        return whole[1] or whole[2]
    return text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text


def label_name(spelling: str) -> str:
    """Return what to call a label that was written so: the same, but 7 for 7.0."""
    whole = _WHOLE.fullmatch(spelling)
    return whole[1] or whole[2] if whole else spelling


def number_in(key: str, *, codes: bool = False) -> int | float | None:
    """Return the number that a label's key spells. One like 007 or 1e5 counts only as `codes`."""
    if "_" in key or not key.isascii() or (not codes and _CODE.match(key)):
        return None
    try:
        number = float(key)
    except ValueError:
        return None
    if not isfinite(number):
        return None
    return int(key) if key.lstrip("+-").isdigit() else number


def are_numbers(labels: Iterable[str]) -> bool:
    """Return whether every label is a number in the spelling that `as_text` gives it."""
    return all((number := number_in(t)) is not None and as_text(number) == t for t in labels if t)


def natural_order(name: str) -> str:
    """Return a key that sorts s2 before s10."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(12), fold(name))


def is_missing(value: Any) -> bool:
    """Return whether a cell holds None, NaN or pandas' NA."""
    return value is None or (value != value) is not False


def as_list(values: Labels) -> list[Any]:
    """Return an array's labels. A short float keeps its digits: 0.1, and not 0.10000000149."""
    if values.dtype.char in "ef":
        values = values.astype(str).astype(np.float64)
    labels: list[Any] = values.tolist()
    return labels


class Vocabulary:
    """Known labels, among which others are looked up.

    Args:
        by_value: Whether they are text that was made from numbers, so that "0.50" finds "0.5".
    """

    def __init__(self, labels: Iterable[Any], by_value: bool = False) -> None:
        self.labels, self.by_value = list(labels), by_value
        self._spelled = {as_text(label): at for at, label in enumerate(self.labels)}
        self._spelled.pop("", None)

    def find(self, label: Any) -> int:
        """Return a label's position, or −1. A number that could be either of two is an error."""
        text = as_text(label)
        is_number = isinstance(label, _NUMBERS) and not isinstance(label, bool)
        # As a number, 1.1 may well have been written 1.10.
        if not is_number or text.lstrip("-").isdigit():
            if (found := self._spelled.get(text)) is not None:
                return found
            if (found := self.keys.get(label_key(text))) is not None:
                return found
        number = number_in(label_key(text), codes=not self.by_value)
        equal = [
            at
            for at in self._by_number.get(number, ())
            if is_number or self.by_value or not isinstance(self.labels[at], str)
        ]
        if len(equal) > 1:
            first, second = (self.labels[at] for at in equal[:2])
            raise HeadstartError(
                f'The number {text} could be the label "{first}" or "{second}". '
                "Give labels as text, and read their column as text."
            )
        return equal[0] if equal else -1

    @cached_property
    def keys(self) -> dict[str, int]:
        """Each label's position under its key. Of two with one key, the one spelled like it."""
        keys = {label_key(text): at for text, at in self._spelled.items()}
        return {key: self._spelled.get(key, at) for key, at in keys.items()}

    @cached_property
    def _by_number(self) -> dict[float | None, list[int]]:
        positions: dict[float | None, list[int]] = {}
        for key, at in self.keys.items():
            if (number := number_in(key, codes=True)) is not None:
                positions.setdefault(number, []).append(at)
        return positions


def commonest_spellings(counted: Iterable[tuple[str, int]]) -> dict[str, str]:
    """Return each key's commonest spelling. A tie goes to the first in alphabetical order."""
    counts: Counter[str] = Counter()
    for text, count in counted:
        counts[text] += count
    spellings: dict[str, str] = {}
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        spellings.setdefault(label_key(text), text)
    return spellings


def as_written(actions: Labels, preparation: Mapping[str, Any]) -> Labels:
    """Return actions that are held as numbers with the log's spelling, where it had its own."""
    spelling = preparation.get("spelling")
    if not spelling or actions.dtype.kind == "U":
        return actions
    return np.array([spelling.get(as_text(label), label) for label in as_list(actions)], object)


def find_labels(labels: ArrayLike, actions: Labels, unknown: int | None = None) -> Ints:
    """Return each label's position in `actions`; a stranger is an error, or `unknown` if given."""
    if (
        isinstance(labels, np.ndarray)
        and labels.dtype == actions.dtype
        and len(labels) == len(actions)
        and labels.tolist() == actions.tolist()
    ):
        return np.arange(len(actions))
    known = Vocabulary(as_list(actions))
    distinct, index = _index_spellings(labels, "action")
    given = as_list(distinct)
    found = [known.find(label) for label in given]
    # Of 1.1 and 1.10, only one can be the number 1.1.
    for at, claims in Counter(found).items():
        if at >= 0 and claims > 1:
            rivals = [row for row, position in enumerate(found) if position == at]
            others = [r for r in rivals if label_key(given[r]) != label_key(known.labels[at])]
            for row in others if len(others) < claims else ():
                found[row] = -1
    if unknown is None and -1 in found:
        raise HeadstartError(
            f'The action "{given[found.index(-1)]}" is not among {actions.tolist()}.'
        )
    return np.array([unknown if at < 0 else at for at in found], dtype=np.int64)[index]


def merge_labels(lists: Sequence[Labels]) -> Labels:
    """Return the first list of labels or, if the others add to it, all the labels, sorted."""
    merged = lists[0]
    for labels in lists[1:]:
        if new := as_list(labels[find_labels(labels, merged, unknown=-1) < 0]):
            merged = np.array([*as_list(merged), *new], object)
    return merged if merged is lists[0] and merged.dtype != object else np.unique(_alike(merged))


def index_labels(values: ArrayLike, name: str) -> tuple[Labels, Ints]:
    """Return the distinct labels, sorted, and each entry's position among them."""
    labels, index = _index_spellings(values, name)
    if labels.dtype.kind not in "UT":
        return labels, index
    keys = [label_key(text) for text in labels.tolist()]
    if len(set(keys)) == len(keys):
        return labels, index
    spelling = commonest_spellings(zip(labels.tolist(), np.bincount(index), strict=True))
    merged, position = np.unique([spelling[key] for key in keys], return_inverse=True)
    return merged, position[index]


def groups(code: Ints) -> list[Ints]:
    """Return the positions that hold 0, those that hold 1, and so on."""
    return np.split(np.argsort(code, kind="stable"), np.cumsum(np.bincount(code))[:-1])


def _alike(labels: Labels) -> Labels:
    """Return Python objects as an array of one type: text, if any of them is."""
    cells = labels.tolist()
    is_text = any(isinstance(cell, str) for cell in cells)
    return np.array([as_text(cell) for cell in cells] if is_text else cells)


def _index_spellings(values: ArrayLike, name: str) -> tuple[Labels, Ints]:
    array = np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise HeadstartError(f"`{name}` needs one label per transition, not shape {array.shape}.")
    if array.dtype.kind in "Of":
        missing = np.isnan(array) if array.dtype.kind == "f" else [is_missing(v) for v in array]
        if np.any(missing):
            raise HeadstartError(f"Row {np.argmax(missing) + 1:,} has no {name}.")
    if array.dtype.kind == "O":
        array = _alike(array)
    if array.dtype == np.int64 and len(array) > 1000:
        least = array.min()
        if int(array.max()) - int(least) < len(array):  # Counting beats sorting.
            shifted = array - least if least else array
            occurs = np.bincount(shifted) > 0
            index = shifted.copy() if occurs.all() else (np.cumsum(occurs) - 1)[shifted]
            return np.flatnonzero(occurs) + least, index
    # Tasks and episodes come in long runs, and sorting one entry of each run is enough.
    starts = np.flatnonzero(np.append(len(array) > 0, array[1:] != array[:-1]))
    labels, index = np.unique(array[starts], return_inverse=True)
    return labels, np.repeat(index, np.diff(starts, append=len(array)))
