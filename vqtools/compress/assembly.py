"""Puts codes and codebooks together as what faiss calls "OPQ,PQ" or "OPQ,IVF,PQ".

The byte that corrects a row's bias is one more subspace, in which every query has the same value.
So its centroid adds a fixed amount to the row's distances, and faiss needs no change.
"""

from typing import Any

import numpy as np

from vqtools.compress.encoding import Encoded
from vqtools.compress.training import Codec
from vqtools.compress.vectors import Metric
from vqtools.engine.rows import Doubles
from vqtools.engine.two_level import members
from vqtools.native.faiss_library import load_faiss


def assemble(codec: Codec, encoded: Encoded, metric: Metric) -> Any:
    faiss, codebooks, rotation = load_faiss(), codec.codebooks * codec.unit, codec.rotation
    value = codec.unit / 1024
    if len(encoded.levels):
        extra, levels = np.zeros_like(codebooks[:1]), encoded.levels
        # A squared distance can only grow. An inner product is with the queries' `value`.
        extra[0, :, 0] = levels / 2 / value if metric == "ip" else np.sqrt(levels[-1] - levels)
        codebooks = np.concatenate([codebooks, extra])
        places = np.pad(rotation.places, (0, extra.shape[2]), constant_values=-1)
        codec = codec._replace(rotation=rotation._replace(places=places))
    index = faiss.IndexPreTransform(_coded(codec, codebooks, encoded, metric == "ip"))
    if len(encoded.levels) and metric == "ip":
        shift, mean = faiss.CenteringTransform(index.d), np.zeros(index.d)
        mean[len(rotation.places)], shift.is_trained = -value, True
        _copy(mean, shift.mean)
        index.prepend_transform(shift)
    for transform in _turns(codec, is_centred=metric != "ip"):
        index.prepend_transform(transform)
    if metric == "cosine":
        index.prepend_transform(faiss.NormalizationTransform(index.d))
    return index


def _coded(codec: Codec, codebooks: Doubles, encoded: Encoded, is_product: bool) -> Any:
    faiss, rotation, (subspaces, _, depth) = load_faiss(), codec.rotation, codebooks.shape
    kind = faiss.METRIC_INNER_PRODUCT if is_product else faiss.METRIC_L2
    # Centring a query would change its inner products, so there the centroids carry the middle.
    carried = rotation.spread_out(codec.middle @ rotation.axes) * is_product
    if not len(codec.coarse):
        index = faiss.IndexPQ(len(carried), subspaces, 8, kind)
        _copy(codebooks + carried.reshape(subspaces, 1, depth), index.pq.centroids)
        index.is_trained = True
        index.add_sa_codes(encoded.codes)
        return index
    centres = faiss.IndexFlat(len(carried), kind)
    centres.add(rotation.spread_out((codec.coarse @ rotation.axes).T).T * codec.unit + carried)
    index = faiss.IndexIVFPQ(centres, len(carried), centres.ntotal, subspaces, 8, kind)
    _copy(codebooks, index.pq.centroids)
    for number, rows in enumerate(members(encoded.lists, centres.ntotal)):
        codes = encoded.codes[rows]
        index.invlists.add_entries(number, len(rows), *map(faiss.swig_ptr, (rows, codes)))
    index.ntotal, index.is_trained = len(encoded.codes), True
    if not is_product:
        index.precompute_table()  # As faiss does when it reads the file.
    return index


def _turns(codec: Codec, is_centred: bool) -> list[Any]:
    """The last first: from axes to places, and from the input to axes."""
    faiss, axes, places = load_faiss(), codec.rotation.axes, codec.rotation.places.astype(np.int32)
    turn = faiss.LinearTransform(*axes.shape, is_centred)
    _copy(axes.T, turn.A)
    if is_centred:
        _copy(-codec.middle @ axes, turn.b)
    turn.is_trained = turn.is_orthonormal = True
    return [
        faiss.RemapDimensionsTransform(axes.shape[1], len(places), faiss.swig_ptr(places)),
        turn,
    ]


def _copy(values: Doubles, vector: Any) -> None:
    load_faiss().copy_array_to_vector(values.astype(np.float32).ravel(), vector)
