"""The step on compiled SIMD kernels, in float32 or int8. Close calls are settled in float64."""

import math
from functools import lru_cache
from threading import get_ident
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vqtools.engine.kernels import KERNELS
from vqtools.engine.kernels.layout import (
    NOT_FINITE,
    Scratch,
    Source,
    State,
    Tiles,
    pad,
    padded,
)
from vqtools.engine.rows import Doubles, Labels, Rows
from vqtools.engine.stack import Stack, segments_of
from vqtools.engine.step import NO_DISTANCES, NO_GAPS, Gaps, Step
from vqtools.native.loader import load
from vqtools.native.target import current_target
from vqtools.runtime.parallel import run
from vqtools.runtime.workspace import budget, empty

PACKED_BYTES = 80 << 20  # Rows that fit are packed once. Others are packed in every pass.
MAX_INT8_COLUMNS = 16384

_QUICK_SLACK = 0.05  # Rounding errors mostly cancel: this share of the worst case is usual.
_ROUGHNESS = 0.05
_NO_PICKS = np.empty(0, np.int64)
_NO_TILES = Tiles(np.empty((0, 0, 0), np.int32), np.empty((0, 0, 0), np.float32), quantized=False)


class _Centroids(NamedTuple):
    tiles: Tiles
    values: Doubles
    slack: float
    roughness: float


