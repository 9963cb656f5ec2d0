"""Images are read as they display, and written so that they display the same."""

import io
import struct
import zlib

import numpy as np
import png
import pytest
from pictures import (
    IMAGES,
    faded,
    few_colours,
    file_of,
    in_srgb,
    photo,
    played,
    private_exif,
    psnr,
    read_with_pypng,
    shown,
    visible,
)
from PIL import Image, ImageCms, ImageOps, PngImagePlugin
from support import needs_public_data

from vqtools import InputError, OptionError, quantize_image
from vqtools.data.images.originals import without_metadata
from vqtools.data.images.png_chunks import SIGNATURE, chunk
from vqtools.data.images.reading import ImageFile, open_image

FORMATS = pytest.mark.parametrize("format", ["png", "gif", "webp"])


def decoded(source):
    with open_image(source) as opened:
        return opened.decode().words[..., None].view(np.uint8)


@needs_public_data
def test_pngsuite():
    paths = sorted((IMAGES / "pngsuite").glob("*.png"))
    invalid = [path for path in paths if path.name.startswith("x")]
    assert (len(paths), len(invalid)) == (175, 14)
    for path in invalid:
        with pytest.raises(InputError, match=f"{path.name}.*(signature|checksum|depth|no pixel)"):
            quantize_image(path)
    for path in set(paths) - set(invalid):
        truth, result = read_with_pypng(path.read_bytes()), quantize_image(path, 256)
        assert np.abs(decoded(path)[0] - truth).max() < 1, path.name
        found = read_with_pypng(result.png())
        assert len(np.unique(visible(found).reshape(-1, 4), axis=0)) <= 256, path.name
        if len(np.unique(truth.reshape(-1, 4), axis=0)) <= 256:
            assert np.abs(found - truth).max() < 1, path.name
            assert len(result.png()) <= path.stat().st_size, path.name
        assert psnr(truth, found) > 28, path.name
        gammas = (Image.open(f).info.get("gamma") for f in (path, io.BytesIO(result.png())))
        assert len(set(gammas)) == 1, path.name


def test_a_16_bit_key_needs_all_16_bits():
    out = io.BytesIO()
    writer = png.Writer(2, 1, greyscale=False, bitdepth=16, transparent=(0x1234, 0, 0))
    writer.write(out, [[0x1234, 0, 0, 0x1235, 0, 0]])
    assert decoded(out.getvalue())[0, 0, :, 3].tolist() == [0, 255]


def test_16_bit_grey_is_scaled():
    deep = Image.fromarray(np.array([[0, 257 * 100, 65535]], np.uint16))
    for source in (deep, file_of(deep, "TIFF")):
        assert decoded(source)[0, 0, :, 0].tolist() == [0, 100, 255]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", ["PNG", "JPEG", "WEBP", "TIFF"])
def test_orientation_is_applied(orientation, format):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = file_of(photo()[:40, :50], format, exif=exif)
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGBA")
    np.testing.assert_array_equal(decoded(content)[0], upright)


def test_damaged_exif_is_passed_over():
    assert decoded(file_of(photo(), "JPEG", exif=b"Exif\0\0junk junk")).shape == (1, 214, 320, 4)


@FORMATS
def test_no_metadata_reaches_a_result(format):
    options = {"exif": private_exif(6), "comment": "Secret", "xmp": b"<x>Secret</x>"}
    content = quantize_image(file_of(photo(), "JPEG", **options), format=format).encode()
    assert b"Secret" not in content
    assert psnr(np.rot90(photo(), -1), shown(content)) > 24


@pytest.mark.parametrize("format", ["PNG", "JPEG", "WEBP", "GIF"])
def test_an_original_loses_only_its_metadata(format):
    text = PngImagePlugin.PngInfo()
    text.add_text("Author", "Secret")
    options = {
        "exif": private_exif(6),
        "comment": "Secret",
        "xmp": b"<x>Secret</x>",
        "pnginfo": text,
    }
    content = file_of(photo(), format, progressive=True, **options) + b"Secret trailer"
    stripped = without_metadata(ImageFile("a", content))
    assert b"Secret" not in stripped
    np.testing.assert_array_equal(decoded(stripped), decoded(content))
    plain = file_of(photo(), format)
    assert without_metadata(ImageFile("a", plain)) == plain


def test_an_rgb_profile_is_kept():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    result = quantize_image(file_of(photo(), "JPEG", icc_profile=profile))
    for format in ("png", "webp"):
        assert Image.open(io.BytesIO(result.encode(format))).info["icc_profile"] == profile


@needs_public_data
@FORMATS
@pytest.mark.parametrize(
    "name",
    [
        "icc/rgb-to-gbr-test.jpg",
        "icc/P3-sRGB-color-bars.png",
        "cmyk/Channel_digital_image_CMYK_color.jpg",
    ],
)
def test_profiles_display_alike(name, format):
    content = (IMAGES / name).read_bytes()
    result = quantize_image(content, 256, space="rgb", effort=1, format=format)
    assert psnr(in_srgb(content), in_srgb(result.encode())) > 26


@pytest.mark.parametrize("format", ["gif", "webp"])
def test_gamma_is_applied_where_it_cannot_be_stored(format):
    out = io.BytesIO()
    png.Writer(3, 1, gamma=1.0).write(out, [[0, 55, 255]])
    assert shown(quantize_image(out.getvalue(), format=format))[0, :, 0].tolist() == [0, 128, 255]


