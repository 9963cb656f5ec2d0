"""Quantizes files and folders. One bad file does not stop the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vqtools.data.images import SUFFIXES
from vqtools.errors import InputError, require
from vqtools.quantize.workflow import quantize_image
from vqtools.runtime import progress
from vqtools.runtime.parallel import run


@dataclass(frozen=True)
class Written:
    input: str
    output: str
    colors: int
    bytes_in: int
    bytes_out: int
    psnr: float | None


@dataclass(frozen=True)
class Failed:
    input: str
    error: str


def plan_outputs(inputs: Sequence[Path], output: Path) -> list[tuple[Path, Path]]:
    """Each image and the PNG it becomes. A folder's tree is mirrored."""
    for path in inputs:
        if not path.exists():
            raise InputError(f"{path}: no such file or directory.")
    if output.suffix.lower() in SUFFIXES and not output.is_dir():
        require(
            output.suffix.lower() in (".png", ".apng"),
            f"The output is a PNG, so name it .png, not {output.suffix}.",
        )
        require(
            len(inputs) == 1 and not inputs[0].is_dir(), "For several images, -o names a folder."
        )
        return [(inputs[0], output)]
    sources: dict[str, tuple[Path, Path]] = {}
    for path in inputs:
        for image in _images_in(path, output) if path.is_dir() else [path]:
            target = (
                output / image.relative_to(path if path.is_dir() else path.parent)
            ).with_suffix(".png")
            # Some file systems ignore case, and there two such names are one file.
            other, _ = sources.setdefault(str(target).casefold(), (image, target))
            if not other.samefile(image):
                raise InputError(f"{other} and {image} would both be written to {target}.")
    return list(sources.values())


def quantize_files(plan: Sequence[tuple[Path, Path]], **options: Any) -> list[Written | Failed]:
    def convert(paths: tuple[Path, Path]) -> Written | Failed:
        source, target = paths
        try:
            result = quantize_image(source, **options)
        except InputError as error:
            return Failed(str(source), str(error))
        result.save(target)
        sizes = source.stat().st_size, target.stat().st_size
        return Written(str(source), str(target), result.colors, *sizes, result.psnr)

    with progress.stage("Quantizing"):
        return run(convert, plan)


def _images_in(folder: Path, output: Path) -> list[Path]:
    images = [
        path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES and path.is_file()
    ]
    if folder.resolve() in output.resolve().parents:  # Don't take earlier results for inputs.
        images = [path for path in images if output.resolve() not in path.resolve().parents]
    if not images:
        raise InputError(f"{folder}: there are no images in this folder.")
    return sorted(images)