class KernelStep(Step):
    """`quantized` fixes the kernel; None leaves the choice to `adapt`."""

    def __init__(self, rows: Rows, quantized: bool | None = None) -> None:
        super().__init__(rows)
        self._adapts, self._passes = quantized is None, 0
        self._kernels = load(KERNELS)
        self._source = source_of(rows)
        self._use(bool(quantized))

    def over(self, rows: Rows) -> Step:
        step = type(self)(rows, self.quantized)
        step._adapts = self._adapts
        return step

    def adapt(self, centroids: Doubles) -> None:
        """Take int8 if it repays quantizing, and if a few rows show that it rules enough out."""
        if not self._adapts:
            return
        k, columns, count = len(centroids), self.rows.columns, len(self.rows)
        quantized = (
            current_target().byte_dot is not None and 24 <= columns <= MAX_INT8_COLUMNS and k >= 16
        )
        if quantized:
            places = np.arange(0, count, -(-count // 64))
            probe, labels = KernelStep(self.rows.subset(places), True), places.astype(np.int32)
            prepared = probe._prepare(centroids, exact=True)
            measured = probe._search_chunk(0, len(places), prepared, labels, NO_GAPS, NO_DISTANCES)
            quantized = measured < len(places) * k / 8
        if quantized != self.quantized:
            self._use(quantized)

    def update(self, state: State, stride: float) -> tuple[float, float]:
        results = np.empty(2)
        self._kernels.update(self._source, state, stride, results)
        return results[0], results[1]

    def iterate(self, state: State, exact: bool, tol: float, stride: float, errors: Doubles) -> int:
        k = len(state.centroids)
        if self._chunk_count(k) > 1:
            return super().iterate(state, exact, tol, stride, errors)
        self._get_ready(k, passes=len(errors))
        memory = (self._source, self._scratch(k), self._packed, self._centroid_tiles, state)
        return self._kernels.iterate(*memory, self._slack(exact), tol, stride, errors[:1000])

    def _use(self, quantized: bool) -> None:
        self.quantized, self._packed, self._centroid_tiles = quantized, _NO_TILES, _NO_TILES

    def _slack(self, exact: bool) -> float:
        return _QUICK_SLACK if self.quantized and not exact else 1.0

    def _chunk_count(self, k: int) -> int:
        # Chunks long enough to repay waking a thread, and short enough for Ctrl-C.
        cost = self.cost(k)
        return 1 if cost < 1e6 else 2 * math.ceil(max(math.sqrt(cost / 4e6), cost / 2e8))

    def _prepare(self, centroids: Doubles, exact: bool) -> _Centroids:
        self._get_ready(len(centroids), passes=1)
        values, tiles, slack = pad(centroids), self._centroid_tiles, self._slack(exact)
        self._kernels.pack_centroids(self._source, self._scratch(0), tiles, values, slack)
        return _Centroids(tiles, values, slack, 0.0 if exact else _ROUGHNESS)

    def _get_ready(self, k: int, passes: int) -> None:
        """Make room for k centroids. Keep the rows packed, if they fit and it has come to pay."""
        count, columns = len(self.rows), self.rows.columns
        if len(self._centroid_tiles.words) * current_target().tile < k:
            self._centroid_tiles = _tiles(k + 64, columns, self.quantized)
        self._passes += passes
        if self._packed is _NO_TILES and self._passes > 1:
            size = count * 4 * (_depth(columns, self.quantized) + 4)
            scattered = self.rows.picks is not None
            if size <= min(PACKED_BYTES, budget() / 8) and (
                scattered or size < 4 << 20 or self._passes > 4
            ):
                tiles, pack = _tiles(count, columns, self.quantized), self._kernels.pack_rows
                run(lambda span: pack(self._source, *span, self._scratch(0), tiles), self._spans(0))
                self._packed = tiles

    def _scratch(self, k: int) -> Scratch:
        return _scratch(get_ident(), self.rows.columns, self.quantized, (k | 255).bit_length())

    def _search_chunk(
        self, start: int, stop: int, centroids: Any, labels: Labels, gaps: Gaps, distances: Doubles
    ) -> int:
        tiles, values, slack, roughness = centroids
        memory = (self._scratch(len(values)), self._packed, tiles, values)
        outputs = (labels, gaps, distances)
        measured = self._kernels.search(
            self._source, start, stop, *memory, slack, *outputs, roughness
        )
        if measured == NOT_FINITE:
            self.rows.refuse()
        return measured

    def _gains_chunk(self, start: int, stop: int, candidates: Any, distances: Doubles) -> Doubles:
        count = len(candidates.values)
        by_lane, scratch = (
            np.zeros((count, current_target().tile), np.float32),
            self._scratch(count),
        )
        self._kernels.gains(
            self._source, start, stop, scratch, self._packed, candidates.tiles, distances, by_lane
        )
        return by_lane.sum(axis=1, dtype=np.float64) / self.rows.scale**2

    def _move_chunk(self, start: int, stop: int, state: State, tally: Doubles) -> None:
        self._kernels.move(self._source, start, stop, self._scratch(0), state, tally)


def source_of(rows: Rows) -> Source:
    array = rows.array
    source = Source(
        segments=array.segments if isinstance(array, Stack) else segments_of([array]),
        columns=rows.columns,
        picks=_NO_PICKS if rows.picks is None else rows.picks,
        weights=NO_DISTANCES if rows.weights is None else rows.weights,
        normalize=rows.cosine,
        origin=rows.origin,
        scale=rows.scale,
    )
    vars(source)["recipe"] = source_of, (rows,)
    return source


def _depth(columns: int, quantized: bool) -> int:
    return -(-columns // 4) if quantized else columns


def _tiles(count: int, columns: int, quantized: bool) -> Tiles:
    tile = current_target().tile
    tiles = -(-count // tile)
    words = aligned((tiles, _depth(columns, quantized), tile), np.int32)
    return Tiles(words, aligned((tiles, 4, tile), np.float32), quantized)


@lru_cache(maxsize=256)
def _scratch(thread: int, columns: int, quantized: bool, k_bits: int) -> Scratch:
    tile, width = current_target().tile, padded(columns)
    block = aligned((tile, width), np.float64)
    block[:] = 0  # Kernels never write the padding.
    return Scratch(
        block=block,
        columns=aligned((width, tile), np.float32),
        scores=aligned((1 << k_bits, tile), np.float32),
        lanes=aligned((4, tile), np.float32),
        labels=aligned((tile,), np.int32),
        distances=np.empty(tile),
        tile=_tiles(tile, columns, quantized),
    )


def aligned(shape: tuple[int, ...], dtype: type, shared: bool = False) -> NDArray[Any]:
    """An empty array that starts on a cache line, so that no vector load straddles two."""
    raw = empty(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8, shared=shared)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % 64)
