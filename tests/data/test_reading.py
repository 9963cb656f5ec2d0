import gzip
import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from vqtools import InputError, find_duplicates
from vqtools.data.dataset import Reading
from vqtools.data.features import Features, Shaping
from vqtools.data.loading import load

CLEAN = "name,size,cost\nann,1.5,1200\nbo,-2.25,30\ncy,3,4500\n"
VALUES = [[1.5, 1200], [-2.25, 30], [3, 4500]]


def values(source, **options):
    options = Reading(**options)
    return np.asarray(
        Features.learn(load(source, options), options, Shaping("none"))[1].values
    ).tolist()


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
        CLEAN.replace("-2.25", "2.25-").replace("1200", "１２００"),
        CLEAN.replace("00\n", "00 EUR\n").replace("30", "CHF 30"),
        CLEAN.replace("0\n", "0 kg\n"),
        CLEAN.replace("cost\n", "cost\n,m,EUR\n"),
        CLEAN.replace("cost\n", "cost\n,-,-\n"),
        CLEAN + "Total,2.25,5730\n",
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


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-32", "utf-8-sig"])
def test_any_unicode_is_read(tmp_path, encoding):
    assert values(written(tmp_path, CLEAN.replace("bo", "波"), encoding=encoding)) == VALUES


@pytest.mark.parametrize("ending", ["csv.gz", "csv.bz2", "tsv.xz", "csv.zip", "csv.zst", "CSV.GZ"])
def test_compressed_text_is_read_and_written_back(tmp_path, ending):
    path, text = tmp_path / f"table.{ending}", CLEAN + "di,3,4500\nTotal,5.25,10230\n"
    if ending.endswith("zst"):
        path.write_bytes(pa.compress(text.encode(), "zstd", asbytes=True))
    else:
        pd.read_csv(io.StringIO(text)).to_csv(path, index=False)
    assert values(tmp_path) == [*VALUES, VALUES[-1]]
    kept = tmp_path / f"kept.{ending}"
    find_duplicates(path, columns=["size", "cost"], max_distance=0.1, write_kept=kept)
    assert values(kept) == VALUES
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match=f"table.{ending}"):
        values(path)


def test_unpacking_stops_at_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("vqtools.data.textfile.machine_memory", lambda: 10**7)
    (tmp_path / "x.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 10**6))
    with pytest.raises(InputError, match="it unpacks to over"):
        values(tmp_path / "x.csv.gz")


def test_rows_that_only_look_like_units_or_totals_are_kept(tmp_path):
    assert len(values(written(tmp_path, CLEAN.replace("cost\n", "cost\nal,-,-\n")))) == 4
    assert len(values(written(tmp_path, CLEAN.replace("ann", "total") + "total,1,2\n"))) == 4
    with pytest.raises(InputError, match='line 2, column "size": "ERR"'):
        values(written(tmp_path, CLEAN.replace("cost\n", "cost\nbo,ERR,ERR\n")))


def test_a_sheet_of_notes_is_no_rival_to_a_table(tmp_path):
    with pd.ExcelWriter(tmp_path / "x.xlsx") as book:
        pd.DataFrame({"Read me": ["Costs are net."]}).to_excel(book, sheet_name="a", index=False)
        pd.read_csv(io.StringIO(CLEAN + "Sum,2.25,5730\n")).to_excel(book, index=False)
    assert values(tmp_path / "x.xlsx") == VALUES


def test_numbers_mixed_with_text_that_is_numbers_or_gaps(tmp_path):
    cells = [1.5, "2.5", "n/a", None, 8]
    text = "".join(json.dumps({"a": cell}) + "\n" for cell in cells)
    for source in (written(tmp_path, text, "x.jsonl"), pd.DataFrame({"a": cells})):
        assert values(source) == [[1.5], [2.5], [2.5], [2.5], [8]]


@pytest.mark.parametrize("count", [4, 30, 20_000])
@pytest.mark.parametrize("row", [0, -1])
def test_one_stray_word_is_never_a_category(tmp_path, count, row):
    cells = [f"{n % 3},{n % 7}" for n in range(count)]
    cells[row] = "1,seven"
    with pytest.raises(InputError, match=f'line {row % count + 2}, column "b": "seven" is not'):
        values(written(tmp_path, "\n".join(["a,b", *cells])))


def test_a_code_page_is_named_not_guessed(tmp_path):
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
    with pytest.raises(InputError, match=r"x.jsonl, line 3"):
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
