"""The words that set each cluster of texts apart."""

import math
import re
from collections import Counter

from vqtools.data.dataset import Dataset
from vqtools.data.tables import cells_as_text, one_column
from vqtools.engine.rows import Indices

_MOST_READ, _MOST_TERMS = 2000, 8
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana and Han, taken two at a time.
_TERM = re.compile(rf"(?=([{_UNSPACED}]{{2}}))|((?:(?![{_UNSPACED}])[\w\u0900-\u0dff]){{2,30}})")


def top_terms(dataset: Dataset, column: str, members: list[Indices]) -> list[list[str]]:
    """Those in many of a cluster's texts, and in few of the others'."""
    cells = cells_as_text(dataset, one_column(dataset, column)).fill_null("")
    shares: list[dict[str, float]] = []
    for rows in members:
        texts = cells.take(rows[:: 1 + len(rows) // _MOST_READ]).to_pylist()
        counts = Counter(term for text in texts for term in _terms(text))
        shares.append({term: count / len(texts) for term, count in counts.items()})
    total, overall = sum(map(len, members)), Counter[str]()
    for rows, own in zip(members, shares, strict=True):
        overall.update({term: share * len(rows) for term, share in own.items()})

    def ranked(size: int, own: dict[str, float]) -> list[str]:
        def merit(term: str) -> float:
            elsewhere = max(overall[term] - own[term] * size, 0) / max(total - size, 1)
            return own[term] * math.log(own[term] / (elsewhere + 0.02)) * (1 - elsewhere)

        return sorted(own, key=lambda term: (-merit(term), term))[:_MOST_TERMS]

    return list(map(ranked, map(len, members), shares))


def _terms(text: str) -> set[str]:
    return {pair or word for pair, word in _TERM.findall(text[:5000].casefold())}
