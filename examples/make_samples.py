"""Writes the inputs of `make demo`: python examples/make_samples.py FOLDER

The photograph (by danielbuechele, CC BY 2.0) and the digits (Alpaydin and Kaynak, UCI) ship with
scikit-learn. The sensor readings and the posts are generated.
"""

import csv
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits, load_sample_image


def readings(count, busy_share, rng):
    """A pump that is idle or busy: temperature, pressure and vibration."""
    is_busy = rng.random((count, 1)) < busy_share
    return rng.normal(np.where(is_busy, [71, 540, 0.8], [38, 210, 0.2]), [3, 25, 0.05]).round(2)


def write_readings(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["reading", "temperature", "pressure", "vibration"])
        writer.writerows([number, *row] for number, row in enumerate(rows.tolist(), 1))


folder, rng = Path(sys.argv[1]), np.random.default_rng(0)
folder.mkdir(exist_ok=True)
Image.fromarray(load_sample_image("china.jpg")).save(folder / "photo.png")
np.save(folder / "digits.npy", load_digits().data)

usual = readings(2000, 0.3, rng)
usual[[120, 1337], [0, 2]] = 112, 1.9  # Two faults.
write_readings(folder / "readings.csv", usual)
write_readings(folder / "readings-later.csv", readings(500, 0.5, rng))

faults = ("is leaking at the seal", "rattles when it starts", "will not hold its pressure")
posts = [f"Pump {pump} {fault}" for pump in ("North 1", "South 22", "East 305") for fault in faults]
posts += [post.upper() for post in posts[:3]]
(folder / "posts.csv").write_text("\n".join(["body", *posts, ""]))
