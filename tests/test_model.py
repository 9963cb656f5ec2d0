import base64
import json
import zlib

import numpy as np
import pandas as pd
import pytest

from vqtools import InputError, check_drift, find_outliers, load_model

# As the first release wrote it. It must open in every later one.
VERSION_1 = """{"format": "vqtools-model", "version": 1, "features": {"columns": [
{"name": "size", "fill": 12.0, "categories": []},
{"name": "kind", "fill": 0.0, "categories": ["a", "b"]}],
"left_out": {"id": "an id"}, "scale": "standard", "center": [10.0, 0.0, 0.0, 0.0],
"spread": [2.0, 1.0, 1.0, 1.0], "vector_column": null},
"centroids": [[0.0, 0.7071067811865476, 0.0, 0.0], [5.0, 0.0, 0.7071067811865476, 0.0]],
"sizes": [3, 2], "distances": [0.1, 0.2, 0.3, 0.4, 0.5]}"""
# The same for version 2, with its long runs left for the test to fill in.
VERSION_2 = """{"format": "vqtools-model", "version": 2, "features": {"columns": [], "left_out": {},
"scale": "none", "center": ZEROS, "spread": ONES, "vector_column": null,
"text": {"column": "body", "encoder": null, "rarities": "RARITIES"}},
"centroids": [ZEROS], "sizes": [3], "distances": [0.1, 0.2]}"""


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"Net Size": rng.normal(10, 2, 800), "kind": rng.choice(["a", "b"], 800)})


def test_version_1_opens(tmp_path):
    (tmp_path / "model").write_text(VERSION_1)
    rows = pd.DataFrame({"kind": ["A", "b", "a", "new"], "size": [10, 26, None, 10]})
    assigned = load_model(tmp_path / "model").assign(rows)
    assert assigned.cluster.tolist() == [0, 1, 0, 0]
    np.testing.assert_allclose(assigned.distance, [0, 3, 1, 1], atol=1e-6)


def test_version_2_opens(tmp_path):
    rarities = base64.b64encode(zlib.compress(b"\1" * 2**18)).decode()
    text = VERSION_2.replace("ZEROS", str([0] * 256)).replace("ONES", str([1] * 256))
    (tmp_path / "model").write_text(text.replace("RARITIES", rarities))
    assigned = load_model(tmp_path / "model").assign(pd.DataFrame({"Body": ["some words", ""]}))
    np.testing.assert_allclose(assigned.distance, [1, 0], atol=0.15)


def test_a_saved_model_stands_in_for_its_reference(tmp_path, table):
    reference, new, path = table[:500], table[500:], tmp_path / "model.vq"
    direct = find_outliers(new, reference=reference, save_model=path)
    renamed = new[["kind", "Net Size"]].set_axis(["KIND", "net_size"], axis=1)
    saved = find_outliers(renamed, model=path)
    np.testing.assert_array_equal(saved.score, direct.score)
    assert saved.threshold == direct.threshold
    assert check_drift(path, new).p_value == check_drift(reference, new).p_value
    with pytest.raises(InputError, match='no column "kind"'):
        find_outliers(new[["Net Size"]], model=path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (VERSION_1[:200], "cut short"),
        (VERSION_1.replace('"version": 1', '"version": 3'), "Upgrade"),
        (VERSION_1.replace("[3, 2]", "[3]"), "damaged"),
        (json.dumps({"other": 1}), "not a vqtools model"),
    ],
)
def test_a_bad_model_is_refused(tmp_path, content, message):
    (tmp_path / "model").write_text(content)
    with pytest.raises(InputError, match=message):
        load_model(tmp_path / "model")
