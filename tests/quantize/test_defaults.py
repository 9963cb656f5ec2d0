"""What must hold with no options."""

import numpy as np
import pytest
from pictures import (
    IMAGES,
    banding,
    faded,
    few_colours,
    file_of,
    photo,
    private_exif,
    psnr,
    screenshot,
    shown,
    visible,
    with_alpha,
)
from PIL import Image
from sklearn.cluster import KMeans
from support import needs_public_data

from vqtools import quantize_image

DITHERS = pytest.mark.parametrize("dither", ["auto", "none", "full"])
SPACES = pytest.mark.parametrize("space", ["oklab", "rgb"])


def test_64_colours():
    result = quantize_image(photo())
    assert (result.image.mode, result.colors, len(result.image.getcolors())) == ("P", 64, 64)


def test_rgb_has_the_best_psnr_and_matches_scikit_learn():
    pixels = photo("flower.jpg")[::2, ::2]
    fit = KMeans(64, n_init=3, random_state=0).fit(pixels.reshape(-1, 3).astype(float))
    theirs = psnr(pixels, fit.cluster_centers_.round()[fit.labels_].reshape(pixels.shape))
    assert quantize_image(pixels, space="rgb", dither="none").psnr > theirs
    assert quantize_image(pixels, space="rgb").psnr > quantize_image(pixels).psnr + 0.5


@pytest.mark.parametrize(("count", "depth"), [(1, 1), (2, 1), (3, 2), (5, 4), (16, 4), (64, 8)])
@DITHERS
def test_few_colours_come_back_exactly_at_the_smallest_depth(count, depth, dither):
    pixels = few_colours(count, (400, 401))
    result = quantize_image(pixels, dither=dither)
    np.testing.assert_array_equal(shown(result), pixels)
    assert (result.psnr, result.quality, result.png()[24]) == (None, 100, depth)


def test_colours_under_clear_pixels_are_kept_if_they_fit_and_otherwise_count_as_one():
    pixels = few_colours(40)
    pixels[:20, :, 3] = 0
    np.testing.assert_array_equal(shown(quantize_image(pixels, 80)), pixels)
    np.testing.assert_array_equal(visible(shown(quantize_image(pixels, 41))), visible(pixels))
    assert quantize_image(with_alpha(photo(), 0)).colors == 1


@pytest.mark.parametrize("quality", [None, 30])
def test_a_png_that_meets_the_request_never_grows(quality):
    ramp = np.add.outer(np.arange(100), np.arange(150)).astype(np.uint8)
    original = file_of(ramp, optimize=True)
    result = quantize_image(original, 256, quality=quality, dither="full")
    assert (result.png(), result.kept_original, result.psnr) == (original, True, None)
    assert quantize_image(original, 64).colors <= 64


def test_a_kept_original_loses_its_metadata_but_not_its_orientation():
    ramp = np.add.outer(np.arange(100), np.arange(150)).astype(np.uint8)
    original = file_of(np.tile(ramp, (4, 4)), optimize=True, exif=private_exif(3))
    result = quantize_image(original, 256, effort=1)
    assert result.kept_original
    assert b"Secret" not in result.png()
    np.testing.assert_array_equal(quantize_image(result.png(), 256).frames, result.frames)


@pytest.mark.parametrize("colors", [2, 3, 64, 256])
@DITHERS
def test_opaque_stays_opaque_and_clear_stays_clear(colors, dither):
    result, alpha = quantize_image(faded(), colors, dither=dither), faded()[..., 3]
    found = shown(result)[..., 3]
    assert result.colors <= colors
    assert (found[alpha == 255] == 255).all()
    assert (found[alpha == 0] == 0).all()


def test_one_opaque_pixel_among_soft_ones_stays_opaque():
    pixels = with_alpha(photo(), 100)
    pixels[5, 5, 3] = 255
    assert shown(quantize_image(pixels, 2))[5, 5, 3] == 255


def test_a_few_opaque_pixels_get_the_entries_that_they_need():
    levels = np.linspace(0, 255, 32).astype(np.uint8)
    pixels = with_alpha(np.tile(levels[:, None, None], (1, 32, 3)), levels)
    assert quantize_image(pixels).psnr > 28


def test_colours_that_hardly_show_take_few_entries():
    pixels = np.hstack([with_alpha(photo()), with_alpha(photo("flower.jpg"), 3)])
    assert (quantize_image(pixels).palette[:, 3] < 255).sum() <= 3


