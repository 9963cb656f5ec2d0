"""Quantizes files and folders. One bad file does not stop the others."""

import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from vqtools.data.images.model import Colours, as_colours, as_words
from vqtools.data.images.originals import without_metadata
from vqtools.data.images.reading import ImageFile, Opened, open_image
from vqtools.errors import CheckError, InputError, explain, naming, require
from vqtools.quantize.histogram import Histogram
from vqtools.quantize.kernels import MODULE
from vqtools.quantize.palette import choose_palette, own_colours
from vqtools.quantize.planning import Job, Rules, Skipped, plan
from vqtools.quantize.preview import MOST_PREVIEWS, Preview, preview_of
from vqtools.quantize.quality import LOSSLESS
from vqtools.quantize.recipe import recipe
from vqtools.quantize.result import Quantized
from vqtools.quantize.settings import Settings, checked_settings
from vqtools.quantize.source import Source
from vqtools.quantize.survey import Solids, Survey
from vqtools.quantize.workflow import checked, quantize
from vqtools.runtime import progress
from vqtools.runtime.atomic import atomic_write
from vqtools.runtime.executor import client, spread
from vqtools.runtime.jobs import announce, scalable
from vqtools.runtime.memory import Budget, machine_memory
from vqtools.runtime.outputs import check_outputs
from vqtools.runtime.parallel import run, spans, thread_count, use_threads

Result = TypeVar("Result")

_BYTES_A_PIXEL = 16  # At the peak, with room for the hungrier decoders.


class Written(NamedTuple):
    input: str
    output: str
    colors: int | None  # None for an original.
    bytes_in: int
    bytes_out: int
    psnr: float | None
    quality: float
    kept_original: bool = False


class Failed(NamedTuple):
    input: str
    error: str
    is_check: bool  # The image was read, but missed `min_quality` or `max_bytes`.


class Batch(NamedTuple):
    images: list[Written]
    failed: list[Failed]
    skipped: list[Skipped]
    other_files: int  # In folders, and not images.
    previews: dict[str, Preview]  # Of the worst few images, by input, if they were asked for.

    @property
    def bytes_in(self) -> int:
        return sum(image.bytes_in for image in self.images)

    @property
    def bytes_out(self) -> int:
        return sum(image.bytes_out for image in self.images)


@scalable
def quantize_files(
    images: Any,
    output: str | os.PathLike[str] | BinaryIO | None = None,
    *,
    in_place: bool = False,
    force: bool = False,
    skip_existing: bool = False,
    skip_if_larger: bool = False,
    shared_palette: bool = False,
    export_palette: Any = (),
    format: str | None = None,
    previews: bool = False,
    threads: int | None = None,
    **options: Any,
) -> Batch:
    """Quantize one or more files and folders into `output`: a folder, or for one image a file.

    `options` are those of `quantize_image`. `previews` keeps pictures for `write_report`.
    """
    settings = checked_settings(format=format or "png", **options)
    require(in_place == (output is None), "Name an output with -o, or pass --in-place. Not both.")
    require(
        not shared_palette or (settings.palette is None and settings.quality is None),
        "A shared palette goes with neither --palette nor --quality.",
    )
    rules = Rules(in_place, force, skip_existing, skip_if_larger)
    is_path = isinstance(output, str | os.PathLike)
    path, stream = (Path(output), None) if is_path else (None, output)  # type: ignore[arg-type]
    jobs, skipped, other_files = plan(_paths(images), path, format, rules)
    has_one_palette = len(jobs) == 1 or shared_palette or settings.palette is not None
    exports = _exports(_paths(export_palette), jobs, has_one_palette, options.get("palette"), rules)
    with use_threads(threads):
        MODULE.compile_if_needed()
        work = _Work(settings, rules, stream, bool(exports), previews)  # type: ignore[arg-type]
        if shared_palette and (exports or not all(job.is_done for job in jobs)):
            work.share_palette(jobs)
        results = work.convert([job for job in jobs if exports or not job.is_done])
    converted = [result for result in results if isinstance(result, _Converted)]
    if palettes := [each.palette for each in converted if each.palette]:
        _export(palettes, exports)
    written = [each.written for each in converted if each.written]
    shown = [(each.written, each.preview) for each in converted if each.written and each.preview]
    shown.sort(key=lambda pair: pair[0].quality)
    worst = {image.input: preview for image, preview in shown[:MOST_PREVIEWS]}
    return Batch(
        written, [r for r in results if isinstance(r, Failed)], skipped, other_files, worst
    )


class _Converted(NamedTuple):
    written: Written | None
    palette: tuple[Colours, NDArray[np.int64]] | None  # With its pixel counts.
    preview: Preview | None


