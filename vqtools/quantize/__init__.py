"""Reduces images to a small palette."""

from vqtools.quantize.workflow import Quantized, quantize_image

__all__ = ["Quantized", "quantize_image"]
