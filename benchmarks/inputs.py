"""Real inputs for the benchmarks, by name. docs/benchmarks.md says where they come from."""

from pathlib import Path

import numpy as np
from PIL import Image


def load(name: str, rows: int | None, data: Path, embeddings: Path) -> np.ndarray:
    """`name` is KIND:FILE. A `z` after the kind standardizes the columns."""
    kind, file = name.split(":")
    if kind.startswith("table"):
        x = np.load(data / "outliers" / f"{file}.npz")["X"].astype(float)
        x = (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-12) if kind == "tablez" else x
    elif kind == "points":
        x = np.loadtxt(data / "clusters" / f"{file}.data")
    elif kind == "pixels":
        image = Image.open(next((data / "images").glob(f"*/{file}.*"))).convert("RGB")
        x = np.asarray(image).reshape(-1, 3)
    else:
        x = np.load(embeddings / f"{file}.npy", mmap_mode="r")
    if rows:
        x = x[np.sort(np.random.default_rng(7).permutation(len(x))[:rows])]
    return np.array(x, np.float64 if x.dtype == np.float64 else np.float32, order="C")