@pytest.mark.parametrize("level", [0, 255])
@pytest.mark.parametrize("colors", [2, 8, 64])
@SPACES
@DITHERS
def test_a_white_or_black_background_stays_exact(level, colors, space, dither):
    near = np.abs(level - photo() // 16 * np.int16(1)).astype(np.uint8)  # Outnumbers the margin.
    pixels = np.pad(np.vstack([photo(), near]), ((3, 3), (3, 3), (0, 0)), constant_values=level)
    found = shown(quantize_image(pixels, colors, space=space, dither=dither))[..., :3]
    assert (found[(pixels == level).all(axis=2)] == level).all()


@pytest.mark.parametrize(("colors", "repeats"), [(8, 1), (16, 1), (64, 1), (64, 6)])
@SPACES
def test_a_small_accent_survives(colors, repeats, space):
    pixels = np.tile(photo("flower.jpg"), (repeats, repeats, 1))
    pixels[50:53, 50:53] = (20, 60, 255)
    found = shown(quantize_image(pixels, colors, space=space))[50:53, 50:53, :3]
    assert np.abs(found - pixels[50:53, 50:53].astype(int)).max() <= 8


@needs_public_data
def test_the_hard_images():
    accent, white = (
        np.asarray(Image.open(IMAGES / f"hard/{n}.png")) for n in ("accent", "white_bg")
    )
    assert (
        np.abs(shown(quantize_image(accent))[..., :3] - accent.astype(int))[100:103, 100:103].max()
        <= 8
    )
    assert (shown(quantize_image(white))[(white == 255).all(axis=2)] == 255).all()


@pytest.mark.parametrize(("width", "colors"), [(512, 8), (2048, 16), (512, 48)])
@SPACES
def test_auto_dithers_a_gradient(width, colors, space):
    pixels = np.tile(np.linspace(20, 220, width).astype(np.uint8)[:, None], (96, 1, 3))
    bands = {
        dither: banding(pixels, shown(quantize_image(pixels, colors, space=space, dither=dither)))
        for dither in ("none", "auto", "full")
    }
    assert max(bands["auto"], bands["full"]) < 0.6 * bands["none"]


@pytest.mark.parametrize("colors", [8, 64])
def test_auto_leaves_text_and_fills_clean_and_dithers_the_photograph(colors):
    pixels, result = screenshot(), quantize_image(screenshot(), colors)
    pairs = np.dstack([pixels, result.frames[0]])

    def entries_for_each_colour(part):
        distinct = np.unique(part.reshape(-1, 4), axis=0)
        return len(distinct) / len(np.unique(distinct[:, :3], axis=0))

    assert (
        entries_for_each_colour(pairs[:, :312]) < 1.02 < entries_for_each_colour(pairs[:60, 320:])
    )
    for fill in (pixels[0, 0], pixels[-1, 0]):
        assert (shown(result)[(pixels == fill).all(axis=2)][:, :3] == fill).all()


def test_more_fills_than_colours_stay_flat():
    fills = np.random.default_rng(0).integers(0, 256, (10, 10, 3), np.uint8)
    indices = quantize_image(fills.repeat(37, 0).repeat(37, 1), 16).frames[0]
    np.testing.assert_array_equal(indices, indices[::37, ::37].repeat(37, 0).repeat(37, 1))


def test_auto_is_smaller_than_full_dithering():
    sizes = {d: len(quantize_image(photo(), dither=d).png()) for d in ("auto", "full")}
    assert sizes["auto"] < 0.95 * sizes["full"]


def test_threads_change_no_byte_and_the_input_is_untouched():
    pixels = np.tile(faded(), (5, 3, 1))
    before = pixels.copy()
    assert quantize_image(pixels, threads=1).png() == quantize_image(pixels, threads=4).png()
    np.testing.assert_array_equal(pixels, before)


@pytest.mark.parametrize("seed", range(40))
def test_any_small_image_keeps_the_rules(seed):
    rng = np.random.default_rng(seed)
    pixels = few_colours(int(rng.integers(1, 400)), rng.integers(1, 40, 2), seed)
    pixels[..., 3] = np.choose(pixels[..., 3] % rng.integers(1, 4), [255, 0, pixels[..., 3]])
    colors, space = int(rng.choice([2, 3, 5, 17, 256])), rng.choice(["oklab", "rgb"])
    result = quantize_image(pixels, colors, space=space, dither=rng.choice(["auto", "full"]))
    found, is_hard = shown(result), pixels[..., 3] % 255 == 0
    assert result.colors <= colors
    np.testing.assert_array_equal(found[is_hard][:, 3], pixels[is_hard][:, 3])
    assert (result.psnr or np.inf) == pytest.approx(psnr(pixels, found))
