"""Decides which columns hold numbers, from all their rows, and reads them as people write them."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vqtools.data.dataset import Dataset
from vqtools.engine.rows import LARGEST_VALUE, Doubles, Labels
from vqtools.errors import InputError
from vqtools.runtime.parallel import run
from vqtools.runtime.workspace import empty, stowed

_SPELLINGS = "na n/a n.a. <na> nan nat null none \\n - -- – — ? ."
_ERRORS = "#n/a #div/0! #value! #ref! #num! #name? #null!"  # Of a spreadsheet.
MISSING = ("", *_SPELLINGS.split(), *_ERRORS.split())

_CURRENCY = "usd|eur|gbp|chf|jpy|cny|rmb|inr|cad|aud|us\\$|r\\$|kr|zł|元|円"
_DECORATION = rf"^({_CURRENCY})|({_CURRENCY})$|[\s'’\p{{Sc}}%]"
_FORMS = {
    ".": r"^[-+]?((\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?|\.\d+)([eE][-+]?\d+)?$",
    ",": r"^[-+]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)([eE][-+]?\d+)?$",
}


def text_of(column: Any) -> Any:
    """A column as trimmed lower-case text, with null for every way of writing "missing"."""
    text = pc.utf8_lower(pc.utf8_trim_whitespace(column.cast(pa.string())))
    return pc.if_else(pc.is_in(text, pa.array(MISSING)), None, text)


def glimpse(column: Any) -> Any:
    """Up to a few thousand cells, from all through a column."""
    if len(column) <= 4096:
        return column
    step = len(column) // 64
    return pa.concat_arrays([column.slice(n * step, 64).combine_chunks() for n in range(64)])


def distinct_cells(column: Any) -> tuple[Any, Labels]:
    """The different cells as text, and each row's place among them."""
    coded = column.cast(pa.large_string()).fill_null("").dictionary_encode()
    coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
    return coded.dictionary, coded.indices.to_numpy()


def is_numeric(column: Any) -> bool:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_null)
    return any(is_kind(column.type) for is_kind in kinds)


def read_numbers(dataset: Dataset, names: list[str], required: bool = False) -> dict[str, Doubles]:
    """Those of the named columns that hold numbers, with NaN for missing.

    If they are `required` to, any other is an error.
    """

    def attempt(name: str) -> Any:
        try:
            return _readings(dataset, name, required)
        except InputError as error:
            return error

    readings = run(attempt, names)
    for found in readings:  # The first bad column is named, whichever thread finished first.
        if isinstance(found, InputError):
            raise found
    shown = {mark for by_mark in readings if len(by_mark) == 1 for mark in by_mark} - {None}
    mark = dataset.decimal or (shown.pop() if len(shown) == 1 else None)
    numbers = {}
    for name, by_mark in zip(names, readings, strict=True):
        if by_mark:
            values = _choose(dataset, name, by_mark, mark)
            if max(np.fmax.reduce(values), -np.fmin.reduce(values)) > LARGEST_VALUE:
                row = (np.abs(values) > LARGEST_VALUE).argmax()
                raise _not_a_number(dataset, int(row), name, "is infinite or too large", required)
            numbers[name] = values
    return numbers


def _readings(dataset: Dataset, name: str, required: bool) -> dict[str | None, Doubles]:
    """The column's values under each decimal mark that fits it. None means that it needs none."""
    column = dataset.table[name]
    kind, types = column.type, pa.types
    if is_numeric(column):
        return {None: _doubles(column)}
    if types.is_nested(kind) or types.is_temporal(kind) or types.is_binary(kind):
        if required:
            raise InputError(f'{dataset.name}: the column "{name}" holds {kind}, not numbers.')
        return {}
    if plain := _plain(column):
        return plain
    if not required and len(column) > 4096:
        some = _bare(glimpse(column)).drop_null()
        if 10 * _count(pc.match_substring_regex(some, "|".join(_FORMS.values()))) < len(some) - 50:
            return {}
    distinct, codes = distinct_cells(column)  # Patterns are slow, and cells repeat.
    text = _bare(distinct)
    fits = {mark: pc.match_substring_regex(text, form) for mark, form in _FORMS.items()}
    readings = {
        mark: stowed(_parse(text, mark)[codes])
        for mark, fit in fits.items()
        if not _count(pc.invert(fit))
    }
    if len(readings) == 2 and np.array_equal(readings["."], readings[","], equal_nan=True):
        return {None: readings["."]}
    if not readings:
        best = max(fits.values(), key=lambda fit: _count(fit.take(codes)))
        by_row = best.take(codes)
        strays, filled = _count(pc.invert(by_row)), len(by_row) - by_row.null_count
        kinds = len(text.filter(pc.invert(best)).unique())
        # Even a short or sparse column is not made a category by one word among its numbers.
        is_rare = 10 * strays <= filled or (2 * strays < filled and kinds <= 3)
        has_fractions = 2 * _count(pc.match_substring_regex(text, r"^-?\d+[.,]\d+$")) > len(text)
        if required or is_rare or has_fractions:
            raise _not_a_number(
                dataset, pc.index(by_row, False).as_py(), name, "is not a number", required
            )
    return {**readings}  # type: ignore[dict-item]


