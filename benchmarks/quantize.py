"""`quantize` beside pngquant and the imagequant package: quality, bytes, time and memory.

python benchmarks/quantize.py DATA [FOLDER_OF_PNGS]...
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import mean, median

import imagequant
import numpy as np
from PIL import Image
from ssimulacra2 import compute_ssimulacra2

import vqtools

COMMAND = Path(sys.executable).with_name("vqtools")
CORES = len(os.sched_getaffinity(0))
SIZES = (64, 256)


def ours(source, output, colors, *options):
    return [
        COMMAND,
        "quantize",
        source,
        "-o",
        output,
        f"--colors={colors}",
        "--force",
        "-q",
        *options,
    ]


def theirs(folder, output, colors, *options):
    """A process for each file, on every core."""
    output.mkdir(exist_ok=True)
    each = f'pngquant -f {colors} {" ".join(options)} -o "$1"/{{}} {{}}'
    return [
        "sh",
        "-c",
        f'cd "$0" && ls *.png | OMP_NUM_THREADS=1 xargs -P{CORES} -I{{}} {each}',
        folder,
        output,
    ]


def measure(command, repeats=3):
    """Seconds, and peak bytes."""

    def once():
        start = time.perf_counter()
        done = subprocess.run(["/usr/bin/time", "-f%M", *command], check=True, capture_output=True)
        return time.perf_counter() - start, 1024 * int(done.stderr.split()[-1])

    return tuple(map(median, zip(*(once() for _ in range(repeats)), strict=True)))


def seen(path):
    """As it shows; if it has alpha, on a dark background and on a light one."""
    image = Image.open(path).convert("RGBA")
    greys = (26, 230) if image.getchannel("A").getextrema()[0] < 255 else (0,)
    backgrounds = (Image.new("RGBA", image.size, (grey, grey, grey, 255)) for grey in greys)
    return [Image.alpha_composite(background, image).convert("RGB") for background in backgrounds]


def ssimulacra2(pair):
    scores = []
    with tempfile.TemporaryDirectory() as folder:
        for images in zip(*map(seen, pair), strict=True):
            paths = [f"{folder}/{number}.ppm" for number in (0, 1)]
            for image, path in zip(images, paths, strict=True):
                image.save(path)
            scores.append(compute_ssimulacra2(*paths))
    return min(scores)


def psnr(pair):
    before, after = (np.array(seen(path), float) for path in pair)
    return 10 * np.log10(255**2 / max(np.mean((before - after) ** 2), 0.01))


def compare(score, folder, scratch, colors, our_options=(), their_options=()):
    """Each side's scores, and its bytes in all."""
    names = sorted(path.name for path in folder.glob("*.png"))
    subprocess.run(ours(folder, scratch / "ours", colors, *our_options), check=True)
    subprocess.run(theirs(folder, scratch / "theirs", colors, *their_options), check=True)
    with ProcessPoolExecutor() as pool:
        for side in ("ours", "theirs"):
            pairs = [(folder / name, scratch / side / name) for name in names]
            yield np.array(list(pool.map(score, pairs))), sum(b.stat().st_size for _, b in pairs)


def quality_tables(folders, scratch):
    print("| Images | Colours | SSIMULACRA2 | pngquant's | Gain | Least gain | Bytes |")
    print("| --- " * 7 + "|")
    for folder in folders:
        for colors in SIZES:
            (a, size), (b, peer) = compare(ssimulacra2, folder, scratch, colors)
            cells = (
                f"{a.mean():.1f} | {b.mean():.1f} | {(a - b).mean():+.1f} | {(a - b).min():+.1f}"
            )
            print(f"| {len(a)} {folder.name} | {colors} | {cells} | {size / peer - 1:+.1%} |")
    print("\n| PSNR, dB | Colours | Ours | pngquant | Gain |\n" + "| --- " * 5 + "|")
    for name, options in [
        ("Defaults", ()),
        ("`--space rgb --dither none`", (["--space=rgb", "--dither=none"], ["--nofs"])),
    ]:
        for colors in SIZES:
            a, b = (
                found.mean() for found, _ in compare(psnr, folders[0], scratch, colors, *options)
            )
            print(f"| {name} | {colors} | {a:.2f} | {b:.2f} | {a - b:+.2f} |")


def time_table(data, folders, scratch):
    kodak, batch, large, tiny = (
        folders[0],
        scratch / "batch",
        scratch / "large.png",
        scratch / "tiny.png",
    )
    batch.mkdir()
    for copy in range(9):
        for path in kodak.glob("*.png"):
            shutil.copy(path, batch / f"{copy}{path.name}")
    photo = Image.open(data / "images/large/Louvre_orig.jpg")
    photo.save(large, icc_profile=None)
    photo.resize((32, 32)).save(tiny, icc_profile=None)
    print("\n| Whole process | Colours | Ours, s | pngquant, s | Ratio | Our peak, MB |")
    print("| --- " * 6 + "|")
    files = {"32 × 32": tiny, "768 × 512": kodak / "kodim23.png", "6056 × 4000": large}
    sets = {f"{len(list(f.glob('*.png')))} {f.name}": f for f in (batch, *folders[1:])}
    for name, source in (files | sets).items():
        for colors in SIZES:
            if source.is_dir():
                output, peer = scratch / "ours", theirs(source, scratch / "theirs", colors)
            else:
                output = scratch / "out.png"
                peer = ["pngquant", "-f", str(colors), "-o", output, source]
            (a, peak), (b, _) = measure(ours(source, output, colors)), measure(peer)
            print(f"| {name} | {colors} | {a:.2f} | {b:.2f} | {b / a:.1f}× | {peak / 1e6:.0f} |")


def python_table(folder):
    images = [Image.open(path).copy() for path in sorted(folder.glob("*.png"))]

    def milliseconds(quantize):
        def once(image):
            start = time.perf_counter()
            quantize(image)
            return 1000 * (time.perf_counter() - start)

        return mean(median(once(image) for _ in range(3)) for image in images)

    print("\n| In Python | Colours | Ours, ms | imagequant, ms | Ratio |\n" + "| --- " * 5 + "|")
    for colors in SIZES:
        b = milliseconds(lambda image, n=colors: imagequant.quantize_pil_image(image, max_colors=n))
        for name, threads in (("Every core", None), ("One thread", 1)):
            a = milliseconds(
                lambda x, n=colors, t=threads: vqtools.quantize_image(x, n, threads=t).image
            )
            print(f"| {name} | {colors} | {a:.1f} | {b:.0f} | {b / a:.1f}× |")


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    data, *more = (Path(argument).resolve() for argument in sys.argv[1:])
    folders = [data / "images/kodak", data / "images/screenshots", *more]
    with tempfile.TemporaryDirectory() as scratch:
        quality_tables(folders, Path(scratch))
        time_table(data, folders, Path(scratch))
    python_table(folders[0])
