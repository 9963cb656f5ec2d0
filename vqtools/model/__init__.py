"""What is normal: a feature step, a clustering, and how rows that it never saw fall in it."""

from typing import Any

from vqtools.data.dataset import Reading, name_key
from vqtools.data.loading import load
from vqtools.errors import require
from vqtools.model.file import is_model_file, load_model
from vqtools.model.fitted import Model
from vqtools.model.fitting import Fit
from vqtools.model.reference import Fitting, Reference

__all__ = ["Fit", "Fitting", "Model", "Reference", "is_model", "load_model", "obtain_model"]


def is_model(source: Any) -> bool:
    return isinstance(source, Model) or is_model_file(source)


def obtain_model(source: Any, options: Reading, fitting: Fitting, seed: int) -> Model:
    """`source` is a model, a model file, or reference data to fit one to."""
    if not is_model(source):
        return Fit(Reference(load(source, options, "the reference"), options, fitting, seed)).model
    model = load_model(source)
    given = {
        "k": fitting.k,
        "method": fitting.method not in (None, model.method),
        "scale": fitting.scale != "auto",
        "weight": fitting.weight,
        "log": fitting.log,
        "columns": options.columns,
        "ignore": options.ignore,
    }
    names = [name for name, value in given.items() if value]
    require(not names, f"A model keeps the choices it was made with: leave out {', '.join(names)}.")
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
