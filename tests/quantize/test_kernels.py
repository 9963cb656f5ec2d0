"""The quantizer's kernels against plain float64 arithmetic. These also run on other CPUs."""

import numpy as np
import pytest
from pictures import faded, oklab, photo, psnr, shown, with_alpha
from support import squared_distances

from vqtools import quantize_image
from vqtools.data.images.model import as_words
from vqtools.quantize.recipe import Recipe
from vqtools.quantize.spaces import to_colours, to_points
from vqtools.quantize.survey import survey

SHAPES = [(1, 1), (1, 300), (300, 1), (3, 5), (17, 33), (65, 130), (270, 70)]


def noise(shape, channels=3, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (*shape, channels), np.uint8)


def test_oklab_is_ottossons():
    rgb = noise((5000, 1))
    found = to_points(with_alpha(rgb)[:, 0], "oklab")
    np.testing.assert_allclose(found[:, :3] + [0.58, 0, 0], oklab(rgb[:, 0]), atol=2e-6)


@pytest.mark.parametrize("space", ["oklab", "rgb", "hues"])
def test_colours_survive_the_trip_through_a_space(space):
    colours = noise((5000,), 4) | np.uint8([0, 0, 0, 1])
    np.testing.assert_array_equal(to_colours(to_points(colours, space), space), colours)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_histogram_counts_every_pixel_and_the_blocks_every_step(shape):
    pixels = noise(shape, 4) // 128 * 255
    pixels[len(pixels) // 2 :] = pixels[-1, -1]
    found = survey(as_words(pixels), Recipe((1, 0, 1), 100, 1, 0, 0))
    words, counts = np.unique(as_words(pixels), return_counts=True)
    assert dict(zip(found.histogram.words, found.histogram.counts, strict=True)) == dict(
        zip(words, counts, strict=True)
    )
    padded = np.pad(pixels.astype(int), ((1, 0), (1, 0), (0, 0)), "edge")
    steps = (abs(pixels - padded[1:, :-1]) + abs(pixels - padded[:-1, 1:])).sum(axis=2).clip(0, 255)
    for (y, x), roughness in np.ndenumerate(found.roughness):
        block = steps[8 * y : 8 * y + 8, 8 * x : 8 * x + 8]
        assert (roughness, found.sameness[y, x]) == pytest.approx(
            (block.mean(), np.mean(block == 0))
        )


def test_a_binned_histogram_keeps_the_mean_and_never_mixes_kinds_of_alpha():
    pixels = noise((600, 400), 4)
    pixels[:200, :, 3], pixels[200:210, :, 3], pixels[210:212] = 255, 0, 255
    histogram = survey(as_words(pixels), Recipe((1, 0, 1), 4096, 1, 0, 0)).histogram
    colours, counts, flat = histogram.colours, histogram.counts, pixels.reshape(-1, 4)
    assert 500 < len(histogram) <= 4096
    for alpha in (0, 255):
        assert counts[colours[:, 3] == alpha].sum() == (flat[:, 3] == alpha).sum()
    assert counts[(colours == 255).all(axis=1)].max() == (flat == 255).all(axis=1).sum()
    np.testing.assert_allclose(np.average(colours, 0, counts), flat.mean(axis=0), atol=0.05)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("size", [1, 2, 40, 256])
def test_each_pixel_takes_its_nearest_entry(shape, size):
    pixels, palette = noise(shape), noise((size,), seed=1)
    for space, place, slack in (("rgb", np.asarray, 0), ("oklab", oklab, 1e-6)):
        result = quantize_image(pixels, palette=palette, space=space, dither="none")
        squared = squared_distances(place(pixels.reshape(-1, 3)), place(result.palette[:, :3]))
        own, least = squared[np.arange(len(squared)), result.frames.ravel()], squared.min(axis=1)
        assert (own <= least * (1 + 2**-15) + slack).all()


def test_a_soft_pixel_takes_the_entry_that_looks_nearest_on_black_and_white():
    pixels = faded()[::4]
    result = quantize_image(pixels, 40, space="rgb", dither="none")

    def on_both(rgba):
        alpha = rgba[:, 3:] / 255
        return np.hstack([rgba[:, :3] * alpha, rgba[:, :3] * alpha + 255 * (1 - alpha)])

    is_soft = (pixels[..., 3] % 255 > 0).ravel()
    squared = squared_distances(on_both(pixels.reshape(-1, 4)), on_both(result.palette))[is_soft]
    own = squared[np.arange(len(squared)), result.frames.ravel()[is_soft]]
    np.testing.assert_allclose(own, squared.min(axis=1), rtol=1e-3, atol=1e-3)


def test_full_dithering_is_floyd_steinberg():
    grey = photo()[40:120, 100:170, 1]
    levels = np.array([0, 90, 170, 255])
    result = quantize_image(grey, palette=np.c_[levels, levels, levels], space="rgb", dither="full")
    carried, found = np.zeros((81, 72)), levels[result.frames[0]]
    for (y, x), level in np.ndenumerate(grey):
        wanted = level + carried[y, x + 1]
        assert abs(wanted - found[y, x]) <= abs(wanted - levels).min() + 0.01
        error = 0.97 * (wanted - found[y, x]) / 16
        carried[y, x + 2] += 7 * error
        carried[y + 1, x : x + 3] += np.array([3, 5, 1]) * error


@pytest.mark.parametrize("pixels", [photo(), faded()], ids=["opaque", "soft"])
def test_the_psnr_and_shares_are_those_of_the_file(pixels):
    result = quantize_image(pixels)
    assert result.psnr == pytest.approx(psnr(pixels, shown(result)), abs=1e-6)
    np.testing.assert_allclose(
        result.shares, np.bincount(result.frames.ravel()) / result.frames.size
    )
