import numpy as np
import pandas as pd
import pytest

from vqtools import InputError
from vqtools.data.dataset import Reading
from vqtools.data.features import Features
from vqtools.data.loading import load

CLEAN = "name,size,cost\nann,1.5,1200\nbo,-2.25,30\ncy,3,4500\n"
VALUES = [[1.5, 1200], [-2.25, 30], [3, 4500]]


def values(source, **options):
    options = Reading(**options)
    return np.asarray(Features.learn(load(source, options), options, "none")[1].values).tolist()


def written(tmp_path, text, name="table.csv", encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return tmp_path / name


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
        CLEAN.replace("1200", '"$1,200"').replace("-2.25", "(2.25)"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\nbo", "\n\n,,\n  \nbo") + "\n\n",
        CLEAN.replace("ann", '"a\nn, n"'),
        CLEAN.partition("\n")[2],
        "\ufeff" + CLEAN,
        "Costs, as of May\n\n" + CLEAN,
        "Costs,,\n,,\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "  1.5   1200\n-2.25\t 30 \n    3   4500\n".replace("\t", " "),
        "0,1\n1.5,1200\n-2.25,30\n3,4500\n",
    ],
)
def test_text_as_people_save_it(tmp_path, text):
    assert values(written(tmp_path, text)) == VALUES


@pytest.mark.parametrize("suffix", ["parquet", "jsonl", "xlsx"])
def test_other_table_formats(tmp_path, suffix):
    frame, path = pd.read_csv(written(tmp_path, CLEAN)), tmp_path / f"table.{suffix}"
    if suffix == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        frame.to_parquet(path) if suffix == "parquet" else frame.to_excel(
            path, index=False, startrow=2
        )
    assert values(path) == values(frame) == VALUES


def test_vector_formats(tmp_path):
    x = np.array(VALUES, np.float32)
    np.save(tmp_path / "x.npy", x)
    np.savez(tmp_path / "x.npz", X=x, y=np.ones(3), notes=np.array([{}]))
    np.c_[np.full(3, 2, np.int32), x.view(np.int32)].tofile(tmp_path / "x.fvecs")
    frame = pd.DataFrame({"n": [5, 1, 9], "embedding": VALUES})
    frame.to_parquet(tmp_path / "x.parquet")
    frame.to_json(tmp_path / "x.jsonl", orient="records", lines=True)
    frame.to_csv(tmp_path / "x.csv", index=False)
    assert [values(path) for path in tmp_path.iterdir()] == [VALUES] * 6


def test_shards_are_read_in_natural_order(tmp_path):
    for number, row in zip((2, 10, 11), VALUES, strict=True):
        np.save(tmp_path / f"part{number}.npy", [row])
    assert values(tmp_path) == values(tmp_path / "part*.npy") == VALUES
    np.save(tmp_path / "part3.npy", np.eye(3))
    with pytest.raises(InputError, match=r"part3.npy has vectors of 3 dimensions"):
        values(tmp_path)


def test_missing_numbers_become_the_median(tmp_path):
    assert values(written(tmp_path, CLEAN + "di,N/A,\n"))[-1] == [1.5, 1200]


def test_another_encoding_is_named_not_guessed(tmp_path):
    path = written(tmp_path, CLEAN.replace("bo", "bö"), encoding="cp1252")
    with pytest.raises(InputError, match=r"line 3.*--encoding"):
        values(path)
    assert values(path, encoding="cp1252") == VALUES


def test_an_open_decimal_mark_is_named_not_guessed(tmp_path):
    path = written(tmp_path, "a;b\n1.200;5\n30;9\n")
    with pytest.raises(InputError, match=r'line 2, column "a": "1.200" could be 1.2 or 1200'):
        values(path)
    assert values(path, decimal=",") == [[1200, 5], [30, 9]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        (CLEAN + "\ndi,12..5,7\n", r'line 6, column "size": "12..5" is not a number'),
        (CLEAN + "di,inf,7\n", r'line 5, column "size": "inf"'),
        (CLEAN + "di,1\n", "line 5: the table has 3 columns"),
        (CLEAN + 'di,1,"2\ned,3,4\n', "never closed"),
        ("a,b\nx,y\nz,w\nu,v\n", "no column measures anything"),
    ],
)
def test_a_bad_table_is_explained(tmp_path, text, message):
    with pytest.raises(InputError, match=f"table.csv.*{message}"):
        values(written(tmp_path, text))


def test_a_bad_json_line_is_named(tmp_path):
    with pytest.raises(InputError, match=r"x.jsonl, line 2.*NaN is not JSON"):
        values(written(tmp_path, '{"a": 1}\n{"a": NaN}\n{"a": }\n', "x.jsonl"))


def test_a_choice_among_arrays_is_left_to_the_user(tmp_path):
    np.savez(tmp_path / "x.npz", train=np.eye(2), test=VALUES)
    with pytest.raises(InputError, match=r"train, test.*--array"):
        values(tmp_path / "x.npz")
    assert values(tmp_path / "x.npz", array="test") == VALUES


@pytest.mark.parametrize("suffix", ["npy", "npz", "fvecs", "parquet", "xlsx", "jsonl", "pkl"])
def test_a_damaged_file_is_named(tmp_path, suffix):
    with pytest.raises(InputError, match=f"x.{suffix}"):
        values(written(tmp_path, "not what it says", f"x.{suffix}"))


def test_a_pickle_is_never_loaded(tmp_path):
    np.save(tmp_path / "x.npy", np.array([[1, 2]], object))
    np.savez(tmp_path / "x.npz", np.array([[1, 2]], object))
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match=r"(?i)object"):
            values(path)
