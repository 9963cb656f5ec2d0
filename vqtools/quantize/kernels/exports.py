"""The kernels that Python calls."""

from vqtools.quantize.kernels.counting import add_cells, coarsen, look_up, measure, survey
from vqtools.quantize.kernels.points import to_points
from vqtools.quantize.kernels.remapping import remap
from vqtools.quantize.kernels.splitting import split

__all__ = ["add_cells", "coarsen", "look_up", "measure", "remap", "split", "survey", "to_points"]
