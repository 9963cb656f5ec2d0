import base64
import json
import re
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import squared_distances

from vqtools import InputError, OptionError, check_drift, find_outliers, load_model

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


def test_old_versions_keep_their_calibration_when_saved_again(tmp_path):
    stored = json.loads(VERSION_1) | {
        "sizes": [300, 100],
        "distances": [n / 200 for n in range(399)],
    }
    (tmp_path / "old").write_text(json.dumps(stored))
    load_model(tmp_path / "old").save(tmp_path / "new")
    rows = pd.DataFrame({"kind": ["b"] * 30, "size": [20, 30] * 15})
    for path in tmp_path.iterdir():
        result = find_outliers(rows, model=path)
        assert (result.threshold, result.flagged) == (395 / 200, 15)
        assert check_drift(path, rows).moved == 0.75


def test_version_3_opens():
    """The expected figures are those of the release that wrote it."""
    model = load_model(Path(__file__).with_name("version_3.json"))
    rows = pd.DataFrame({"size": [10, 40, None], "cost": 20, "kind": list("abz"), "site": "x"})
    result = find_outliers(rows, model=model)
    expected = [4.0842, 185.6702, 31.1718, 15.4929]
    np.testing.assert_allclose([*result.score, result.threshold], expected, rtol=1e-4)
    cluster, distance = model.assign(rows)
    assert (cluster.tolist(), model.names[1]) == ([0, 0, 1], "Middle")
    np.testing.assert_allclose(distance, [0.7567, 24.9244, 1.0542], rtol=1e-3)
    assert check_drift(model, pd.concat([rows] * 30)).drift


def test_a_model_holds_no_row(tmp_path):
    x = np.random.default_rng(0).normal(size=(150, 4)) * [1, 10, 100, 1000]
    x[:2] *= [[20], [-30]]
    model = find_outliers(x, save_model=tmp_path / "model").model
    stored = re.findall(r"-?\d+\.\d+(?:e-?\d+)?", (tmp_path / "model").read_text())
    assert not np.isin(x, np.array(stored, float)).any()
    points, scorer = (x - model.features.center) / model.features.spread, model.scorer
    mapped = (points - scorer.origin) / scorer.units @ scorer.mixing
    for rows, kept in [(points, model.centroids), (points, scorer.cells)] + [
        (mapped, anchors.places) for anchors in scorer.anchors
    ]:
        assert squared_distances(rows, kept).min() > 1e-6


@pytest.mark.parametrize("part", ["origin", "units", "mixing", "cells", "anchors"])
def test_a_scorer_of_the_wrong_shape_is_refused(tmp_path, part):
    stored = json.loads(Path(__file__).with_name("version_3.json").read_text())
    scorer = stored["scorer"]
    scorer[part] = [] if part in ("anchors", "cells") else scorer[part][1:]
    (tmp_path / "model").write_text(json.dumps(stored))
    with pytest.raises(InputError, match="damaged"):
        load_model(tmp_path / "model")


def test_a_saved_model_stands_in_for_its_reference(tmp_path, table):
    reference, new, path = table[:500], table[500:], tmp_path / "model.vq"
    direct = find_outliers(new, reference=reference, save_model=path)
    renamed = new[["kind", "Net Size"]].set_axis(["KIND", "net_size"], axis=1)
    saved = find_outliers(renamed, model=path)
    np.testing.assert_array_equal(saved.score, direct.score)
    assert saved.threshold == direct.threshold
    assert check_drift(path, new).p_value == check_drift(reference, new).p_value
    with pytest.raises(OptionError, match="leave out k, log"):
        find_outliers(new, model=path, k=3, log="Net Size")
    with pytest.raises(InputError, match='no column "kind"'):
        find_outliers(new[["Net Size"]], model=path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (VERSION_1[:200], "cut short"),
        (VERSION_1.replace('"version": 1', '"version": 4'), "Upgrade"),
        (VERSION_1.replace("[3, 2]", "[3]"), "damaged"),
        (json.dumps({"other": 1}), "not a vqtools model"),
    ],
)
def test_a_bad_model_is_refused(tmp_path, content, message):
    (tmp_path / "model").write_text(content)
    with pytest.raises(InputError, match=message):
        load_model(tmp_path / "model")
