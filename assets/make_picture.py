"""Draws quantize.png for the docs: python assets/make_picture.py

The photograph is by danielbuechele (CC BY 2.0), as shipped with scikit-learn.
"""

from pathlib import Path

from PIL import Image, ImageDraw
from sklearn.datasets import load_sample_image

from vqtools import quantize_image

photo = Image.fromarray(load_sample_image("china.jpg")).resize((400, 267))
picture = Image.new("RGB", (3 * 404 - 4, 295), "white")
panels = {"Original": photo}
panels |= {f"{n} colours": quantize_image(photo, n).image for n in (64, 16)}
for number, (title, panel) in enumerate(panels.items()):
    picture.paste(panel, (404 * number, 0))
    ImageDraw.Draw(picture).text(
        (404 * number + 200, 281), title, "black", anchor="mm", font_size=16
    )
picture.save(Path(__file__).with_name("quantize.png"), optimize=True)
