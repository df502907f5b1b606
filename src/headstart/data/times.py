"""Times in their ordinary spellings, as seconds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
import polars as pl

from headstart.arrays import Floats
from headstart.data.cells import distinct_text, numbers, parse_numbers
from headstart.data.table import Table
from headstart.data.zones import HOUR, as_seconds, fixed_offset, is_zone
from headstart.errors import HeadstartError, suggest

DAY = 86_400
DATE_ORDERS = ("day-first", "month-first")

_UNITS = {"s": 1, "min": 60, "h": HOUR, "d": DAY, "w": 7 * DAY}
_UNIT_NAMES = {"sec": "s", "second": "s", "m": "min", "minute": "min", "hr": "h", "hour": "h"}
_UNIT_NAMES |= {"day": "d", "week": "w"}
_ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2}
_ZONES |= {"EEST": 3, "JST": 9, "AEST": 10, "AEDT": 11, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5}
_ZONES |= {"MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_STAMP = (
    r"^(?<date>.*?)(?:(?:^|[T ,_]+)(?<hour>[01]?[0-9]|2[0-4]):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-6][0-9](?:[.,][0-9]+)?))?\s*(?<half>[AP]M)?\s*(?<zone>[A-Z]{1,5})?\s*"
    r"(?:(?<sign>[-+−])(?<hours>1[0-4]|0?[0-9]):?(?<minutes>[0-5][0-9])?(?:\s+[A-Z]{2,5})?)?"
    r"(?:\s*\[.*\]|\s+\([^0-9]*\))?)?$"
)
_ISO = re.compile(r"\d{4}-\d\d?-\d\d?([T ])\d\d?:\d\d:\d\d(?:\.\d+)?(Z|[-+]\d\d:\d\d)?")
_ISO_WIDTH = len("2025-01-31 14:30:00")
_UNPUNCTUATED = r"^([0-9]{8}|[0-9]{4}-[0-9]{2}-[0-9]{2})T([0-9]{2})([0-9]{2})([0-9]{2})"
# Dates are matched with their punctuation turned into spaces, and a day of 1 added to a month.
_DATE_FORMS = {
    r"^[0-9]{4} [0-9]+ [0-9]+$": ("%Y %m %d",) * 2,
    r"^[0-9]{8}$": ("%Y%m%d",) * 2,
    r"^[0-9]{1,2} [0-9]+ [0-9]{4}$": ("%d %m %Y", "%m %d %Y"),
    r"^[0-9]{1,2} [0-9]+ [0-9]{2}$": ("%d %m %y", "%m %d %y"),
    r"^[0-9]{1,2} [A-Z]+ [0-9]{4}$": ("%d %b %Y",) * 2,
    r"^[0-9]{1,2} [A-Z]+ [0-9]{2}$": ("%d %b %y",) * 2,
    r"^[A-Z]+ [0-9]+ [0-9]{4}$": ("%b %d %Y",) * 2,
}


@dataclass(frozen=True)
class Times:
    """When each row was logged.

    Attributes:
        instant: Seconds since 1970 in UTC, or the column's own numbers.
        clock: The same on the clock that the log was written by; None for plain numbers.
        dates: Which of `DATE_ORDERS` the dates turned out to be in, if that was in question.
        is_zoned: Whether the times say how their clock stands to UTC. If not, `instant` is right
            only in the time that passes between rows.
        named_zones: The zones that the times name, such as Europe/Berlin.
        zone: The log's own clock, once `settle_times` has found it.
    """

    instant: Floats
    clock: Floats | None = None
    dates: str | None = None
    is_zoned: bool = False
    named_zones: tuple[str, ...] = ()
    zone: str | dict[str, str] | None = None


def read_times(table: Table, names: Sequence[str], dates: str | None = None) -> Times:
    """Return the times in one column, or in a date column and a clock column."""
    name, cells = names[0], table.frame[names[0]]
    for part in names:
        table.refuse(table.frame[part].is_null().to_numpy(), part, "the time is missing.")
    if len(names) > 1:
        return _date_and_clock(table, names, dates)
    if cells.dtype in (pl.Datetime, pl.Date):
        stamps = cells.cast(pl.Datetime("us")) if cells.dtype == pl.Date else cells
        zone = getattr(cells.dtype, "time_zone", None)
        clock = as_seconds(stamps.dt.replace_time_zone(None))
        return Times(as_seconds(stamps), clock, None, bool(zone), (zone,) if zone else ())
    if not parse_numbers(cells.head(1))[1].any():
        values = numbers(table, name)
        table.refuse(np.isnan(values), name, "the time is missing.")
        return _from_numbers(values)
    return _from_iso(cells.cast(pl.String)) or _from_text(table, name, dates)


def parse_gap(gap: float | str | timedelta, times: Times) -> float:
    """Return a length of time, such as 3 or "90min", in the units of `times.instant`."""
    if isinstance(gap, timedelta):
        gap = f"{gap.total_seconds()}s"
    match = re.fullmatch(r"(inf|[0-9]*\.?[0-9]+(?:e[-+]?[0-9]+)?) *([a-z]*)", str(gap).lower())
    if match is None or float(match[1]) <= 0:
        raise HeadstartError(f'`max_gap` is "{gap}". Give a length of time such as 3, 90min or 2h.')
    length, unit = float(match[1]), match[2]
    if not unit:
        return length
    unit = unit if unit in ("s", "ms") else unit.removesuffix("s")
    unit = _UNIT_NAMES.get(unit, unit)
    if unit not in _UNITS:
        raise HeadstartError(f'`max_gap` has the unit "{match[2]}". {suggest(unit, _UNITS)}')
    if times.clock is None:
        raise HeadstartError(f'The times are plain numbers, so give `max_gap` as one, not "{gap}".')
    return length * _UNITS[unit]


def _from_numbers(values: Floats) -> Times:
    """Recognise dates like 20240131 and Unix times; other numbers are steps in any unit."""
    least, most = (values.min(), values.max()) if len(values) else (0, 0)
    for digits, form in ((6, "%Y%m"), (8, "%Y%m%d"), (12, "%Y%m%d%H%M"), (14, "%Y%m%d%H%M%S")):
        scale = 10 ** (digits - 4)
        if least >= 1950 * scale and most < 2100 * scale and not (values % 1).any():
            text = pl.Series(values).cast(pl.Int64).cast(pl.String)
            text, form = (text + "01", form + "%d") if digits == 6 else (text, form)
            if not (stamps := text.str.to_datetime(form, strict=False)).has_nulls():
                return Times(seconds := as_seconds(stamps), seconds)
    for per_second in (1, 1e3, 1e6, 1e9):
        if least >= 1e9 * per_second and most < 4e9 * per_second:
            return Times(seconds := values / per_second, seconds, is_zoned=True)
    return Times(values)


def _date_and_clock(table: Table, names: Sequence[str], dates: str | None) -> Times:
    date, clock = read_times(table, names[:1], dates), table.frame[names[1]]
    if date.clock is None or len(names) > 2:
        raise HeadstartError("`time` takes one column, or a date and then a time of day.")
    if clock.dtype == pl.Datetime:  # Spreadsheets hold a time of day as one on a day in 1899.
        table = replace(table, frame=table.frame.with_columns(clock.dt.time()))
    within = read_times(table, names[1:])
    clock_time = within.clock
    if clock_time is None:
        table.refuse(np.abs(within.instant - 12) > 12, names[1], "{} is not an hour of the day.")
        within = Times(clock_time := within.instant * HOUR)
    shown = date.clock + clock_time
    if within.is_zoned:
        return replace(within, instant=date.clock + within.instant, clock=shown, dates=date.dates)
    # A date's zone says nothing of the hours after a change of clocks, so they count as unzoned.
    return Times(shown, shown, date.dates)


def _from_iso(cells: pl.Series) -> Times | None:
    """Return times in the commonest spellings, which polars parses in one call; else None."""
    if not (first := _ISO.fullmatch(cells[0])):
        return None
    between, zone = first.groups(default="")
    local = cells.str.head(-len(zone)) if zone else cells
    if (clock := _iso_clock(local, f"%Y-%m-%d{between}%H:%M:%S")) is None:
        return None
    instant = clock
    if zone:
        zones, index = distinct_text(cells.str.tail(len(zone)), sort=False)
        offsets = [0 if text == "Z" else fixed_offset(text) for text in zones]
        if None in offsets:
            return None
        instant = clock - np.array(offsets)[index]
    return Times(instant, clock, is_zoned=bool(zone))


def _iso_clock(cells: pl.Series, form: str) -> Floats | None:
    # polars parses whole seconds seven times as fast as a form that allows fractions.
    whole = cells.str.head(_ISO_WIDTH).str.to_datetime(
        form, time_unit="us", strict=False, cache=False
    )
    if not whole.has_nulls():
        if cells.str.len_bytes().max() == _ISO_WIDTH:
            return as_seconds(whole)
        rest = cells.str.slice(_ISO_WIDTH)
        fraction = rest.cast(pl.Float64, strict=False)
        if ((rest == "") | (rest.str.starts_with(".") & (fraction < 1).fill_null(False))).all():
            micros = np.round(fraction.fill_null(0).to_numpy() * 1e9) // 1000
            return np.asarray((whole.dt.epoch("us").to_numpy() + micros) / 1e6)
    stamps = cells.str.to_datetime(form + "%.f", time_unit="us", strict=False)
    return None if stamps.has_nulls() else as_seconds(stamps)


def _from_text(table: Table, name: str, dates: str | None) -> Times:
    distinct, index = distinct_text(table.frame[name], sort=False)
    text = distinct.str.to_uppercase()
    if text.head(1).str.contains(_UNPUNCTUATED).any():
        text = text.str.replace(_UNPUNCTUATED, "${1}T${2}:${3}:${4}")
    parts = text.str.extract_groups(_STAMP).struct.unnest()

    def number(field: str) -> Floats:
        return np.nan_to_num(parse_numbers(parts[field].str.replace(",", "."))[0])

    hour = number("hour")
    half = parts["half"].fill_null("").to_numpy()
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "PM"))
    named = parts["zone"].fill_null("Z").replace_strict(_ZONES, default=None).to_numpy()
    sign = parts["sign"].replace_strict({"+": 1, "-": -1, "−": -1}, default=0).to_numpy()
    offset = np.where(sign, sign * (number("hours") + number("minutes") / 60), named) * HOUR
    table.refuse(np.isnan(offset)[index], name, "{} has an unknown zone. Write it like +02:00.")
    zoned = (parts["zone"].is_not_null() | parts["sign"].is_not_null()).to_numpy()[index]
    table.refuse(
        zoned != zoned[0], name, "only some times have a zone, and {} differs from the first."
    )

    readings = dict(zip(DATE_ORDERS, _read_dates(parts["date"]), strict=True))
    failures = {order: int(np.isnan(days).sum()) for order, days in readings.items()}
    first, second = readings.values()
    differ = (first != second) & ~(np.isnan(first) & np.isnan(second))
    if dates is None and len(set(failures.values())) == 1 and not np.isnan(first).any():
        advice = "could be day first or month first. Set `dates` to day-first or month-first."
        table.refuse(differ[index], name, "{} " + advice)
    order = dates or min(failures, key=failures.__getitem__)
    problem = "{} is not a time" + (f" with the date {order}" if differ.any() else "")
    table.refuse(
        np.isnan(readings[order])[index], name, problem + ". Write it like 2025-01-31 14:30."
    )
    clock = readings[order] + hour * HOUR + number("minute") * 60 + number("second")
    bracketed = distinct.str.extract(r"\[!?([A-Za-z_/-]+)\]$").drop_nulls().unique().sort()
    zones = tuple(filter(is_zone, bracketed.head(100)))
    found = order if differ.any() else None
    return Times((clock - offset)[index], clock[index], found, bool(zoned[0]), zones)


def _read_dates(written: pl.Series) -> list[Floats]:
    """Return the start of each date in seconds, read in each of the `DATE_ORDERS`."""
    distinct, index = distinct_text(written.fill_null("?"), sort=False)
    text = (
        distinct.str.replace(r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*\W+", "")
        .str.replace(r"([0-9])(ST|ND|RD|TH)\b", "${1}")
        .str.replace(r"([A-Z]{3})[A-Z]*", "${1}")
        .str.replace_all(r"[-/., ]+", " ")
        .str.strip_chars()
        .str.replace(r"^([0-9]{4} [0-9]{1,2})$", "${1} 1")
        .str.replace(r"^([A-Z]{3}) ([0-9]{4})$", "1 ${1} ${2}")
        .str.replace(r"^([0-9]{1,2}) ([0-9]{4})$", "${2} ${1} 1")
    )
    dotted = distinct.str.contains(r"^[0-9]+\.[0-9]+\.").to_numpy()
    clock_only = (distinct == "").all()
    readings = [np.full(len(text), 0.0 if clock_only else np.nan) for _ in DATE_ORDERS]
    for shape, forms in _DATE_FORMS.items():
        if (fits := text.str.contains(shape).to_numpy()).any():
            for reading, form in zip(readings, forms, strict=True):
                days = text.filter(pl.Series(fits)).str.to_datetime(form, strict=False)
                reading[fits] = as_seconds(days)
    if not np.isnan(readings[0]).any():  # 01.02.2024 is day first wherever dots are usual.
        readings[1][dotted] = readings[0][dotted]
    return [reading[index] for reading in readings]
