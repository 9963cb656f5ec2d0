"""A decoded image, which can be tried on one palette after another."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from vqtools.data.images.model import Colours, Words, as_words
from vqtools.data.images.reading import Opened
from vqtools.quantize.palette import Palette, choose_palette, given_palette, own_colours
from vqtools.quantize.quality import LOSSLESS, psnr_and_counts, quality_of
from vqtools.quantize.recipe import recipe
from vqtools.quantize.remapping import remap
from vqtools.quantize.result import Quantized
from vqtools.quantize.settings import Settings
from vqtools.quantize.survey import survey


class Source:
    def __init__(self, opened: Opened, settings: Settings) -> None:
        picture = opened.decode()
        self._shape, self._display = picture.words.shape, picture.display
        # Frames stand one above the other, as one tall image.
        self._seen = self._words = picture.words.reshape(-1, self._shape[2])
        if settings.format == "gif":
            self._words = _without_soft_alpha(self._seen)
            settings = settings._replace(kept=_hard(settings.kept))
        self._opened, self._settings = opened, settings
        self._latest: dict[int, Quantized] = {}
        self.survey = survey(self._words, recipe(settings))

    @property
    def lost_soft_alpha(self) -> bool:
        return self._words is not self._seen

    def reduced(self, size: int) -> Quantized:
        """On a palette of its own, of at most this size."""
        if size not in self._latest:
            self._latest.clear()
            self._latest[size] = self._no_larger_than_original(self._reduced(size))
        return self._latest[size]

    def on_palette(self, colours: Colours) -> Quantized:
        colours = _hard(colours) if self._settings.format == "gif" else colours
        histogram, solids = self.survey.histogram, self.survey.solids
        palette = given_palette(histogram, solids, self._settings, colours)
        if histogram.is_within(palette.colours):
            return self._unchanged(palette.colours)
        return self._remapped(palette)

    def _reduced(self, size: int) -> Quantized:
        histogram, solids = self.survey.histogram, self.survey.solids
        if (colours := own_colours(histogram, self._settings.kept, size)) is not None:
            return self._unchanged(colours)
        return self._remapped(choose_palette(histogram, solids, self._settings, size))

    def _no_larger_than_original(self, result: Quantized) -> Quantized:
        """A file that already meets the request is never made larger."""
        file, settings = self._opened.file, self._settings
        if not file or self._opened.format != settings.format:
            return result
        colours = own_colours(self.survey.histogram, settings.kept, settings.colors)
        if colours is None or len(result.encode()) <= file.size():
            return result
        from vqtools.data.images.originals import has_at_most, without_metadata

        if settings.format == "png" and not has_at_most(file, settings.colors):
            return result
        lossless = result if result.psnr is None else self._unchanged(colours)
        original = without_metadata(file) or b""
        return replace(lossless, kept_original=True, _files={settings.format: original})

    def _unchanged(self, colours: Colours) -> Quantized:
        return self._measured(self.survey.histogram.look_up(self._words, colours), colours)

    def _remapped(self, palette: Palette) -> Quantized:
        settings = self._settings
        indices = remap(self._words, self.survey, palette, settings)
        # What stays still in an animation must not shimmer.
        words, frames = self._words.reshape(self._shape), indices.reshape(self._shape)
        for number in range(1, len(frames)):
            np.copyto(frames[number], frames[number - 1], where=words[number] == words[number - 1])
        return self._measured(indices, palette.colours)

    def _measured(self, indices: NDArray[np.uint8], colours: Colours) -> Quantized:
        settings = self._settings
        psnr, counts = psnr_and_counts(self._seen, indices, colours)
        is_kept = as_words(colours)[:, None] == as_words(settings.kept)
        is_wanted = (counts > 0) | is_kept.any(axis=1)
        if settings.palette is None and not is_wanted.all():
            indices = (is_wanted.cumsum() - 1).astype(np.uint8)[indices]
            colours, counts = colours[is_wanted], counts[is_wanted]
        quality = LOSSLESS
        if psnr is not None:
            quality = quality_of(self._seen, indices, colours, self.survey.sameness == 1)
        output = settings.format, settings.effort, self._display
        return Quantized(colours, indices.reshape(self._shape), counts, psnr, quality, *output)


def _hard(colours: Colours) -> Colours:
    return colours[(colours[:, 3] == 0) | (colours[:, 3] == 255)]


def _without_soft_alpha(words: Words) -> Words:
    """For a GIF: pixels that are at least half opaque become opaque, and the others clear."""
    alpha = words.view(np.uint8)[:, 3::4]
    if not ((alpha > 0) & (alpha < 255)).any():
        return words
    return np.where(words < 0, words | np.int32(-1 << 24), np.int32(0))