def _bare(column: Any) -> Any:
    """Less currency, any unit that all cells share, and other ways to write a minus."""
    text = pc.utf8_normalize(text_of(column), "NFKC")
    units = pc.struct_field(pc.extract_regex(text, r"\d(?P<unit> [^\d\s]{1,6}|°.?)$"), "unit")
    if units.null_count == text.null_count and len(unit := units.drop_null().unique()) == 1:
        text = pc.utf8_slice_codeunits(text, 0, -len(unit[0].as_py()))
    text = pc.replace_substring(pc.replace_substring_regex(text, _DECORATION, ""), "−", "-")
    return pc.replace_substring_regex(text, r"^\((.*)\)$|^([\d.,]+)-$", r"-\1\2")


def _count(mask: Any) -> int:
    return pc.sum(mask, min_count=0).as_py()


def _plain(column: Any) -> dict[str | None, Doubles]:
    """The quick way, for text that is only digits, decimal points and the commonest gaps."""
    if not pa.types.is_string(column.type) and not pa.types.is_large_string(column.type):
        return {}
    head = column[:1000]
    try:
        for part in (head, column):  # Arrow is slow to fail, so a few rows go first.
            is_gap = pc.is_in(part, pa.array(["", "NA"])) if _may_have_gaps(part) else None
            values = _doubles(part if is_gap is None else pc.if_else(is_gap, None, part))
    except pa.ArrowInvalid:
        return {}
    if not any(pc.any(pc.match_substring(part, ".")).as_py() for part in (head, column)):
        return {None: values}
    could_be_thousands = pc.all(pc.match_substring_regex(head, _FORMS[","] + "|^(NA)?$")).as_py()
    return {} if could_be_thousands else {".": values}


def _may_have_gaps(column: Any) -> bool:
    return (pc.min(pc.binary_length(column)).as_py() or 0) <= 2


def _choose(
    dataset: Dataset, name: str, by_mark: dict[str | None, Doubles], mark: str | None
) -> Doubles:
    if len(by_mark) == 1:
        return next(iter(by_mark.values()))
    # Decimal commas come with semicolons. With commas between cells, or typed cells, a point it is.
    if mark or dataset.delimiter in (",", " ", None):
        return by_mark[mark or "."]
    row = np.flatnonzero(np.abs(by_mark["."] - by_mark[","]) > 0)[0]
    typed = dataset.table[name][row].as_py()
    if dataset.delimiter != ";" and "," not in typed:
        return by_mark["."]
    raise InputError(
        f'{dataset.cell(row, name)}: "{typed}" could be {by_mark["."][row]:g} or '
        f"{by_mark[','][row]:g}. Name the decimal mark with --decimal . or --decimal ,"
    )


def _parse(text: Any, mark: str) -> Doubles:
    digits = pc.replace_substring(text, "," if mark == "." else ".", "")
    return _doubles(pc.replace_substring(digits, ",", "."))


def _doubles(column: Any) -> Doubles:
    chunks = getattr(column, "chunks", [column])
    if len(chunks) == 1:
        values = np.asarray(chunks[0].cast(pa.float64(), safe=False))
        return values if column.type == pa.float64() and not column.null_count else stowed(values)
    values, start = empty(len(column)), 0
    for chunk in chunks:
        values[start : start + len(chunk)] = chunk.cast(pa.float64(), safe=False)
        start += len(chunk)
    return values


def _not_a_number(dataset: Dataset, row: int, name: str, cause: str, required: bool) -> InputError:
    typed = str(dataset.table[name][int(row)].as_py())[:60]
    remedy = "Fix it" if required else f'Fix it, or pass --ignore "{name}"'
    return InputError(f'{dataset.cell(row, name)}: "{typed}" {cause}. {remedy}.')
