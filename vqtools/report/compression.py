"""The summaries of compress, search and decompress."""

from pathlib import Path

from vqtools.compress import Compressed, Decompressed, Hits
from vqtools.report.summary import Summary, facts_of, rows, size_of, table

_DISTANCES = {"euclidean": "Euclidean", "cosine": "1 - cosine", "ip": "minus the inner product"}


def compress_summary(result: Compressed, output: Path | None) -> Summary:
    size = f"{result.ratio:.3g} times smaller than" if result.ratio > 1 else "no smaller than"
    lines = [
        f"Compressed {rows(result.rows)} of {result.dimensions:,} dimensions to "
        f"{result.bytes_per_vector:,} byte{'s' * (result.bytes_per_vector > 1)} each. The index is "
        f"{size_of(result.file_bytes)}, {size} float32.",
        f"For {result.queries} held-out queries, a search finds {result.recall:.1%} "
        f"(± {2 * result.recall_error:.1%}) of the 10 true neighbours, "
        f"and {result.recall_reranked:.1%} with --rerank.",
        f"The mean squared error is {result.error:.3g}, "
        f"or {result.relative_error:.1%} of the variance.",
    ]
    if result.lists:
        lines.append(f"A search looks in {result.probe:,} of {result.lists:,} coarse clusters.")
    if not output:
        lines.append("Nothing was written: name a file with -o.")
    names = (
        *("rows", "dimensions", "metric", "bytes_per_vector", "file_bytes", "ratio", "error"),
        *(
            "relative_error",
            "recall",
            "recall_error",
            "recall_reranked",
            "queries",
            "lists",
            "probe",
        ),
    )
    return Summary(lines, facts_of(result, names), result=result)


def search_summary(hits: Hits, top: int) -> Summary:
    found = f"the {hits.top:,} nearest" if hits.top == top else f"all {hits.top:,}"
    source = "exact" if hits.reranked else "estimated from the codes"
    shown = zip(
        *(column[: min(hits.top, 10)].tolist() for column in hits.columns().values()), strict=True
    )
    lines = [
        f"Found {found} rows for {hits.queries:,} quer{'y' if hits.queries == 1 else 'ies'}. "
        f"Distances are {_DISTANCES[hits.metric]}, and {source}.",
        *table(list(hits.columns()), [[*hit[:3], f"{hit[3]:.4g}"] for hit in shown], texts=0),
    ]
    return Summary(lines, facts_of(hits, ("queries", "top", "metric", "reranked")))


def decompress_summary(result: Decompressed, output: Path) -> Summary:
    line = f"Wrote {rows(result.rows)} of {result.dimensions:,} dimensions to {output}."
    return Summary([line], facts_of(result, ("rows", "dimensions")))
