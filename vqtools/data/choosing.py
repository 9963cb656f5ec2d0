"""Chooses which of a table's columns measure something, and how each will be encoded."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vqtools.data.column import Column
from vqtools.data.dataset import Dataset, Reading, name_key
from vqtools.data.encoding import Labelled, Read, labelled
from vqtools.data.features import Shaping
from vqtools.data.numbers import glimpse, is_numeric, read_numbers, text_of
from vqtools.data.scaling import quantile
from vqtools.data.tables import matching, one_column
from vqtools.data.times import DATE, PACKED_DATES, UNIX_TIMES, read_times
from vqtools.engine.rows import Doubles
from vqtools.errors import InputError
from vqtools.runtime.parallel import run

MOST_ONE_HOT, MOST_CATEGORIES = 20, 100_000

_ID_NAME = re.compile(r"\b(id|uuid|guid)\b|^(unnamed.*|row|key|index|level 0|#)$")
# These name an id only if the values hardly repeat: "uv index" and "number of rooms" do not.
_SERIAL_NAME = re.compile(
    r"\b(key|index|no|nr|num|number|code|ref|serial|account|phone)$|(?<!pa)(?<!b)(?<!ac)id$"
)
_TIME_NAME = re.compile(r"date|time|stamp|epoch|\b(ts|dt|day|at|created|updated)\b")


class Chosen(NamedTuple):
    columns: list[Column]
    constants: list[Column]
    left_out: dict[str, str]  # Why.
    read: dict[str, Read]


def chosen_names(dataset: Dataset, options: Reading) -> list[str]:
    names = matching(dataset, options.columns) if options.columns else dataset.table.column_names
    ignored = matching(dataset, options.ignore)
    return [name for name in names if name not in ignored]


def choose_columns(dataset: Dataset, options: Reading, shaping: Shaping) -> Chosen:
    roles = {"the id": shaping.id, "the time": shaping.time}
    reasons = {one_column(dataset, name): role for role, name in roles.items() if name}
    names = [name for name in chosen_names(dataset, options) if name not in reasons]
    read: dict[str, Read] = {**read_numbers(dataset, names)}
    named = {*map(name_key, (*options.columns, *shaping.weight, *shaping.log))}

    def learn(name: str) -> Column | str:
        is_named = name_key(name) in named
        if name not in read or _are_codes(dataset.table[name]):
            return _text_column(dataset, name, options, is_named, read)
        values: Any = read[name]
        return _number_column(dataset, name, values, is_named or bool(options.columns))

    learned = dict(zip(names, run(learn, names), strict=True))
    for name, why in learned.items():
        if isinstance(why, str) and name_key(name) in named:
            raise InputError(f'{dataset.name}: the column "{name}" cannot be used: it is {why}.')
    usable = [column for column in learned.values() if isinstance(column, Column)]
    reasons |= {name: why for name, why in learned.items() if isinstance(why, str)}
    if not usable:
        told = "; ".join(f'"{name}" is {why}' for name, why in list(reasons.items())[:8])
        raise InputError(f"{dataset.name}: no column measures anything ({told or 'none is left'}).")
    weighed = {*map(name_key, shaping.weight)}
    constants = [column for column in usable if _is_constant(column, read[column.name])]
    columns = [
        column for column in usable if column not in constants or name_key(column.name) in weighed
    ] or usable
    reasons |= {column.name: "constant" for column in constants}
    used = {column.name for column in columns}
    left_out = {
        name: reasons.get(name, "not chosen")
        for name in dataset.table.column_names
        if name not in used
    }
    return Chosen(_shaped(dataset, columns, shaping, read), constants, left_out, read)


def _shaped(
    dataset: Dataset, columns: list[Column], shaping: Shaping, read: dict[str, Any]
) -> list[Column]:
    by_name = {column.name: column for column in columns}
    for pattern, weight in shaping.weight.items():
        for name in by_name.keys() & matching(dataset, [pattern]):
            by_name[name] = replace(by_name[name], weight=float(weight))
    for name in matching(dataset, shaping.log):
        if name in by_name:
            if by_name[name].categories or by_name[name].date_order:
                raise InputError(f'{dataset.name}: "{name}" has no logarithm: it is not numbers.')
            by_name[name] = replace(by_name[name], log_unit=_log_unit(read[name]))
    return list(by_name.values())


def _log_unit(values: Doubles) -> float:
    """For positive numbers this gives the plain logarithm, nearly, and still a place for zero."""
    sizes = np.abs(values[np.abs(values) > 0])
    if not len(sizes):
        return 1.0
    return quantile(sizes, 0.02) if (values <= 0).any() else quantile(sizes, 0.001) / 100


def _is_constant(column: Column, values: Any) -> bool:
    if column.categories:
        return len(column.categories) == 1
    return not any((np.abs(part - column.fill) > 0).any() for part in (values[:1000], values))


def _number_column(
    dataset: Dataset, name: str, values: Doubles, is_asked_for: bool
) -> Column | str:
    gaps = np.isnan(values)
    known = values[~gaps] if gaps.any() else values
    if not len(known):
        return "empty"
    if not is_asked_for and (why := _not_a_measure(dataset, name, known)):
        return why
    some = known[:: 1 + len(known) // 20_000]
    return Column(name, (quantile(some, 0.5) - quantile(-some, 0.5)) / 2, complete=known is values)


def _not_a_measure(dataset: Dataset, name: str, known: Doubles) -> str | None:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\s_.-]+", " ", name).strip().lower()
    if _TIME_NAME.search(words) and _are_stamps(known):
        return "a date"
    if any((part != part.round()).any() for part in (known[:1000], known)):
        return None
    count, steps = len(known), np.diff(known)
    if count >= 10 and any(way.min() > 0 and (way == 1).mean() > 0.5 for way in (steps, -steps)):
        return "a row counter"
    if _ID_NAME.search(words) or (dataset.has_header and name == "column_0"):  # As pandas writes.
        return "an id"
    is_dense = count >= 30 and 0.9 * count <= np.ptp(known) < 1.2 * count
    is_serial = is_dense or (count >= 10 and _SERIAL_NAME.search(words))
    if is_serial and (np.diff(np.sort(known)) > 0).mean() > 0.98:
        return "an id"
    return None


def _are_codes(cells: Any) -> bool:
    """Leading zeros, as in 00501, show that digits are a label."""
    if is_numeric(cells):
        return False
    return bool(
        pc.any(pc.match_substring_regex(glimpse(cells).cast(pa.string()), r"^0\d{3,}$")).as_py()
    )


def _are_stamps(known: Doubles) -> bool:
    """Dates such as 20240131, a spreadsheet's day numbers, or Unix times in any unit."""
    ranges = [PACKED_DATES, (36526, 51000), *UNIX_TIMES.values()]
    least, most = known.min(), known.max()
    return any(low <= least and most <= high for low, high in ranges)


