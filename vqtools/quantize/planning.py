"""Decides which images a run reads and where each goes, before any work."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from vqtools.data.images.reading import SUFFIXES, ImageFile
from vqtools.errors import InputError, require
from vqtools.quantize.settings import FORMATS
from vqtools.runtime.outputs import check_outputs


class Rules(NamedTuple):
    """What may be done to files."""

    in_place: bool
    force: bool
    skip_existing: bool
    skip_if_larger: bool


class Job(NamedTuple):
    file: ImageFile
    target: Path | None  # None is a stream.
    format: str
    is_done: bool = False  # By an earlier run.

    def absolute(self) -> "Job":
        """For a process that works in another folder."""
        content = self.file.content
        file = self.file._replace(
            content=content.absolute() if isinstance(content, Path) else content
        )
        return self._replace(file=file, target=self.target and self.target.absolute())

    @property
    def original_target(self) -> Path | None:
        """Where the input goes if it is kept: at the target, under its own ending."""
        suffix = Path(self.file.name).suffix
        if self.target and SUFFIXES.get(suffix.lower(), self.format) != self.format:
            return self.target.with_suffix(suffix)
        return self.target


class Skipped(NamedTuple):
    input: str
    reason: str


class Plan(NamedTuple):
    jobs: list[Job]
    skipped: list[Skipped]
    other_files: int  # In folders, and not images.


def plan(
    inputs: Sequence[Path | ImageFile], output: Path | None, format: str | None, rules: Rules
) -> Plan:
    """Refuses a run that would lose a file."""
    require(inputs, "There are no images to quantize.")
    for path in inputs:
        if isinstance(path, Path) and not path.exists():
            raise InputError(f"{path}: no such file or directory.")
    if rules.in_place:
        require(not format, "Files that are replaced in place keep their formats.")
        require(not rules.skip_existing, "In place, every output exists and would be skipped.")
        return _in_place(inputs)
    jobs, skipped, others = _into(inputs, output, format)
    targets: list[Path] = []
    for number, job in enumerate(jobs):
        own = [job.target] if job.target else []
        spare = job.original_target
        if rules.skip_if_larger and spare and spare != job.target and not job.file.is_at(spare):
            own.append(spare)
        targets += own
        if rules.skip_existing and any(path.is_file() for path in own):
            jobs[number] = job._replace(is_done=True)
            skipped.append(Skipped(job.file.name, "its output exists"))
    sources = (job.file.content for job in jobs if isinstance(job.file.content, Path))
    check_outputs(targets, sources, rules.force or rules.skip_existing)
    return Plan(jobs, skipped, others)


def _into(inputs: Sequence[Path | ImageFile], output: Path | None, format: str | None) -> Plan:
    """Each image and the file it becomes. A folder's tree is mirrored."""
    named = SUFFIXES.get(output.suffix.lower()) if output and not output.is_dir() else None
    if output is None or named:
        only = inputs[0]
        is_one = len(inputs) == 1 and not (isinstance(only, Path) and only.is_dir())
        require(is_one, "For several images, -o names a folder.")
        require(named in (None, *FORMATS), f"Name the output .png, .gif or .webp, not {output}.")
        require(
            None in (named, format) or named == format, f"{output} is not named like a {format}."
        )
        return Plan([Job(_file(only), output, named or format or "png")], [], 0)
    jobs, others, format = dict[str, Job](), 0, format or "png"
    for path in inputs:
        require(
            isinstance(path, Path), "Standard input has no name, so -o must name a file, or be -."
        )
        assert isinstance(path, Path)
        images, passed = _images_in(path, output) if path.is_dir() else ([path], 0)
        others += passed
        for image in images:
            relative = image.relative_to(path if path.is_dir() else path.parent)
            job = Job(_file(image), (output / relative).with_suffix(f".{format}"), format)
            # Some file systems ignore case, and there two such names are one file.
            first = jobs.setdefault(str(job.target).casefold(), job)
            if first is not job and not image.samefile(first.file.name):
                raise InputError(
                    f"{first.file.name} and {image} would both be written to {job.target}."
                )
    return Plan(list(jobs.values()), [], others)


def _in_place(inputs: Sequence[Path | ImageFile]) -> Plan:
    """Each file keeps its name and format, so only those that can hold a palette take part."""
    jobs, skipped, others = dict[Path, Job](), list[Skipped](), 0
    cause = "only a PNG, GIF or WebP can be replaced in place"
    for path in inputs:
        require(isinstance(path, Path), "Standard input cannot be replaced in place.")
        assert isinstance(path, Path)
        images, passed = _images_in(path, None) if path.is_dir() else ([path], 0)
        others += passed
        for image in images:
            format = SUFFIXES.get(image.suffix.lower())
            if format in FORMATS:
                jobs.setdefault(image.resolve(), Job(_file(image), image, format))
            elif path.is_dir():
                skipped.append(Skipped(str(image), cause))
            else:
                raise InputError(f"{image}: {cause}. Name an output with -o.")
    return Plan(list(jobs.values()), skipped, others)


def _file(image: Path | ImageFile) -> ImageFile:
    return image if isinstance(image, ImageFile) else ImageFile.at(image)


def _images_in(folder: Path, output: Path | None) -> tuple[list[Path], int]:
    """The images in and under a folder, and how many other files it has."""

    def refuse(error: OSError) -> None:
        raise error

    images, files, results = list[Path](), 0, output.resolve() if output else None
    for parent, folders, names in os.walk(folder, onerror=refuse):
        # Earlier results are not inputs.
        folders[:] = [name for name in folders if Path(parent, name).resolve() != results]
        files += len(names)
        # macOS keeps notes on a file under such a name.
        paths = (Path(parent, name) for name in names if not name.startswith("._"))
        images += [path for path in paths if path.suffix.lower() in SUFFIXES and path.is_file()]
    if not images:
        raise InputError(f"{folder}: there are no images in this folder.")
    return sorted(images), files - len(images)
