"""What `dedup` prints."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from vqtools.report.summary import Summary, facts_of

if TYPE_CHECKING:
    from vqtools.dedup.result import Duplicates, Pair

_SHOWN_CONFLICTS, _LONGEST_TEXT = 5, 110


def dedup_summary(result: Duplicates) -> Summary:
    limit, borderline, conflicts = (
        result.limit,
        result.borderline,
        result.conflicts(_SHOWN_CONFLICTS),
    )
    dropped, (low, high) = result.rows - result.kept, result.recall_interval
    rule = (
        f"cosine {limit.value:g} or more"
        if limit.is_cosine
        else f"distance {limit.value:g} or less"
    )
    copies = f" Of those, {result.copies:,} are copies of earlier rows." if result.copies else ""
    missed = f"95% interval {low:.1%} to {high:.1%}; at most {result.missed_at_most:,} rows missed"
    lines = [
        f"Keep {result.kept:,} of {result.rows:,} rows. "
        f"Drop {dropped:,} ({dropped / result.rows:.1%}), at {rule}.{copies}",
        f"Recall {result.recall:.1%} ({missed if result.missed_at_most else 'none missed'}).",
        f"Search: {result.search}, {result.pairs_compared:,} pairs compared.",
        *random_lines(result),
    ]
    if dropped and result.stricter:
        about = "" if result.stricter[0].is_exact else " about"
        counts = "; ".join(f"{each.dropped:,} at {each.limit:g}" for each in result.stricter)
        lines.append(f"Stricter limits would drop{about} {counts}.")
    if borderline:
        lines.append("Nearest the limit:")
    for pair in borderline:
        lines += [f"  {_pair(pair)}", *(f"    {_short(text)}" for text in pair.cells or ())]
    names = ("rows", "kept", "recall", "recall_interval", "missed_at_most", "search")
    facts = facts_of(result, (*names, "pairs_compared", "copies", "zeros")) | {
        "threshold": limit.value if limit.is_cosine else None,
        "max_distance": None if limit.is_cosine else limit.value,
        "stricter": [each._asdict() for each in result.stricter],
        "borderline": [_pair_facts(pair, limit.measure, "texts") for pair in borderline],
        "random_pairs": result.random_pairs and result.random_pairs._asdict(),
    }
    if result.label_conflict is not None:
        facts["label_conflicts"] = count = int(result.label_conflict.sum())
        facts["first_label_conflicts"] = [
            _pair_facts(p, limit.measure, "labels") for p in conflicts
        ]
        more = "; the results mark them all in label_conflict" if count > len(conflicts) else ""
        lines.append(f"Labels disagree for {count:,} of the duplicates{more}.")
        lines += [f"  {_pair(p)}: {' and '.join(map(_short, p.cells or ()))}" for p in conflicts]
    return Summary(lines, facts, result=result)


def random_lines(result: Duplicates) -> list[str]:
    if not result.random_pairs:
        return []
    (median, closest), limit = result.random_pairs, result.limit
    name, side = ("cosine", "above") if limit.is_cosine else ("distance", "below")
    lines = [
        f"Random pairs have a {name} of about {median:.3g}, and 1 in 100 is {side} {closest:.3g}."
    ]
    if closest >= limit.value if limit.is_cosine else closest <= limit.value:
        lines.append("So over 1% of all pairs match. Unless one family is that large, be stricter.")
    return lines


def _pair(pair: Pair) -> str:
    return f"row {pair.row} matches row {pair.duplicate_of} at {pair.value:.5g}"


def _pair_facts(pair: Pair, measure: str, cells: str) -> dict[str, Any]:
    shown = pair.cells and [None if cell is None else str(cell) for cell in pair.cells]
    return {"row": pair.row, "duplicate_of": pair.duplicate_of, measure: pair.value, cells: shown}


def _short(cell: Any) -> str:
    text = " ".join(str(cell).split())
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 3]}..."
