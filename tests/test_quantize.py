import io

import numpy as np
import pytest
from PIL import Image, ImageCms
from scipy.ndimage import uniform_filter
from sklearn.datasets import load_sample_image
from support import PUBLIC_DATA, needs_public_data, squared_distances

from vqtools import InputError, OptionError, quantize_image
from vqtools.quantize.spaces import to_colours, to_points


@pytest.fixture(scope="module")
def photo():
    return load_sample_image("china.jpg")[::2, ::2]


def decoded(result, mode="RGB"):
    return np.asarray(Image.open(io.BytesIO(result.png())).convert(mode))


def psnr(a, b):
    return 10 * np.log10(255**2 / np.mean((a.astype(float) - b) ** 2))


def test_64_colours_by_default_and_a_true_psnr(photo):
    result = quantize_image(photo)
    assert (result.image.mode, result.colors) == ("P", 64)
    assert result.psnr == pytest.approx(psnr(photo, decoded(result)), abs=1e-3)


def test_rgb_beats_median_cut_and_maps_to_the_nearest_entry(photo):
    result = quantize_image(photo, space="rgb", dither="none")
    median_cut = Image.fromarray(photo).quantize(64, dither=Image.Dither.NONE).convert("RGB")
    assert result.psnr > psnr(photo, np.asarray(median_cut)) + 1
    squared = squared_distances(photo.reshape(-1, 3), result.palette[:, :3])
    np.testing.assert_array_equal(
        squared[np.arange(len(squared)), result.frames.ravel()], squared.min(axis=1)
    )


@pytest.mark.parametrize("space", ["oklab", "rgb"])
def test_colours_survive_the_trip_through_a_space(space):
    colours = np.random.default_rng(0).integers(0, 256, (5000, 4), np.uint8) | np.uint8(
        [0, 0, 0, 1]
    )
    np.testing.assert_array_equal(to_colours(to_points(colours, space), space), colours)


@pytest.mark.parametrize(("count", "depth"), [(1, 1), (2, 1), (4, 2), (16, 4), (64, 8)])
def test_few_colours_come_back_exactly_at_the_smallest_depth(count, depth):
    rng = np.random.default_rng(0)
    pixels = rng.integers(1, 256, (count, 4), np.uint8)[rng.integers(count, size=(300, 301))]
    result = quantize_image(pixels)
    np.testing.assert_array_equal(decoded(result, "RGBA"), pixels)
    assert (result.psnr, result.png()[24]) == (None, depth)


@pytest.mark.parametrize("colors", [2, 3, 64])
@pytest.mark.parametrize("dither", ["none", "full"])
def test_opaque_stays_opaque_and_clear_stays_clear(photo, colors, dither):
    alpha = np.broadcast_to(np.linspace(-30, 290, photo.shape[1]).clip(0, 255), photo.shape[:2])
    result = quantize_image(np.dstack([photo, alpha.astype(np.uint8)]), colors, dither=dither)
    found = decoded(result, "RGBA")[..., 3]
    assert result.colors <= colors
    assert (found[alpha == 255] == 255).all()
    assert (found[alpha == 0] == 0).all()


def test_dithering_smooths_a_gradient_and_spares_a_flat_background():
    pixels = np.full((200, 512, 3), 255, np.uint8)
    pixels[:96] = np.linspace(20, 200, 512)[:, None]
    shown = {
        mode: decoded(quantize_image(pixels, 8, dither=mode)) for mode in ("none", "auto", "full")
    }
    banding = {
        mode: np.abs(uniform_filter(rgb - pixels.astype(float), (8, 8, 1))[:90]).mean()
        for mode, rgb in shown.items()
    }
    assert max(banding["auto"], banding["full"]) < 0.5 * banding["none"]
    assert (shown["auto"][96:] == 255).all()


def test_threads_change_no_byte(photo):
    assert quantize_image(photo, threads=1).png() == quantize_image(photo, threads=4).png()


def test_orientation_and_profile_are_kept_and_camera_data_is_not(tmp_path, photo):
    exif, profile = Image.Exif(), ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif[0x0112], exif[0x0110] = 6, "Secret camera"
    Image.fromarray(photo).save(tmp_path / "in.jpg", exif=exif, icc_profile=profile, quality=95)
    result = quantize_image(tmp_path / "in.jpg")
    assert psnr(np.rot90(photo, -1), decoded(result)) > 25
    assert Image.open(io.BytesIO(result.png())).info["icc_profile"] == profile
    assert b"Secret" not in result.png()


def test_16_bit_grey_is_scaled():
    deep = Image.fromarray(np.array([[0, 257 * 100, 65535]], np.uint16))
    assert decoded(quantize_image(deep), "L").tolist() == [[0, 100, 255]]


def test_an_animation_keeps_its_frames_and_timing(tmp_path):
    frames = [Image.new("RGBA", (8, 8)) for _ in range(3)]
    for number, frame in enumerate(frames):
        frame.putpixel((number, number), (200, 50 * number, 0, 255))
    frames[0].save(
        tmp_path / "in.png", save_all=True, append_images=frames[1:], duration=[30, 50, 70], loop=2
    )
    output = Image.open(io.BytesIO(quantize_image(tmp_path / "in.png").png()))
    for number, frame in enumerate(frames):
        output.seek(number)
        assert output.convert("RGBA").tobytes() == frame.tobytes()
        assert (output.info["duration"], output.info["loop"]) == (30 + 20 * number, 2)


def test_bad_input_is_explained(photo):
    with pytest.raises(OptionError, match="2 to 256"):
        quantize_image(photo, 300)
    with pytest.raises(InputError, match="uint8"):
        quantize_image(photo / 255)


@needs_public_data
def test_pngsuite():
    for path in sorted((PUBLIC_DATA / "images" / "pngsuite").glob("*.png")):
        if path.name.startswith("x"):
            with pytest.raises(InputError, match=path.name):
                quantize_image(path)
            continue
        shown = decoded(quantize_image(path, 256, space="rgb"), "RGBA")
        if path.name.startswith("tb"):  # One picture, with its background clear in each form.
            assert (shown[0, 0, 3], shown[16, 16, 3]) == (0, 255), path.name
        elif Image.open(path).mode in ("1", "L", "P", "RGB") and not path.name.startswith(
            ("t", "exif")
        ):
            assert (
                np.abs(shown[..., :3] - np.asarray(Image.open(path).convert("RGB"), float)).mean()
                < 5
            ), path.name
