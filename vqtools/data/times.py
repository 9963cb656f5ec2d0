"""Reads a column of dates or times, however they are spelled, as seconds since 1970."""

import re
from contextlib import suppress
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vqtools.data.dataset import Dataset
from vqtools.data.numbers import distinct_cells, read_numbers, text_of
from vqtools.engine.rows import Doubles
from vqtools.errors import InputError

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = f"({'|'.join(_MONTHS)})[a-z]*"
_FORMS = (
    r"\d{1,4}[-/.] ?\d{1,2}[-/.] ?\d{1,4}($|[ t,])",
    r"\d{1,2}:\d\d",
    r"\d{4}年",
    r"(19|20)\d\d[-/]\d\d$",
    rf"\d\d?(st|nd|rd|th)?[-./ ]+{_MONTH}[-.,/ ]+\d\d",
    rf"{_MONTH}\.?[ -](\d\d?\w*,? )?\d{{4}}",
)
DATE = f"^([a-z]{{3,9}},? )?({'|'.join(_FORMS)})"  # In lower case, after any weekday.
_PARTS = (
    r"^(?P<day>.*?)[ t,]*(?:(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt|(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?$"
)
_DAY = 86400.0
PACKED_DATES = (19000101, 21001231)
UNIX_TIMES = {unit: (5e8 * unit, 4e9 * unit) for unit in (1, 1e3, 1e6, 1e9)}  # By ticks a second.


def read_times(
    dataset: Dataset, name: str, order: str | None, usual_order: str | None = None
) -> tuple[Doubles, str | None]:
    """The times, with NaN for missing, and the order in which their dates are written, if any.

    `usual_order` settles only what the column leaves open. A time with an offset counts in UTC.
    """
    cells = dataset.table[name]
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return _seconds(cells), "ymd"
    some = text_of(cells[:1000]).drop_null()
    if not pc.any(pc.match_substring_regex(some, DATE)).as_py() and (
        numbers := read_numbers(dataset, [name])
    ):
        return _from_numbers(numbers[name])
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowException):  # The quick way, for ISO 8601. Failing is slow.
            cells[:100].cast(kind)
            return _seconds(cells.cast(kind)), "ymd"
    typed, codes = distinct_cells(cells)
    text = text_of(typed)
    parts = pc.extract_regex(text.fill_null(""), _PARTS)
    days, day_codes = distinct_cells(pc.struct_field(parts, "day").fill_null("?"))
    spelled = days.to_pylist()
    orders = [order] if order else ["mdy", "dmy"]
    readings = {way: np.array([_day(day, way) for day in spelled]) for way in orders}
    best = max(orders, key=lambda way: (-np.isnan(readings[way]).sum(), way == usual_order))

    def refuse(is_faulty: Any, cause: str) -> None:
        for row in np.flatnonzero(is_faulty[day_codes][codes])[:1] if is_faulty.any() else ():
            raise InputError(f'{dataset.cell(row, name)}: "{str(cells[row])[:60]}" {cause}')

    refuse(
        np.isnan(readings[best]), "is not a date or time that can be read. Write it as 2024-01-31."
    )
    other = readings[orders[0] if best != orders[0] else orders[-1]]
    if best != usual_order and not np.isnan(other).any():
        cause = "could have its day or its month first. Pass --date-order dmy or --date-order mdy."
        refuse(other != readings[best], cause)
    seconds = readings[best][day_codes] * _DAY + _clock(parts)
    seconds[text.is_null().to_numpy(zero_copy_only=False)] = np.nan
    is_settled = order or not np.array_equal(other, readings[best])
    return seconds[codes], best if is_settled else "ymd"


def _seconds(cells: Any) -> Doubles:
    ticks = cells.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
    return ticks.cast(pa.float64(), safe=False).to_numpy() / 1e6


def _from_numbers(numbers: Doubles) -> tuple[Doubles, str | None]:
    """Unix times, dates such as 20240131, or numbers that only give an order."""
    known = numbers[~np.isnan(numbers)]
    least, most = (known.min(), known.max()) if len(known) else (0, 0)
    for unit, (low, high) in UNIX_TIMES.items():
        if low <= least and most <= high:
            return numbers / unit, "ymd"
    if PACKED_DATES[0] <= least and most <= PACKED_DATES[1]:
        distinct, codes = np.unique(np.nan_to_num(numbers, nan=least), return_inverse=True)
        days = np.array(
            [_day(re.sub(r"(....)(..)", r"\1 \2 ", f"{n:.0f}", count=1), "") for n in distinct]
        )
        if not np.isnan(days).any():
            return np.where(np.isnan(numbers), np.nan, days[codes] * _DAY), "ymd"
    return numbers, None


def _day(text: str, order: str) -> float:
    """Days since 1970, or NaN. `order` matters only to dates such as 01/02/24."""
    if not text:
        return 0.0
    numbers: list[Any] = re.findall(r"\d+", text)
    months = [_MONTHS.index(w[:3]) + 1 for w in re.findall(r"[a-z]+", text) if w[:3] in _MONTHS]
    first = [1] * (len(numbers + months) == 2)  # Of a month that is named alone.
    try:
        if len(numbers[0]) == 4:
            year, month, day = numbers[:1] + months + numbers[1:] + first
        elif months:
            month, day, year = months + first + numbers
        elif order == "dmy" or "." in text:
            day, month, year = numbers
        else:
            month, day, year = numbers
        century = 0 if len(str(year)) > 2 else 2000 if int(year) < 69 else 1900
        return (date(century + int(year), int(month), int(day)) - date(1970, 1, 1)).days
    except (ValueError, IndexError, OverflowError):
        return np.nan


def _clock(parts: Any) -> Doubles:
    """Seconds since midnight, in UTC."""

    def field(name: str) -> Any:
        return pc.struct_field(parts, name).fill_null("")

    def number(name: str) -> Doubles:
        return pc.binary_join_element_wise("0", field(name), "").cast(pa.float64()).to_numpy()

    def holds(name: str, text: str) -> Any:
        return pc.equal(field(name), text).to_numpy(zero_copy_only=False)

    hour = np.where(
        holds("half", ""), number("hour"), number("hour") % 12 + 12 * holds("half", "pm")
    )
    offset = (number("hours") * 60 + number("minutes")) * (1 - 2 * holds("sign", "-"))
    return (hour * 60 + number("minute") - offset) * 60 + number("second")