class _Work:
    def __init__(
        self,
        settings: Settings,
        rules: Rules,
        stream: BinaryIO | None,
        counts_colours: bool,
        previews: bool,
    ) -> None:
        self._settings, self._rules, self._stream = settings, rules, stream
        self._counts_colours, self._memory = counts_colours, Budget(machine_memory() // 2)
        self._previewed = list[float]() if previews else None  # Their qualities.

    def share_palette(self, jobs: Sequence[Job]) -> None:
        """Survey every image, a few at a time, and fix one palette for them all."""
        settings, histograms, solids = self._settings, list[Histogram](), Solids()

        def look(job: Job, opened: Opened, settings: Settings) -> Survey:
            return Source(opened, settings).survey

        with progress.stage("Choosing a palette"):
            for start, stop in spans(len(jobs), 4 * thread_count()):
                for found in self._each(look, jobs[start:stop]):
                    if isinstance(found, Survey):  # A bad file is named when it is converted.
                        histograms.append(found.histogram)
                        for word, pixels in found.solids.items():
                            solids[word] = solids.get(word, 0) + pixels
                if histograms:
                    histograms = [Histogram.merged(histograms, recipe(settings).cells)]
        if histograms:
            whole, size = histograms[0], settings.colors
            colours = own_colours(whole, settings.kept, size)
            if colours is None:
                with naming("the shared palette"):
                    colours = choose_palette(whole, solids, settings, size).colours
            self._settings = settings._replace(palette=colours)

    def convert(self, jobs: Sequence[Job]) -> list[_Converted | Failed]:
        with progress.stage("Quantizing"):
            return self._each(self._convert, jobs)

    def _each(
        self, task: Callable[[Job, Opened, Settings], Result], jobs: Sequence[Job]
    ) -> list[Result | Failed]:
        def attempt(job: Job) -> Result | Failed:
            try:
                with (
                    open_image(job.file) as opened,
                    self._memory.take(_BYTES_A_PIXEL * opened.pixels),
                ):
                    return task(job, opened, self._settings._replace(format=job.format))
            except (InputError, CheckError, OSError) as error:
                return Failed(job.file.name, explain(error), isinstance(error, CheckError))
            except MemoryError:
                return Failed(job.file.name, f"{job.file.name}: there is not enough memory.", False)

        if self._stream or client() is None:
            return run(attempt, jobs, share=True)
        announce(job.file.content for job in jobs if isinstance(job.file.content, Path))
        return spread(attempt, [job.absolute() for job in jobs], _seen_here)

    def _convert(self, job: Job, opened: Opened, settings: Settings) -> _Converted:
        result = quantize(opened, settings)
        palette = (result.palette, result.counts) if self._counts_colours else None
        if job.is_done:
            return _Converted(None, palette, None)
        # Now, since the original may be replaced. Few are ever among the worst so far.
        worst = self._previewed
        if worst is None or sum(quality <= result.quality for quality in worst) >= MOST_PREVIEWS:
            return _Converted(self._deliver(job, result, settings), palette, None)
        preview, written = preview_of(job.file, result), self._deliver(job, result, settings)
        if written.colors is None:  # The original was kept.
            return _Converted(written, palette, None)
        worst.append(result.quality)
        return _Converted(written, palette, preview)

    def _deliver(self, job: Job, result: Quantized, settings: Settings) -> Written:
        name, bytes_in = job.file.name, job.file.size()
        with naming(name):
            encoded = result.encode()
        if self._rules.skip_if_larger and len(encoded) > bytes_in:
            original = without_metadata(job.file)
            if original and len(original) <= (settings.max_bytes or math.inf):
                place, size = self._keep(job, original)
                return Written(name, place, None, bytes_in, size, None, LOSSLESS, True)
        checked(result, settings, name)
        place = self._write(job.target, encoded)
        facts = result.psnr, result.quality, result.kept_original
        return Written(name, place, result.colors, bytes_in, len(encoded), *facts)

    def _keep(self, job: Job, original: bytes) -> tuple[str, int]:
        """Put the original in the result's place. Returns where, and its size."""
        target = job.original_target
        if target and job.file.is_at(target):
            kept = str(target), job.file.size()
        else:
            kept = self._write(target, original), len(original)
        if job.target and job.target != target:  # An earlier run's, which was ours to replace.
            job.target.unlink(missing_ok=True)
        return kept

    def _write(self, target: Path | None, content: bytes) -> str:
        if target:
            with atomic_write(target, durable=self._rules.in_place) as file:
                file.write(content)
        elif self._stream:
            self._stream.write(content)
            self._stream.flush()
        return str(target or "-")


def _seen_here(job: Job, result: Any) -> Any:
    """A worker writes on its own disk, if the folder is not shared."""
    written = getattr(result, "written", None)
    if written and not Path(written.output).exists():
        raise InputError(
            f"{written.output} was written on a worker's own disk. Use shared storage."
        )
    return result


def _paths(given: Any) -> list[Any]:
    several = [given] if isinstance(given, str | os.PathLike | ImageFile) else given
    return [each if isinstance(each, ImageFile) else Path(each) for each in several]


def _exports(
    paths: list[Path], jobs: Sequence[Job], has_one_palette: bool, palette: Any, rules: Rules
) -> list[Path]:
    """Those of the palette's files that are to be written."""
    if not paths:
        return []
    from vqtools.data.palettes import check_name

    require(has_one_palette, "To export a palette for several images, pass --shared-palette.")
    targets = {job.target.resolve() for job in jobs if job.target}
    for path in paths:
        check_name(path)
        require(path.resolve() not in targets, f"{path} cannot hold both an image and the palette.")
    sources = [job.file.content for job in jobs] + [palette]
    read = (Path(source) for source in sources if isinstance(source, str | os.PathLike))
    check_outputs(paths, read, rules.force or rules.skip_existing)
    return [path for path in paths if not (rules.skip_existing and path.exists())]


def _export(palettes: list[tuple[Colours, NDArray[np.int64]]], paths: list[Path]) -> None:
    """The images' palettes are one, apart from a clear entry that some of them added."""
    from vqtools.data.palettes import save_palette

    counts: dict[int, int] = {}
    for colours, pixels in sorted(palettes, key=lambda pair: -len(pair[0])):
        for word, count in zip(as_words(colours).tolist(), pixels.tolist(), strict=True):
            counts[word] = counts.get(word, 0) + count
    shares = np.array(list(counts.values())) / sum(counts.values())
    for path in paths:
        save_palette(path, as_colours(np.array(list(counts), np.int32)), shares)
