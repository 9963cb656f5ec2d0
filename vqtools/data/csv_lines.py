"""Turns columns into lines of CSV, with each cell as typed unless a spreadsheet would run it.

Arrow's own writer quotes every text cell, and so every number that was read as typed. Patterns are
slow, so a look at a column's bytes comes first, and mostly shows that none is needed.
"""

import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# Text that a spreadsheet would run. Numbers, however they are written, are left alone.
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_HARMLESS = r"^\s*[-+]*[$€£¥]?[\d.,' ]*([eE][-+]?\d+)?\s*[%$€£¥]?$"
_MAY_START_ONE = np.isin(np.arange(256), list(b"=+-@ \t\r\n\f"))
_SPLITTERS = b'",;\t\r\n'


def csv_lines(columns: list[Any]) -> Any:
    """A buffer, in which each line has its end."""
    *others, last = map(_cells, columns)
    ended = pc.binary_join_element_wise(last, "", "\n")
    return _contents(pc.binary_join_element_wise(*others, ended, ","))[0]


def _contents(text: Any) -> tuple[Any, Any]:
    """All the bytes of an array of strings, and where each cell starts in them."""
    _, offsets, data = text.buffers()
    starts = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset)
    return data[int(starts[0]) : int(starts[-1])], starts[:-1] - starts[0]


def _cells(column: Any) -> Any:
    kind = column.type
    if pa.types.is_nested(kind) or pa.types.is_binary(kind):
        cells = [
            None if cell is None else json.dumps(cell, default=str) for cell in column.to_pylist()
        ]
        column = pa.array(cells, pa.string())
    text = column.cast(pa.string())
    if isinstance(text, pa.ChunkedArray):
        text = text.chunk(0) if text.num_chunks == 1 else text.combine_chunks()
    text = text.fill_null("") if text.null_count else text
    buffer, starts = _contents(text)
    if pa.types.is_primitive(kind) or not buffer.size:
        return text
    data = np.frombuffer(buffer, np.uint8)
    firsts = data[starts[np.diff(starts, append=len(data)) > 0]]
    if _are_plain_numbers(data, firsts):
        return text
    if _MAY_START_ONE[firsts].any():
        runs = pc.match_substring_regex(text, _FORMULA)
        runs = pc.and_not(runs, pc.match_substring_regex(text, _HARMLESS))
        text = pc.if_else(runs, pc.binary_join_element_wise("'", text, ""), text)
    content = buffer.to_pybytes()
    if any(mark in content for mark in _SPLITTERS):
        splits = pc.match_substring_regex(text, f"[{_SPLITTERS.decode()}]")
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        text = pc.if_else(splits, quoted, text)
    return text


def _are_plain_numbers(data: Any, firsts: Any) -> bool:
    """Only digits and points, and a minus only at the start of a cell."""
    minus = ord("-")
    if data.min() < minus or data.max() > ord("9") or (data == ord("/")).any():
        return False
    return np.count_nonzero(data == minus) == np.count_nonzero(firsts == minus)
