"""The page of a batch of images."""

from vqtools.quantize.batch import Batch, Written
from vqtools.quantize.preview import Preview
from vqtools.report.html.page import Bar, Page, Picture, Section, Table
from vqtools.report.summary import size_of


def page_of(batch: Batch) -> Page:
    images, failed = sorted(batch.images, key=lambda image: image.quality), len(batch.failed)
    verdict, figures = "No image was written", {"images written": f"{len(images):,}"}
    if images:
        saved = batch.bytes_in - batch.bytes_out
        change = f"{abs(saved) / batch.bytes_in:.0%} {'smaller' if saved >= 0 else 'larger'}"
        subject = "The image is" if len(images) == 1 else f"The {len(images):,} images are"
        worst = " or better" * (len(images) > 1)
        verdict = f"{subject} {change}, at a quality of {images[0].quality:g} in 100{worst}"
        figures |= {"before": size_of(batch.bytes_in), "after": size_of(batch.bytes_out)}
        figures["saved" if saved >= 0 else "added"] = size_of(abs(saved))
    failures = Table(["image", "why"], [failure[:2] for failure in batch.failed])
    shown = [
        _shown(image, batch.previews[image.input])
        for image in images
        if image.input in batch.previews
    ]
    return Page(
        "Colour quantization",
        verdict + f"; {failed:,} failed" * bool(failed) + ".",
        bool(failed),
        figures,
        [
            *shown,
            _listed(images) if len(images) > 1 else None,
            Section("Failed", table=failures) if failed else None,
            Section("Skipped", table=Table(["image", "why"], batch.skipped))
            if batch.skipped
            else None,
        ],
    )


def _shown(image: Written, preview: Preview) -> Section:
    pictures = [
        Picture(preview.before, "webp", f"Before: {size_of(image.bytes_in)}."),
        Picture(preview.after, "webp", f"After: {size_of(image.bytes_out)}."),
        Picture(preview.errors, "webp", "Where it changed: darker is more."),
        Picture(preview.close_before, "png", "The part that changed most, before.", True),
        Picture(preview.close_after, "png", "The same part, after.", True),
    ]
    quality = "no pixel changed" if image.psnr is None else f"its quality is {image.quality:g}"
    text = f"It has {len(preview.palette)} colours, shown below the pictures, and {quality}."
    return Section(image.input, text, pictures, swatches=preview.palette)


def _listed(images: list[Written]) -> Section:
    cells = [
        [
            image.input,
            [Bar(f"{image.quality:g}", image.quality / 100)],
            "original" if image.colors is None else image.colors,
            size_of(image.bytes_in),
            size_of(image.bytes_out),
        ]
        for image in images
    ]
    names = ["image", "quality", "colours", "before", "after"]
    return Section("All images, worst first", "100 is lossless.", table=Table(names, cells))
