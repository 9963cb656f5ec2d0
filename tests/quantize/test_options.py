import json

import numpy as np
import pytest
from pictures import faded, few_colours, photo, screenshot, shown, with_alpha
from PIL import Image
from scipy.ndimage import gaussian_filter

from vqtools import CheckError, InputError, OptionError, quantize_image


def test_quality_rises_with_the_colours():
    for pixels in (photo(), screenshot(), faded()):
        found = [quantize_image(pixels, colors).quality for colors in (4, 16, 64, 256)]
        assert found == sorted(set(found))
        assert 0 <= found[0] < 25 < 70 < found[-1] < 100


def test_a_margin_does_not_raise_the_quality():
    palette = quantize_image(photo(), 16, keep_color="white").palette
    framed = np.pad(photo(), ((400, 400), (400, 400), (0, 0)), constant_values=255)
    alone, in_frame = (quantize_image(x, palette=palette).quality for x in (photo(), framed))
    assert in_frame == pytest.approx(alone, abs=4)


@pytest.mark.parametrize("target", [30, 55, 75])
def test_quality_picks_the_fewest_colours(target):
    result = quantize_image(photo(), quality=target)
    assert result.quality >= target
    assert quantize_image(photo(), result.colors * 4 // 5).quality < target


def test_quality_stops_at_the_colour_limit_or_at_lossless():
    assert quantize_image(photo(), 20, quality=99).colors == 20
    assert quantize_image(few_colours(100), quality=100).colors == 100


@pytest.mark.parametrize("format", ["png", "gif", "webp"])
def test_max_bytes_takes_the_most_colours_that_fit(format):
    result = quantize_image(photo(), max_bytes=20_000, format=format)
    larger = quantize_image(photo(), result.colors * 3 // 2, format=format)
    assert len(result.encode()) <= 20_000 < len(larger.encode())


def test_guards_say_what_was_missed():
    assert quantize_image(photo(), min_quality=40, max_bytes=10**6).colors == 64
    with pytest.raises(CheckError, match=r"2 colours it takes [\d,]+ bytes, and the limit is 100"):
        quantize_image(photo(), max_bytes=100)
    with pytest.raises(CheckError, match="least to accept is 60"):
        quantize_image(photo(), max_bytes=12_000, min_quality=60)


@pytest.mark.parametrize("format", ["png", "webp"])
def test_effort_buys_bytes(format):
    pixels = np.tile(photo(), (2, 1, 1))[::-1, ::-1]
    files = [quantize_image(pixels, effort=n, format=format).encode() for n in (1, 3, 5)]
    assert len(files[0]) > len(files[1]) > len(files[2])
    np.testing.assert_array_equal(shown(files[0]), shown(files[2]))


@pytest.mark.parametrize("dither", ["auto", "full"])
def test_kept_colours_are_exact_even_side_by_side_or_unused(dither):
    pixels = gaussian_filter(photo(), (3, 3, 0))
    pixels[100, 100], pixels[101, 101] = (120, 110, 90), (120, 110, 91)
    result = quantize_image(
        pixels, 8, keep_color=["786e5a", (120, 110, 91), "magenta"], dither=dither
    )
    assert result.colors == 8
    assert [255, 0, 255, 255] in result.palette.tolist()
    np.testing.assert_array_equal(
        shown(result)[[100, 101], [100, 101], :3], pixels[[100, 101], [100, 101]]
    )


def test_a_given_palette_is_used_whole_and_in_order_with_a_clear_entry_if_needed():
    colours = ["#fff", "#000", "#f0f", "#808080"]
    listed = [[255] * 4, [0, 0, 0, 255], [255, 0, 255, 255], [128, 128, 128, 255]]
    assert quantize_image(photo(), palette=colours).palette.tolist() == listed
    result = quantize_image(faded(), palette=colours)
    assert result.palette.tolist() == [*listed, [0] * 4]
    assert (shown(result)[:, 0, 3] == 0).all()
    with pytest.raises(InputError, match="no room for a clear"):
        quantize_image(faded(), 4, palette=colours)
    with pytest.raises(InputError, match="no opaque colour"):
        quantize_image(photo(), palette=["#00000080"])


@pytest.mark.parametrize("suffix", ["json", "gpl", "png"])
@pytest.mark.parametrize("colors", [3, 50, 256])
def test_an_exported_palette_reads_back(tmp_path, suffix, colors):
    result = quantize_image(faded(), colors, dither="none")
    result.save_palette(tmp_path / f"p.{suffix}")
    again = quantize_image(faded(), palette=tmp_path / f"p.{suffix}", dither="none")
    assert again.png() == result.png()


def test_exports_give_each_colours_share(tmp_path):
    pixels = np.zeros((4, 4, 3), np.uint8)
    pixels[0] = (255, 136, 0)
    for suffix in ("json", "gpl", "png"):
        quantize_image(pixels).save_palette(tmp_path / f"p.{suffix}")
    colours = json.loads((tmp_path / "p.json").read_text())["colors"]
    assert {colour["hex"]: colour["share"] for colour in colours} == {
        "#000000": 0.75,
        "#ff8800": 0.25,
    }
    assert "255 136   0\t#ff8800 25.000%" in (tmp_path / "p.gpl").read_text()
    assert np.asarray(Image.open(tmp_path / "p.png"))[-1].mean() == 0.25


VERSION_1 = """{"format": "vqtools palette", "version": 1, "colors": [
  {"hex": "#ff880080", "rgba": [255, 136, 0, 128], "share": 0.25},
  {"hex": "#000000", "rgba": [0, 0, 0, 255], "share": 0.75}
]}"""


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p.json", VERSION_1),
        ("p.JSON", '["#FF880080", [0, 0, 0]]'),
        (
            "p.gpl",
            "GIMP Palette\r\nChannels: RGBA\r\n#\r\n255 136 0 128\tx\r\n\r\n0 0 0 255 Black\r\n",
        ),
        ("p.hex", "\ufeffff880080\n\n000000\n"),
    ],
)
def test_palette_files_as_people_write_them(tmp_path, name, text):
    (tmp_path / name).write_text(text, "utf-8")
    found = quantize_image(with_alpha(photo()), palette=tmp_path / name).palette
    assert found.tolist() == [[255, 136, 0, 128], [0, 0, 0, 255]]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("p.gpl", "GIMP Palette\n1 2 3\n1 2 300\n", "line 3"),
        ("p.gpl", "GIMP Palette\n", "0 colours"),
        ("p.txt", "\n".join(f"{n:06x}" for n in range(257)), "257 colours"),
        ("p.json", VERSION_1[:60], "cannot be read as a palette"),
        ("p.json", VERSION_1.replace(": 1,", ": 2,"), "newer"),
        ("p.json", VERSION_1.replace("#000000", "#111111"), "two that agree"),
    ],
)
def test_a_bad_palette_is_explained(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        quantize_image(photo(), palette=tmp_path / name)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"colors": 300}, "2 to 256"),
        ({"quality": float("nan")}, "0 to 100"),
        ({"quality": 50, "min_quality": 60}, "above the quality"),
        ({"keep_color": "blurple"}, "'blurple' is not a colour"),
        ({"colors": 2, "keep_color": ["red", "blue", "tan"]}, "cannot be kept"),
        ({"palette": ["red"], "quality": 50}, "fixes the colours"),
        ({"format": "jpeg"}, "png, gif or webp"),
    ],
)
def test_a_bad_option_is_explained(options, message):
    with pytest.raises(OptionError, match=message):
        quantize_image(photo(), **options)
