"""What each command prints: lines for people, and one JSON object for programs."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from vqtools.data.features import Features
    from vqtools.drift import Drift
    from vqtools.outliers import Outliers
    from vqtools.quantize.batch import Batch, Written


class Summary(NamedTuple):
    lines: list[str]
    facts: dict[str, Any]
    on_stderr: bool = False  # Standard output carries a file.


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that it can't drive the terminal."""
    return "".join(
        ascii(letter)[1:-1] if unicodedata.category(letter) in ("Cc", "Cs") else letter
        for letter in text
    )


def quantize_summary(batch: Batch) -> Summary:
    images = batch.images
    lines = [f"{image.input} -> {image.output}: {_outcome(image)}" for image in images]
    qualities = [image.quality for image in images]
    mean = round(sum(qualities) / len(images), 1) if images else None
    if images and len(images) + len(batch.failed) + len(batch.skipped) > 1:
        counts = sorted({image.colors for image in images if image.colors})
        colours = " to ".join(map(str, sorted({*counts[:1], *counts[-1:]})))
        lines.append(
            f"In all, {len(images):,} written: {f'{colours} colours, ' if counts else ''}"
            f"{_change(batch.bytes_in, batch.bytes_out)}, "
            f"quality {mean:g} on average and {min(qualities):g} at worst."
        )
    if grown := sum(image.bytes_out > image.bytes_in for image in images):
        lines.append(f"{grown:,} grew. --skip-if-larger keeps the original in such a case.")
    for reason, count in Counter(skipped.reason for skipped in batch.skipped).items():
        lines.append(f"Skipped {count:,}: {reason}.")
    if batch.other_files:
        lines.append(f"Passed over {batch.other_files:,}: not of an image format that is read.")
    if batch.failed and lines:
        lines.append(f"{len(batch.failed):,} failed.")
    facts = facts_of(batch, ("bytes_in", "bytes_out", "other_files")) | {"quality": mean}
    lists = facts_of(batch, ("images", "failed", "skipped"))
    return Summary(
        lines, {key: [row._asdict() for row in rows] for key, rows in lists.items()} | facts
    )


def _outcome(image: Written) -> str:
    parts = [f"{image.colors} colour{'s' * (image.colors > 1)}"] if image.colors else []
    parts.append(_change(image.bytes_in, image.bytes_out))
    if image.kept_original:
        parts.append("kept the original")
    elif image.psnr is None:
        parts.append("lossless")
    else:
        parts.append(f"quality {image.quality:g}, PSNR {image.psnr:.1f} dB")
    return ", ".join(parts)


def outliers_summary(result: Outliers) -> Summary:
    lines = [
        f"Flagged {result.flagged:,} of {result.rows:,} rows ({result.flagged / result.rows:.1%}): "
        f"farther than {result.threshold:.4g} (percentile {result.percentile:g}) from a centroid."
    ]
    flagged = result.outlier.nonzero()[0]
    for row in flagged[(-result.score[flagged]).argsort(kind="stable")[:5]]:
        lines.append(f"  row {row}, score {result.score[row]:.4g}: {result.reason[row]}")
    features = _features_summary(result.model.features, result.missing)
    facts = facts_of(result, ("rows", "flagged", "threshold", "percentile"))
    return Summary(
        lines + features.lines, facts | {"k": len(result.model.centroids)} | features.facts
    )


def drift_summary(result: Drift) -> Summary:
    chance = "p < 0.0001" if result.p_value < 1e-4 else f"p = {result.p_value:.2g}"
    lines = [
        f"{'Drift' if result.drift else 'No drift'} in {result.rows:,} rows ({chance}).",
        f"{result.moved:.1%} of rows moved between clusters. {result.unfamiliar:.1%} are far from "
        "every cluster, where about 1% is usual.",
        "  cluster  reference  current   change",
        *(
            f"  {shift.cluster:7}  {shift.reference_share:9.1%}  {shift.current_share:7.1%}  "
            f"{shift.current_share - shift.reference_share:+7.1%}"
            for shift in result.clusters
        ),
    ]
    features = _features_summary(result.model.features, result.missing)
    facts = facts_of(result, ("drift", "p_value", "moved", "unfamiliar", "rows"))
    facts["clusters"] = list(map(asdict, result.clusters))
    return Summary(lines + features.lines, facts | features.facts)


def _features_summary(features: Features, missing: dict[str, int]) -> Summary:
    from vqtools.data.dataset import listed

    names = [features.text.column] if features.text else [c.name for c in features.columns]
    lines = [
        f"Used {listed(names) or f'{len(features.center):,} columns'}. Scale: {features.scale}."
    ]
    if features.left_out:
        lines.append(
            f"Left out {listed([f'{name} ({why})' for name, why in features.left_out.items()])}."
        )
    if missing:
        counts = [f"{name} ({count:,})" for name, count in missing.items()]
        lines.append(f"Missing, and taken as the median: {listed(counts)}.")
    return Summary(
        lines, {"columns": names, "missing": missing} | facts_of(features, ("left_out", "scale"))
    )


def facts_of(result: object, names: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(result, name) for name in names}


def _change(before: int, after: int) -> str:
    way = "larger" if after > before else "smaller"
    return f"{before:,} -> {after:,} bytes ({abs(after / before - 1):.0%} {way})"