def _text_column(
    dataset: Dataset, name: str, options: Reading, is_named: bool, read: dict[str, Read]
) -> Column | str:
    """Also adds what it read to `read`."""
    cells = dataset.table[name]
    if pa.types.is_nested(cells.type) or pa.types.is_binary(cells.type):
        return "neither numbers nor text"
    some = text_of(glimpse(cells)).drop_null()
    is_date = pc.mean(pc.match_substring_regex(some, DATE)).as_py()
    if pa.types.is_temporal(cells.type) or (is_date or 0) > 0.5:
        if not is_named:
            return "a date"
        read[name], order = read_times(dataset, name, options.date_order)
        column = _number_column(dataset, name, read[name], True)  # type: ignore[arg-type]
        return column if isinstance(column, str) else replace(column, date_order=order)
    is_id = _ID_NAME.search(re.sub(r"(?<=[a-z])(?=I[Dd]$)|_", " ", name).lower()) is not None
    if is_named or len(some.unique()) <= max(0.995 * len(some), 2):
        read[name] = found = labelled(cells)
        distinct = len(found.names)
        if distinct <= min(MOST_ONE_HOT, len(cells) if is_named else max(len(cells) // 2, 2)):
            if is_id and distinct == 1 and not is_named:
                return "an id"  # Of the batch, say, which the next one will not share.
            return _categories(name, found, is_one_hot=True)
        repeats = distinct <= len(cells) / 5 and not is_id and not _is_prose(some)
        if distinct <= MOST_CATEGORIES and (is_named or repeats):
            return _categories(name, found, is_one_hot=False)
    return "free text" if not is_id and _is_prose(some, 1.5) else "an id"


def _is_prose(texts: Any, words: float = 5) -> bool:
    return (pc.mean(pc.count_substring(texts, " ")).as_py() or 0) + 1 > words or (
        pc.mean(pc.binary_length(texts)).as_py() or 0
    ) > 50


def _categories(name: str, found: Labelled, is_one_hot: bool) -> Column:
    """In the order of the alphabet or, by frequency, commonest first."""
    counts, names = np.bincount(found.codes).tolist(), found.names
    order = sorted(range(len(names)), key=lambda n: (0 if is_one_hot else -counts[n], names[n]))
    return Column(
        name,
        categories=[names[n] for n in order],
        counts=[] if is_one_hot else [counts[n] for n in order],
        complete="" not in names,
        spellings=[text.strip() for text in found.spellings.take(order[:MOST_ONE_HOT]).to_pylist()],
    )
