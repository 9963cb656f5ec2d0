"""The model file: one JSON document with a format version. It holds no rows and no code."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from vqtools.data.features import Column, Features
from vqtools.data.text import TextStep
from vqtools.errors import InputError, reading
from vqtools.model.fitted import Model
from vqtools.runtime.atomic import atomic_write

FORMAT, VERSION = "vqtools-model", 2  # Version 2 added `features.text`.


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    document = {"format": FORMAT, "version": VERSION, **asdict(model)}
    with atomic_write(Path(path)) as file:
        file.write(json.dumps(document, default=np.ndarray.tolist).encode() + b"\n")


def is_model_file(source: Any) -> bool:
    """Judged by content, so a model may have any name."""
    if not isinstance(source, str | os.PathLike) or not Path(source).is_file():
        return False
    with reading(source, "a model"), Path(source).open("rb") as file:
        start = file.read(64)
    return start.startswith(b"{") and FORMAT.encode() in start


def load_model(path: str | os.PathLike[str]) -> Model:
    """Open a model that `--save-model` or `Model.save` wrote."""
    with reading(path, "a model: it is damaged or cut short"):
        if Path(path).stat() and not is_model_file(path):
            raise InputError(f"{path}: this is not a vqtools model. Make one with --save-model.")
        document = json.loads(Path(path).read_bytes())
        if document["version"] > VERSION:
            raise InputError(
                f"{path}: this model has format {document['version']}, and this vqtools reads up "
                f"to {VERSION}. Upgrade vqtools."
            )
        return _model(document)


def _model(document: dict[str, Any]) -> Model:
    stored = document["features"]
    columns = [Column(**column) for column in stored["columns"]]
    center, spread = np.array(stored["center"], float), np.array(stored["spread"], float)
    text = TextStep(**stored["text"]) if stored.get("text") else None
    parts = {"columns": columns, "center": center, "spread": spread, "text": text}
    features = Features(**stored | parts)
    centroids, sizes = np.array(document["centroids"], float), np.array(document["sizes"], np.int64)
    distances = np.array(document["distances"], float)
    if (
        centroids.shape != (len(sizes), len(center))
        or spread.shape != center.shape
        or not len(distances)
    ):
        raise ValueError("its parts do not agree in size")
    return Model(features, centroids, sizes, distances)