@FORMATS
@pytest.mark.parametrize("count", [1, 2, 5, 256])
def test_each_format_holds_the_result_exactly(format, count):
    pixels = few_colours(count)
    if format == "gif":
        pixels[..., 3] = np.where(pixels[..., 3] < 100, 0, 255)
    content = quantize_image(pixels, 256, format=format).encode()
    assert Image.open(io.BytesIO(content)).format == format.upper()
    np.testing.assert_array_equal(visible(shown(content)), visible(pixels))


def test_a_gif_cuts_soft_alpha_at_half_and_measures_the_loss(caplog):
    result = quantize_image(faded(), format="gif")
    np.testing.assert_array_equal(shown(result)[..., 3], np.where(faded()[..., 3] < 128, 0, 255))
    assert result.psnr == pytest.approx(psnr(faded(), shown(result)))
    with pytest.raises(OptionError, match='format="gif"'):
        quantize_image(faded()).encode("gif")


def animation(has_clear):
    """A square that moves and pauses, which an encoder might merge."""
    frames = np.zeros((5, 21, 23, 4), np.uint8)
    frames[..., 3] = 0 if has_clear else 255
    for frame, at in zip(frames, (1, 6, 6, 11, 3), strict=True):
        frame[at : at + 5, at + 2 : at + 7] = (200, 20 * at, 0, 255)
    return frames


def apng(frames, plays, controls=None):
    """Written by hand, since Pillow merges frames. A control is disposal, then blending."""
    height, width, _ = frames[0].shape
    chunks = [chunk(b"IHDR", struct.pack(">2I5B", width, height, 8, 6, 0, 0, 0))]
    chunks.append(chunk(b"acTL", struct.pack(">2I", len(frames), plays)))
    for n, frame in enumerate(frames):
        control = (
            max(2 * n - 1, 0),
            width,
            height,
            0,
            0,
            3 + n,
            100,
            *(controls[n] if controls else (0, 0)),
        )
        stream = zlib.compress(b"".join(b"\0" + line.tobytes() for line in frame))
        chunks.append(chunk(b"fcTL", struct.pack(">5I2H2B", *control)))
        chunks.append(chunk(b"fdAT", (2 * n).to_bytes(4) + stream) if n else chunk(b"IDAT", stream))
    return b"".join([SIGNATURE, *chunks, chunk(b"IEND")])


@FORMATS
@pytest.mark.parametrize("then", ["png", "gif", "webp"])
@pytest.mark.parametrize(("plays", "has_clear"), [(0, True), (1, False), (3, True)])
def test_an_animation_keeps_its_frames_timing_and_loops(format, then, plays, has_clear):
    content = apng(animation(has_clear), plays)
    for step in (format, then):
        content = quantize_image(content).encode(step)
        frames, *timing = played(content)
        np.testing.assert_array_equal(frames, animation(has_clear))
        assert timing == [[30, 40, 50, 60, 70], plays]


def test_soft_frames_blend_and_are_disposed_of():
    frames = np.array(
        [[[[255, 0, 0, 255], [0] * 4]], [[[0, 0, 255, 128]] * 2], [[[0] * 4] * 2]], np.uint8
    )
    found = decoded(apng(frames, 0, [(0, 0), (2, 1), (0, 1)]))
    assert found[1, 0].tolist() == [[127, 0, 128, 255], [0, 0, 255, 128]]
    np.testing.assert_array_equal(found[2], found[0])


def test_what_is_still_does_not_shimmer():
    frames = np.stack([np.dstack([photo(), np.full((214, 320), 255, np.uint8)])] * 2)
    frames[1, 10:20, 10:20, :3] = 0
    differs = np.not_equal(*quantize_image(apng(frames, 0), 16).frames)
    assert differs.sum() == differs[10:20, 10:20].sum() > 0


@needs_public_data
@FORMATS
def test_real_animations(format):
    for path in (IMAGES / "anim").iterdir():
        before = played(path.read_bytes())
        result = quantize_image(path, 256, format=format)
        after = played(result.encode())
        assert (len(after[0]), after[2]) == (len(before[0]), before[2]), path.name
        assert np.abs(np.cumsum(after[1]) - np.cumsum(before[1])).max() <= 5, path.name
        np.testing.assert_array_equal(after[0], visible(result.palette[result.frames]))
        assert psnr(before[0], after[0]) > 28, path.name


@pytest.mark.parametrize("format", ["PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "PPM", "moving"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_file_cut_anywhere_is_refused_or_whole(format):
    if format == "moving":
        result = quantize_image(apng(animation(True), 0))
        files = [result.encode(name) for name in ("png", "gif", "webp")]
    else:
        files = [file_of(photo()[:12, 100:112], format)]
    for content in files:
        whole = decoded(content)
        for length in range(len(content)):
            try:
                found = decoded(content[:length])
            except InputError as error:
                assert str(error).startswith("the image: ")
            else:
                np.testing.assert_array_equal(found, whole)


@pytest.mark.parametrize("side", [16_000, 2**31 - 1])
def test_too_many_pixels_are_refused_from_the_header(side):
    header = chunk(b"IHDR", struct.pack(">2I5B", side, side, 8, 2, 0, 0, 0))
    with pytest.raises(InputError, match="250,000,000 pixels"):
        quantize_image(SIGNATURE + header + chunk(b"IDAT", b"junk") + chunk(b"IEND"))


def test_201_megapixels_are_within_the_limit():
    header = chunk(b"IHDR", struct.pack(">2I5B", 15_000, 13_400, 8, 2, 0, 0, 0))
    with open_image(SIGNATURE + header + chunk(b"IDAT", b"junk") + chunk(b"IEND")) as opened:
        assert opened.pixels == 201_000_000


def test_a_bad_array_is_explained():
    with pytest.raises(InputError, match="uint8"):
        quantize_image(photo() / 255)
