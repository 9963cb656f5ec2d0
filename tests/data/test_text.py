"""`text` and `encoder`, in each workflow."""

import json
import unicodedata

import numpy as np
import pandas as pd
import pytest
from embeddings import greedy, searches
from sklearn.feature_extraction.text import TfidfVectorizer
from support import PUBLIC_DATA, needs_public_data

from vqtools import InputError, OptionError, check_drift, find_duplicates, find_outliers, load_model
from vqtools.data import ngrams


def sentences(count, letters="abcdefghijklmnopqrstuvwxyz", gap=" ", seed=0):
    """Of random words. A third are an earlier one with a letter or two changed."""
    rng, texts = np.random.default_rng(seed), []
    words = ["".join(rng.choice(list(letters), rng.integers(2, 7))) for _ in range(300)]
    for _ in range(count):
        text = list(gap.join(rng.choice(words, rng.integers(4, 14))))
        if texts and rng.random() < 1 / 3:
            text = list(texts[rng.integers(len(texts))])
            for place in rng.integers(len(text), size=rng.integers(3)):
                text[place] = rng.choice(list(letters))
        texts.append("".join(text))
    return texts


def frame(texts):
    return pd.DataFrame({"text": texts})


def reference_cosines(texts):
    def padded(text):
        return f" {' '.join(unicodedata.normalize('NFKC', text).casefold().split())} "

    tfidf = TfidfVectorizer(
        analyzer="char", ngram_range=(2, 3), sublinear_tf=True, preprocessor=padded
    )
    rows = tfidf.fit_transform(texts)
    return (rows @ rows.T).toarray()


CHINESE = "".join(map(chr, range(0x4E00, 0x4E00 + 500)))


@searches
@pytest.mark.parametrize(
    "texts", [sentences(1500), sentences(1500, CHINESE, "")], ids=["latin", "chinese"]
)
@pytest.mark.parametrize("threshold", [0.7, 0.9])
def test_tfidf_decides_as_scikit_learns_would(search, texts, threshold):
    result, near = (
        find_duplicates(frame(texts), text="text", threshold=threshold, search=search),
        reference_cosines(texts),
    )
    dropped = np.flatnonzero(~result.keep)
    # IDF is held in a byte, for a bucket of n-grams.
    np.testing.assert_allclose(
        result.similarity[dropped], near[dropped, result.duplicate_of[dropped]], atol=0.03
    )
    assert np.mean(result.keep != (greedy(near, threshold) < 0)) < 0.01 < 0.15 < len(dropped) / 1500


def test_the_sketch_hides_no_match_and_invents_none():
    from scipy.sparse import csr_array

    result = find_duplicates(frame(sentences(2000)), text="text", threshold=0.6, search="exact")
    starts, features, values = result.data.sparse
    rows = csr_array((values.astype(float), np.unique(features, return_inverse=True)[1], starts))
    np.testing.assert_array_equal(result.keep, greedy((rows @ rows.T).toarray(), 0.6) < 0)


def test_case_spacing_and_blanks():
    texts = [
        "Straße  5",
        "STRASSE ５\n",
        "",
        None,
        " ",
        "a",
        "a",
        "今天天气很好，我们去公园散步吧",
        "明天要下雨，记得带伞",
    ]
    result = find_duplicates(frame(texts), text="Text", threshold=1)
    assert (result.duplicate_of.tolist(), result.zeros) == ([-1, 0, -1, -1, -1, -1, 5, -1, -1], 3)
    assert find_duplicates(frame(["", ""]), text="text").kept == 2


def test_against_weighs_both_sets_alike():
    texts = sentences(900)
    result = find_duplicates(
        frame(texts[600:]), against=frame(texts[:600]), text="text", threshold=0.8
    )
    near = reference_cosines(texts)[600:, :600].max(axis=1)
    np.testing.assert_allclose(result.similarity[~result.keep], near[~result.keep], atol=0.03)
    assert not result.keep[near > 0.83].any()


def test_outliers_and_drift_take_text_and_a_model_keeps_the_step(tmp_path):
    usual, other = sentences(3000, "abcdefgh"), sentences(400, "stuvwxyz", seed=1)
    usual = np.random.default_rng(0).permutation(usual).tolist()
    model = tmp_path / "model.json"
    today = frame([*usual[2500:], *other[:3]])
    first = find_outliers(today, reference=frame(usual[:2500]), text="text", save_model=model)
    assert first.outlier[-3:].all() and first.flagged < 25
    np.testing.assert_array_equal(find_outliers(today, model=model).score, first.score)
    assert (
        check_drift(model, frame(other)).drift,
        check_drift(model, frame(usual[2500:])).drift,
    ) == (True, False)
    assert (json.loads(model.read_text())["version"], load_model(model).features.text.column) == (
        3,
        "text",
    )
    assert usual[0] not in model.read_text()


def test_the_hashes_that_models_rely_on_never_change():
    rows, sketch = ngrams.weigh(ngrams.count_grams(["ab"]), np.ones(1 << 18, np.uint8))
    assert rows.features.tolist() == [603436974, 897705472, 1148843272, 1438004377, 1502719358]
    np.testing.assert_allclose(sketch[0, :6] * 16 * 5**0.5, [1, -3, 3, -1, -3, 1], atol=0.01)


def test_bad_text_options_are_explained():
    with pytest.raises(OptionError, match="needs a text column"):
        find_duplicates(frame(["a"]), encoder="any")
    with pytest.raises(InputError, match=r'no column "body". It has text'):
        find_duplicates(frame(["a"]), text="body")


def test_an_encoder_finds_paraphrases_and_can_be_a_folder(tmp_path):
    library = pytest.importorskip("sentence_transformers")
    texts = ["How do I reset my password?", "How can I reset my password", "Cats purr.", ""]
    result = find_duplicates(frame(texts), text="text", encoder="all-MiniLM-L6-v2", threshold=0.9)
    assert result.duplicate_of.tolist() == [-1, 0, -1, -1]
    model = library.SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    vectors = model.encode(texts[:2], normalize_embeddings=True)
    assert result.similarity[1] == pytest.approx(vectors[0] @ vectors[1], abs=1e-5)
    model.save(str(tmp_path / "model"))
    again = find_duplicates(
        frame(texts), text="text", encoder=str(tmp_path / "model"), threshold=0.9
    )
    assert again.similarity[1] == pytest.approx(result.similarity[1], abs=1e-5)
    with pytest.raises(InputError, match="cannot be read as a sentence-embedding model"):
        find_duplicates(frame(texts), text="text", encoder=str(tmp_path))


@needs_public_data
def test_real_queries():
    result = find_duplicates(PUBLIC_DATA / "texts/banking77.csv", text="text", threshold=0.9)
    labels = np.array(result.data.table.column(1))
    dropped = np.flatnonzero(~result.keep)
    assert 200 < len(dropped) < 1500
    assert np.mean(labels[dropped] == labels[result.duplicate_of[dropped]]) > 0.95
