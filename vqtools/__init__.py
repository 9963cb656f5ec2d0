"""Data quality and vector quantization on one fast k-means engine."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.4.0"

# Names load on first use, so that `vqtools --help` imports no NumPy.
_HOMES = {
    "Batch": "quantize",
    "CheckError": "errors",
    "Comparison": "cluster",
    "Compressed": "compress",
    "Decompressed": "compress",
    "Drift": "drift",
    "Duplicates": "dedup",
    "Hits": "compress",
    "InputError": "errors",
    "KMeans": "estimator",
    "KMeansResult": "engine.fit",
    "MiniBatch": "engine.fit",
    "Model": "model",
    "OptionError": "errors",
    "Outliers": "outliers",
    "Quantized": "quantize",
    "Segmentation": "cluster",
    "check_drift": "drift",
    "compare_models": "cluster",
    "compress_vectors": "compress",
    "decompress_vectors": "compress",
    "find_duplicates": "dedup",
    "find_outliers": "outliers",
    "kmeans": "engine.fit",
    "load_model": "model",
    "nearest_centroids": "engine.fit",
    "quantize_files": "quantize",
    "quantize_image": "quantize",
    "search_index": "compress",
    "segment": "cluster",
    "write_report": "report.html",
}

__all__ = list(_HOMES)

if TYPE_CHECKING:
    from vqtools.cluster import Comparison as Comparison
    from vqtools.cluster import Segmentation as Segmentation
    from vqtools.cluster import compare_models as compare_models
    from vqtools.cluster import segment as segment
    from vqtools.compress import Compressed as Compressed
    from vqtools.compress import Decompressed as Decompressed
    from vqtools.compress import Hits as Hits
    from vqtools.compress import compress_vectors as compress_vectors
    from vqtools.compress import decompress_vectors as decompress_vectors
    from vqtools.compress import search_index as search_index
    from vqtools.dedup import Duplicates as Duplicates
    from vqtools.dedup import find_duplicates as find_duplicates
    from vqtools.drift import Drift as Drift
    from vqtools.drift import check_drift as check_drift
    from vqtools.engine.fit import KMeansResult as KMeansResult
    from vqtools.engine.fit import MiniBatch as MiniBatch
    from vqtools.engine.fit import kmeans as kmeans
    from vqtools.engine.fit import nearest_centroids as nearest_centroids
    from vqtools.errors import CheckError as CheckError
    from vqtools.errors import InputError as InputError
    from vqtools.errors import OptionError as OptionError
    from vqtools.estimator import KMeans as KMeans
    from vqtools.model import Model as Model
    from vqtools.model import load_model as load_model
    from vqtools.outliers import Outliers as Outliers
    from vqtools.outliers import find_outliers as find_outliers
    from vqtools.quantize import Batch as Batch
    from vqtools.quantize import Quantized as Quantized
    from vqtools.quantize import quantize_files as quantize_files
    from vqtools.quantize import quantize_image as quantize_image
    from vqtools.report.html import write_report as write_report


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'vqtools' has no attribute {name!r}")
    return getattr(import_module(f"vqtools.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
