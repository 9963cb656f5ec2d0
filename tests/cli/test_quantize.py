import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from pictures import faded, file_of, photo, private_exif, shown
from PIL import Image
from support import facts, vqtools

from vqtools import quantize_files, quantize_image
from vqtools.quantize import batch


@pytest.fixture(autouse=True)
def images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("images/deep").mkdir(parents=True)
    Path("images/one.png").write_bytes(file_of(photo()))
    Path("images/deep/two.JPG").write_bytes(file_of(photo("flower.jpg"), "JPEG", quality=50))
    Path("images/notes.txt").write_text("not an image")
    Path("images/._one.png").write_text("macOS's notes")


def tree(folder="."):
    return {
        str(p.relative_to(folder)): p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()
    }


def test_a_file():
    (image,) = facts("quantize", "images/one.png", "-o", "out.png", "--colors", 16)["images"]
    result = quantize_image("images/one.png", 16)
    assert Path("out.png").read_bytes() == result.png()
    assert (image["colors"], image["psnr"], image["quality"]) == (16, result.psnr, result.quality)
    assert [image["bytes_in"], image["bytes_out"]] == [
        Path(image[side]).stat().st_size for side in ("input", "output")
    ]


def test_the_summary_gives_each_file_the_total_and_any_growth():
    lines = vqtools("quantize", "images", "-o", "out").stdout.splitlines()
    assert "two.png: 64 colours" in lines[0] and "larger), quality" in lines[0]
    assert f"-> {sum(map(len, tree('out').values())):,} bytes" in lines[2]
    assert lines[3].startswith("1 grew")


def test_a_folder_is_mirrored_and_a_bad_file_stops_nothing():
    Path("images/bad.png").write_bytes(Path("images/one.png").read_bytes()[:200])
    for _ in range(2):  # The second run must not take the first one's output for input.
        done = vqtools("quantize", "images", "-o", "images/small", "--force")
        assert done.returncode == 1
        assert (
            done.stderr == "Error: images/bad.png: cannot be read as an image (it is cut short).\n"
        )
    assert sorted(tree("images/small")) == ["deep/two.png", "one.png"]


def test_a_file_that_cannot_be_written_stops_nothing():
    Path("out").mkdir()
    Path("out/deep").write_text("in the way")
    done = vqtools("quantize", "images", "-o", "out")
    assert (done.returncode, "out/deep/two.png" in done.stderr) == (1, True)
    assert sorted(tree("out")) == ["deep", "one.png"]


def test_two_inputs_for_one_output_are_refused_before_any_work():
    Image.new("RGB", (2, 2)).save("images/ONE.jpg")
    assert "would both be written" in vqtools("quantize", "images", "-o", "out").stderr
    assert not Path("out").exists()


def test_formats_by_name_or_option():
    facts("quantize", "images/one.png", "-o", "out.GIF")
    facts("quantize", "images", "-o", "out", "--format", "webp")
    assert (Image.open("out.GIF").format, Image.open("out/deep/two.webp").format) == ("GIF", "WEBP")


@pytest.mark.parametrize("arguments", [["-"], ["-", "-o", "-"], ["images/one.png", "-o", "-"]])
def test_standard_input_and_output(arguments):
    command = [sys.executable, "-m", "vqtools", "quantize", *arguments]
    done = subprocess.run(command, input=file_of(photo()), capture_output=True, check=True)
    assert done.stdout == quantize_image(photo()).png()
    assert b"64 colours" in done.stderr


def test_skip_existing_resumes():
    Path("out").mkdir()
    Path("out/one.png").write_text("from before")
    found = facts("quantize", "images", "-o", "out", "--skip-existing")
    assert [entry["input"] for entry in found["skipped"]] == ["images/one.png"]
    assert (len(found["images"]), tree("out")["one.png"]) == (1, b"from before")


def test_in_place_replaces_what_can_hold_a_palette_and_loses_nothing_else():
    Path("images/bad.png").write_text("damaged")
    Path("images/one.png").chmod(0o600)
    Path("images/link.png").symlink_to("one.png")
    before, result = tree("images"), quantize_image(photo()).png()
    done = vqtools("quantize", "images", "--in-place")
    assert (done.returncode, "Skipped 1: only a PNG" in done.stdout) == (1, True)
    assert tree("images") == before | {"one.png": result, "link.png": result}
    assert Path("images/one.png").stat().st_mode & 0o777 == 0o600


