"""Reduces images to a small palette."""

from vqtools.quantize.batch import Batch, quantize_files
from vqtools.quantize.result import Quantized
from vqtools.quantize.workflow import quantize_image

__all__ = ["Batch", "Quantized", "quantize_files", "quantize_image"]
