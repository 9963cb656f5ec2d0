"""The model file: one JSON document with a format version. It holds no rows and no code."""

import json
import os
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, get_args

import numpy as np

from vqtools.data.column import Column
from vqtools.data.features import Features
from vqtools.data.text import TextStep
from vqtools.errors import InputError, reading
from vqtools.model.census import LEVELS, MOST_COUNTED, Census, Yardstick, bands_of
from vqtools.model.fitted import Model
from vqtools.model.scoring import Anchors, Scorer
from vqtools.model.segments import STRAIGHT, Metric, Segments, View
from vqtools.model.timeline import Timeline
from vqtools.runtime.atomic import atomic_write
from vqtools.runtime.journal import identities, witness

FORMAT, VERSION = "vqtools-model", 3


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


def load_model(path: Model | str | os.PathLike[str]) -> Model:
    """Open a model that `--save-model` or `Model.save` wrote."""
    if isinstance(path, Model):
        return path
    with reading(path, "a model: it is damaged or cut short"):
        if Path(path).stat() and not is_model_file(path):
            raise InputError(f"{path}: this is not a vqtools model. Make one with --save-model.")
        document = json.loads(Path(path).read_bytes())
        witness(lambda: identities([Path(path)]))
        if document["version"] > VERSION:
            raise InputError(
                f"{path}: this model has format {document['version']}, and this vqtools reads up "
                f"to {VERSION}. Upgrade vqtools."
            )
        return _model(document if document["version"] == VERSION else _upgraded(document))


def _upgraded(document: dict[str, Any]) -> dict[str, Any]:
    """Versions 1 and 2 had the plain score, and counted rows only by cluster and distance."""
    scores, sizes = np.array(document["distances"], float), document["sizes"]
    bands = bands_of(scores)
    beyond = [round(sum(sizes) * (scores > band).mean()) for band in bands]
    census: dict[str, Any] = {field.name: [[]] for field in fields(Census)}
    return document | {
        "scorer": None,
        "segments": None,
        "scores": scores,
        "yardstick": {"bands": bands, "edges": [], "is_paired": False},
        "census": census
        | {"rows": [sum(sizes)], "clusters": [sizes], "beyond": [beyond], "empty": [0]},
        "timeline": None,
    }


def _model(document: dict[str, Any]) -> Model:
    """Kernels trust the shapes that they are given, so each is checked."""
    features = _features(document["features"])
    width, marks, timeline = len(features.center), document["yardstick"], document["timeline"]
    segments = document["segments"] and _segments(document["segments"], width)
    view = segments.view if segments else STRAIGHT
    viewed = 3 if view.metric == "geo" else len(view.axes) or width
    centroids = _array(document["centroids"], len(segments.owners) if segments else None, viewed)
    edges = _array(marks["edges"], None, len(LEVELS) + 2)
    yardstick = Yardstick(_array(marks["bands"], 4), edges, bool(marks["is_paired"]))
    scores = _array(document["scores"], None)
    if not len(scores) or not len(centroids):
        raise ValueError("it is empty")
    return Model(
        features,
        centroids,
        document["scorer"] and _scorer(document["scorer"], width),
        segments,
        scores,
        yardstick,
        _census(
            document["census"], features, yardstick, len(segments.means if segments else centroids)
        ),
        timeline and Timeline(**timeline | {"bounds": _array(timeline["bounds"], None)}),
    )


def _features(stored: dict[str, Any]) -> Features:
    columns, constants = (
        [Column(**c) for c in stored.get(k, ())] for k in ("columns", "constants")
    )
    center = _array(stored["center"], sum(column.width for column in columns) or None)
    arrays: dict[str, Any] = {"center": center, "spread": _array(stored["spread"], len(center))}
    text = TextStep(**stored["text"]) if stored.get("text") else None
    arrays |= {"columns": columns, "constants": constants, "text": text}
    return Features(**stored | arrays)


def _scorer(stored: dict[str, Any], width: int) -> Scorer:
    sets = []
    for each in stored["anchors"]:
        offsets = _array(each["offsets"], len(each["places"]) or 1)
        places = _array(each["places"], len(offsets), width)
        sets.append(
            Anchors(places, offsets, float(each["gain"]), each["cap"] and float(each["cap"]))
        )
    side = width if stored["mixing"] else 0
    origin, units = (_array(stored[name], width) for name in ("origin", "units"))
    mixing = _array(stored["mixing"], side, side)
    cells = _array(stored["cells"], len(stored["cells"]) or 1, width)
    return Scorer(origin, units, mixing, [sets[0], *sets[1:]], cells)


def _segments(stored: dict[str, Any], width: int) -> Segments:
    seen, names = stored["view"], [str(name) for name in stored["names"]]
    side = width if seen["axes"] else 0
    arrays = {"origin": _array(seen["origin"], side), "axes": _array(seen["axes"], None, side)}
    view, owners = View(**seen | arrays), _array(stored["owners"], None).astype(np.int64)
    if set(owners.tolist()) != set(range(len(names))) or view.metric not in get_args(Metric):
        raise ValueError("its clusters do not agree")
    offsets, won = (_array(stored[name], len(owners)) for name in ("offsets", "won"))
    return Segments(view, owners, offsets, won, _array(stored["means"], len(names), width), names)


def _census(stored: dict[str, Any], features: Features, yardstick: Yardstick, k: int) -> Census:
    numbers, is_full = len(yardstick.edges), np.size(stored["gaps"]) > 0
    counted = sum(
        min(len(c.categories), MOST_COUNTED) + 1 for c in features.columns if c.categories
    )
    if numbers not in (0, np.count_nonzero(features.number_weights)):
        raise ValueError("its parts do not agree in size")
    shapes: dict[str, tuple[int, ...]] = {
        "rows": (),
        "clusters": (k,),
        "beyond": yardstick.bands.shape,
        "above": yardstick.edges.shape,
        "sums": (numbers,),
        "agree": (numbers * (numbers - 1) // 2 * yardstick.is_paired,),
        "categories": (counted * is_full,),
        "gaps": (len(features.watched) * is_full,),
        "novel": (len(features.watched) * is_full,),
        "empty": (),
    }
    arrays = {name: _array(stored[name], len(stored["rows"]), *to) for name, to in shapes.items()}
    return Census(
        **{name: a if name == "sums" else a.astype(np.int64) for name, a in arrays.items()}
    )


def _array(stored: Any, length: int | None, *rest: int) -> Any:
    array = np.array(stored, float)
    shape = (len(array) if length is None else length, *rest)
    if (array.shape != shape and (array.size or 0 not in shape)) or not np.isfinite(array).all():
        raise ValueError("its parts do not agree in size")
    return array.reshape(shape)
