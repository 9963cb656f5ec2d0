"""The kernels that Python calls."""

from typing import Any

from vqtools.engine.kernels import loop
from vqtools.engine.kernels.layout import Scratch, Source, State, Tiles
from vqtools.engine.kernels.searching import gains, pack_centroids, pack_rows, search
from vqtools.engine.kernels.tallying import move, update
from vqtools.native.arguments import Doubles1
from vqtools.native.build import kernel

__all__ = ["gains", "iterate", "move", "pack_centroids", "pack_rows", "search", "update"]

_iterate = kernel(loop.iterate)


@kernel
def _assign(context: Any) -> None:
    source, scratch, packed, tiles, state, slack = context
    count, none = len(state.labels), scratch.distances[:0]
    pack_centroids(source, scratch, tiles, state.centroids, slack)
    search(
        source, 0, count, scratch, packed, tiles, state.centroids, slack,
        state.proposals, state.gaps, none, 0.0,
    )  # fmt: skip
    move(source, 0, count, scratch, state, state.tally)


@kernel
def _update(context: Any, stride: float) -> Any:
    results = context[1].distances
    update(context[0], context[4], stride, results)
    return results[0], results[1]


@kernel
def iterate(
    source: Source,
    scratch: Scratch,
    packed: Tiles,
    centroid_tiles: Tiles,
    state: State,
    slack: float,
    tol: float,
    stride: float,
    errors: Doubles1,
) -> int:
    """The whole Lloyd loop, on one thread."""
    context = (source, scratch, packed, centroid_tiles, state, slack)
    return _iterate(_assign, _update, context, tol, stride, errors)
