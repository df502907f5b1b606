"""Time zones: which one a log keeps, and the hour that its clock repeats in autumn.

An instant is seconds since 1970 in UTC, and a clock is the same count as a wall clock shows it.
A zone is a name such as `Europe/Berlin`, or a fixed offset such as `+05:30`.
"""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np
import polars as pl

from headstart.arrays import Bools, Floats, Ints

HOUR = 3600

CHANGING_ZONES = (
    *("Europe/Berlin", "Europe/London", "Europe/Athens", "Atlantic/Azores"),
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
    *("America/Anchorage", "America/Halifax", "America/St_Johns", "America/Adak"),
    *("Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland", "Pacific/Chatham"),
    *("America/Santiago", "America/Asuncion", "America/Sao_Paulo", "America/Mexico_City"),
    *("America/Havana", "America/Nuuk", "America/Miquelon", "Africa/Cairo", "Africa/Casablanca"),
    *("Asia/Jerusalem", "Asia/Beirut", "Asia/Amman", "Asia/Tehran", "Asia/Almaty"),
    *("Europe/Chisinau", "Europe/Istanbul", "Europe/Moscow"),
)
"""A zone for each way in which clocks change, or lately did. Of two that fit, the first wins."""

_FIXED = re.compile(r"([-+])(0[0-9]|1[0-4]):([0-5][0-9])")
_SAMPLE = 2000


def is_zone(zone: object) -> bool:
    """Return whether text is a zone's name, or an offset such as +05:30."""
    try:
        return (
            isinstance(zone, str)
            and zone[:1] != ""
            and bool(np.isfinite(clock_at(np.zeros(1), zone)).all())
        )
    except (pl.exceptions.PolarsError, ValueError):
        return False


def as_seconds(stamps: pl.Series) -> Floats:
    """Return polars' times as seconds since 1970."""
    return np.asarray(stamps.dt.epoch("us").to_numpy() / 1e6)


def fixed_offset(zone: str) -> int | None:
    """Return how many seconds a zone such as +05:30 is ahead of UTC; None for any other text."""
    if match := _FIXED.fullmatch(zone):
        return int(match[1] + "1") * (int(match[2]) * HOUR + int(match[3]) * 60)
    return None


def clock_at(instant: Floats, zone: str) -> Floats:
    """Return what a zone's clocks showed at some instants."""
    if (offset := fixed_offset(zone)) is not None:
        return instant + offset
    whole = np.floor(instant)
    local = _as_stamps(whole, "UTC").dt.convert_time_zone(zone).dt.replace_time_zone(None)
    return np.asarray(instant + (as_seconds(local) - whole))


def find_zone(instant: Floats, clock: Floats, likely: Sequence[str] = ()) -> str:
    """Return a zone that keeps this clock or, if the times are in several, that most rows keep."""
    offset = np.round(clock - instant)

    def share(zone: str, rows: Ints | slice) -> float:
        return float(np.mean(np.abs(clock_at(instant[rows], zone) - clock[rows]) < 1))

    for zone in likely:
        if share(zone, slice(None)) == 1:
            return zone
    changes = np.flatnonzero(np.diff(offset))[:_SAMPLE]
    if not len(changes):
        return _name_offset(offset[0])
    spread = np.arange(0, len(offset), len(offset) // _SAMPLE + 1)
    rows = np.union1d(spread, np.concatenate([changes, changes + 1]))
    fixed = dict.fromkeys(offset[rows[np.argsort(instant[rows])]].tolist())
    return max([*map(_name_offset, fixed), *CHANGING_ZONES], key=lambda zone: share(zone, rows))


def instant_at(clock: Floats, zone: str, follows: Bools) -> Floats:
    """Return when a zone's clocks showed some times, or NaN for one that they skipped.

    A time that they showed twice is the first, until the log steps back within that hour.

    Args:
        follows: Whether each row but the first was logged after the one before it.
    """
    first, second = (_localised(clock, zone, which) for which in ("earliest", "latest"))
    twice = second > first
    stays = np.append(False, twice[1:] & twice[:-1] & follows & (np.abs(np.diff(clock)) < HOUR))
    turns = np.cumsum(stays & np.append(False, steps_back(clock, follows)))
    return np.where(turns > np.maximum.accumulate(np.where(stays, 0, turns)), second, first)


def steps_back(clock: Floats, follows: Bools) -> Bools:
    """Return which steps between rows look like the clock being put back by an hour.

    A row that was logged twice does not: with an hour added, its step is unlike those beside it.
    """
    step = np.where(follows, np.diff(clock), np.nan)
    before, after = np.append(np.nan, step)[:-1], np.append(step, np.nan)[1:]
    least, most = np.fmin(before, after), np.fmax(before, after)
    hourly = (step == 0) & (least >= HOUR * 2 / 3) & (least <= HOUR * 3 / 2)
    back = (step < 0) & (step > -HOUR) & (least >= 0) & (step + HOUR <= np.fmax(HOUR / 2, 5 * most))
    return np.asarray(hourly | back)


def without_repeated_hour(clock: Floats, follows: Bools, unit: Ints) -> Floats:
    """Return times of no known zone on winter time, for each unit whose clock is seen to go back.

    It must go back on the night, and at the hour, when some zone's did.
    """
    steady, turns = clock.copy(), np.flatnonzero(steps_back(clock, follows))
    for zone in CHANGING_ZONES:
        if not len(turns):
            break
        ends = clock[np.concatenate([turns, turns + 1])]
        twice = _localised(ends, zone, "latest") > _localised(ends, zone, "earliest")
        for own in np.unique(unit[turns[twice.reshape(2, -1).all(axis=0)]]):
            rows = slice(*np.searchsorted(unit, [own, own + 1]))
            instant = instant_at(clock[rows], zone, follows[rows][: rows.stop - rows.start - 1])
            if not np.isnan(instant).any():
                steady[rows] = instant + np.round(clock[rows] - instant).min()
                turns = turns[unit[turns] != own]
    return steady


def _localised(clock: Floats, zone: str, which: Literal["earliest", "latest"]) -> Floats:
    if (offset := fixed_offset(zone)) is not None:
        return clock - offset
    whole = np.floor(clock)
    stamps = _as_stamps(whole).dt.replace_time_zone(zone, ambiguous=which, non_existent="null")
    return np.asarray(clock + (as_seconds(stamps) - whole))


def _as_stamps(seconds: Floats, zone: str | None = None) -> pl.Series:
    return pl.Series(seconds.astype(np.int64) * 1000).cast(pl.Datetime("ms", zone))


def _name_offset(seconds: float) -> str:
    hours, minutes = divmod(round(abs(seconds) / 60), 60)
    return f"{'-' if seconds < 0 else '+'}{hours:02}:{minutes:02}"
