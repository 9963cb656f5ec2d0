"""What is normal: a feature step, a clustering, and how rows that it never saw fall in it."""

from typing import Any

from vqtools.data.dataset import Reading, name_key
from vqtools.data.features import Scale
from vqtools.data.loading import load
from vqtools.errors import require
from vqtools.model.file import is_model_file, load_model
from vqtools.model.fitted import Model, fit_model

__all__ = ["Model", "fit_model", "is_model", "load_model", "obtain_model"]


def is_model(source: Any) -> bool:
    return isinstance(source, Model) or is_model_file(source)


def obtain_model(source: Any, options: Reading, scale: Scale, k: int | None, seed: int) -> Model:
    """`source` is a model, a model file, or reference data to fit one to."""
    if not is_model(source):
        return fit_model(load(source, options, "the reference"), options, scale, k, seed)[0]
    require(
        k is None and scale == "auto" and not options.columns and not options.ignore,
        "A model has its own clusters, scale and columns: leave out k, scale, columns and ignore.",
    )
    model = source if isinstance(source, Model) else load_model(source)
    text = model.features.text
    is_own = (
        text
        and name_key(options.text or text.column) == name_key(text.column)
        and not options.encoder
    )
    require(
        is_own or not options.text, "A model has its own way with text: leave out text and encoder."
    )
    return model