def test_a_failed_write_in_place_leaves_the_input(monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    before = tree()
    assert "no space" in quantize_files("images", in_place=True).failed[0].error
    assert tree() == before


def test_skip_if_larger_leaves_no_hole_and_resumes():
    facts("quantize", "images", "-o", "out")
    found = facts("quantize", "images", "-o", "out", "--skip-if-larger", "--force")
    assert [image["kept_original"] for image in found["images"]] == [True, False]
    assert sorted(tree("out")) == ["deep/two.JPG", "one.png"]
    assert tree("out")["deep/two.JPG"] == tree("images")["deep/two.JPG"]
    again = facts("quantize", "images", "-o", "out", "--skip-if-larger", "--skip-existing")
    assert (again["images"], len(again["skipped"])) == ([], 2)


def test_skip_if_larger_leaks_no_location_and_never_touches_the_input():
    Path("images/deep/two.JPG").write_bytes(
        file_of(photo(), "JPEG", quality=30, exif=private_exif())
    )
    before = tree("images")
    facts("quantize", "images/deep", "-o", "out", "--skip-if-larger")
    facts("quantize", "images/deep", "-o", "images/deep", "--skip-if-larger")
    assert tree("images") == before
    assert b"Secret" not in tree("out")["two.JPG"]
    np.testing.assert_array_equal(shown(tree("out")["two.JPG"]), shown(before["deep/two.JPG"]))


@pytest.mark.parametrize("guard", [["--min-quality", 99], ["--max-bytes", "0.2kB"]])
def test_a_missed_guard_exits_3_and_writes_only_the_rest(guard):
    Image.new("RGB", (9, 9)).save("images/plain.png")
    done = vqtools("quantize", "images", "-o", "out", *guard)
    assert (done.returncode, done.stderr.count("Error: images/")) == (3, 2)
    assert list(tree("out")) == ["plain.png"]


def test_a_shared_palette_is_in_every_file_and_can_be_used_again():
    Path("images/soft.png").write_bytes(file_of(faded()))
    options = ["--colors", 32, "--keep-color", "f0f", "--export-palette", "p.json"]
    facts("quantize", "images", "-o", "out", "--shared-palette", *options)
    colours = json.loads(Path("p.json").read_text())["colors"]
    assert len(colours) == 32 and "#ff00ff" in [colour["hex"] for colour in colours]
    pixels = np.vstack([shown(content).reshape(-1, 4) for content in tree("out").values()])
    for colour in colours:
        assert colour["share"] == pytest.approx((pixels == colour["rgba"]).all(axis=1).mean())
    assert len({bytes(Image.open(Path("out", name)).getpalette()) for name in tree("out")}) == 1
    facts("quantize", "images", "-o", "again", "--palette", "p.json")
    assert tree("again") == tree("out")


def test_a_shared_palette_is_the_same_after_resuming_and_on_any_threads():
    for number in range(12):
        Path(f"images/{number}.png").write_bytes(file_of(photo()[number * 15 :][:50]))
    quantize_files("images", "out", shared_palette=True, threads=1)
    whole = tree("out")
    Path("out/one.png").unlink()
    quantize_files("images", "out", shared_palette=True, skip_existing=True, threads=4)
    assert tree("out") == whole


@pytest.mark.parametrize(("memory", "together"), [(1 << 20, 1), (1 << 40, 2)])
def test_images_wait_for_memory(monkeypatch, memory, together):
    running, peaks, real = set(), [], batch.quantize

    def watched(*arguments):
        running.add(threading.get_ident())
        time.sleep(0.3)
        peaks.append(len(running))
        running.remove(threading.get_ident())
        return real(*arguments)

    monkeypatch.setattr(batch, "machine_memory", lambda: memory)
    monkeypatch.setattr(batch, "quantize", watched)
    assert len(quantize_files("images", "out", threads=2).images) == 2
    assert max(peaks) == together


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("images", 2, "--in-place"),
        ("images -o out --in-place", 2, "Not both"),
        ("images/one.png -o out.jpg", 2, ".png, .gif or .webp"),
        ("images/one.png -o out.png --format gif", 2, "not named like a gif"),
        ("images/one.png -o - --json", 2, "both the image and --json"),
        ("images -o -", 2, "folder"),
        ("- -o out", 2, "no name"),
        ("- -o out.png", 1, "standard input: cannot be read as an image (it is empty)"),
        ("images/deep/two.JPG --in-place", 1, "only a PNG, GIF or WebP"),
        ("images -o out --max-bytes lots", 2, "50kB"),
        ("images -o out --export-palette p.json", 2, "--shared-palette"),
        ("images/one.png -o out.png --export-palette out.png", 2, "both an image and"),
        ("images/one.png -o out.png --export-palette images/one.png --force", 1, "also an input"),
        ("images -o out --palette images/one.png", 1, "a palette has 1 to 256"),
        ("images -o out --palette none.gpl", 1, "none.gpl: no such file"),
    ],
)
def test_errors_are_plain_and_change_nothing(arguments, code, message):
    before = tree()
    done = vqtools("quantize", *arguments.split(), input="")
    assert (done.returncode, done.stdout, tree()) == (code, "", before)
    assert message in done.stderr
    assert "Traceback" not in done.stderr
