"""The summary of a batch of images."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from vqtools.report.summary import Summary, facts_of

if TYPE_CHECKING:
    from vqtools.quantize.batch import Batch, Written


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


def _change(before: int, after: int) -> str:
    way = "larger" if after > before else "smaller"
    return f"{before:,} -> {after:,} bytes ({abs(after / before - 1):.0%} {way})"
