import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import facts, vqtools

from vqtools import find_duplicates

X = np.array([[1, 0, 0], [0, 1, 0], [1, 0.01, 0], [0, 0, 1], [0, 1, 0]], "f4")
KEEP = [True, True, False, True, False]


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)
    Path("ids.txt").write_text("007\na,b\n=c\nd\ne\n")


def tree():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_check_and_distance():
    assert vqtools("dedup", "x.npy", "--check").returncode == 3
    np.save("other.npy", -X)
    assert vqtools("dedup", "x.npy", "--against", "other.npy", "--check").returncode == 0
    found = facts("dedup", "x.npy", "--max-distance", 0.1, "-o", "out.csv")
    assert (found["max_distance"], found["stricter"][-1]["dropped"]) == (0.1, 1)
    assert pd.read_csv("out.csv").distance[2] == pytest.approx(0.01)


def test_ids_are_carried_as_typed():
    facts("dedup", "x.npy", "--ids", "ids.txt", "-o", "out.jsonl")
    rows = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert [row["id"] for row in rows] == ["007", "a,b", "=c", "d", "e"]
    assert [row["duplicate_of_id"] for row in rows] == [None, None, "007", None, "a,b"]


@pytest.mark.parametrize(
    "text", ["id\np\nq\nr\ns\nt\n", "p\nq\nr\ns\nt\n", "n;ID\n1;p\n2;q\n3;r\n4;s\n5;t"]
)
def test_ids_in_a_csv_with_or_without_a_header(text):
    Path("ids.csv").write_text(text)
    assert find_duplicates("x.npy", ids="ids.csv").duplicate_of_id == [None, None, "p", None, "q"]


def test_the_summary_shows_texts_and_labels_safely():
    rows = [
        "The quick brown fox \x1b[2J jumps over,a",
        "the quick brown fox \x1b[2J jumps over!,b",
        "Else,a",
    ]
    Path("t.csv").write_text("\n".join(["body,kind", *rows]))
    done = vqtools(
        "dedup", "t.csv", "--text", "body", "--label", "kind", "--threshold", 0.8, "-o", "out.csv"
    )
    assert "    the quick brown fox \\x1b[2J jumps over!\n" in done.stdout
    assert "Labels disagree for 1" in done.stdout and ": b and a" in done.stdout
    assert pd.read_csv("out.csv").label_conflict.tolist() == [False, True, False]


def test_a_single_column_of_text_may_hold_any_mark():
    Path("t.csv").write_text('text\nso; there\nSo; there\n"a, b"\nc | d\nplain\n')
    assert facts("dedup", "t.csv", "--text", "text")["kept"] == 4


def test_an_encoder():
    pytest.importorskip("sentence_transformers")
    Path("t.csv").write_text(
        "text\nHow do I reset my password?\nResetting my password\nCats purr\n"
    )
    options = ["--text", "text", "--encoder", "all-MiniLM-L6-v2", "--threshold", 0.8, "--json"]
    done = vqtools("dedup", "t.csv", *options)
    assert json.loads(done.stdout)["kept"] == 2, done.stderr


def test_kept_arrays_keep_their_type_and_companions():
    np.save("half.npy", np.asfortranarray(X.astype("f2")))
    np.savez_compressed("x.npz", x=X, y=np.arange(5), note=np.arange(2))
    np.c_[np.full(5, 3, "i4"), X.view("i4")].tofile("x.fvecs")
    for name in ("half.npy", "x.npz", "x.fvecs"):
        find_duplicates(name, write_kept=f"kept/{name}")
    np.testing.assert_array_equal(np.load("kept/half.npy"), X.astype("f2")[KEEP], strict=True)
    assert {name: a.tolist() for name, a in np.load("kept/x.npz").items()} == {
        "x": X[KEEP].tolist(),
        "y": [0, 1, 3],
        "note": [0, 1],
    }
    assert np.fromfile("kept/x.fvecs", "f4").reshape(3, 4)[:, 1:].tolist() == X[KEEP].tolist()


@pytest.mark.parametrize(
    ("name", "encoding", "lines"),
    [
        (
            "t.csv",
            "utf-8",
            [
                "\ufeffExport;\r\n\r\nid;text\r\n",
                '007;"one\r\ntwo"\r\n',
                '8;"one\r\ntwo"\r\n',
                '"9";=other',
            ],
        ),
        (
            "t.tsv",
            "cp1252",
            ["id\ttext\n", "1.50\tcafé au lait\n", "2\tCafé au lait\n", "3\tthé\n"],
        ),
        (
            "t.jsonl",
            "utf-8",
            [
                "\n",
                '{"text":"\\u00e9 b", "n": 1.10}\n',
                '{"text": "é b"}\n',
                '{ "text":"z","n":1e3}',
            ],
        ),
    ],
)
def test_kept_text_files_are_the_same_bytes_less_the_dropped_rows(name, encoding, lines):
    Path(name).write_bytes("".join(lines).encode(encoding))
    facts("dedup", name, "--text", "text", "--encoding", encoding, "--write-kept", f"kept-{name}")
    assert Path(f"kept-{name}").read_bytes() == "".join(lines[:2] + lines[3:]).encode(encoding)


def test_a_kept_workbook_keeps_its_cells_and_formats():
    book = openpyxl.Workbook()
    for row in (["id", "text"], ["007", "same words"], [2, "same words"], [], [3.5, "others"]):
        book.active.append(row)
    book.active["A5"].number_format = "0.00"
    book.save("t.xlsx")
    find_duplicates("t.xlsx", text="text", write_kept="kept.xlsx")
    sheet = openpyxl.load_workbook("kept.xlsx").active
    assert list(sheet.values) == [("id", "text"), ("007", "same words"), (3.5, "others")]
    assert sheet["A3"].number_format == "0.00"


@pytest.mark.parametrize(
    "kind", [pa.list_(pa.float32()), pa.large_list(pa.float64()), pa.list_(pa.float16(), 3)]
)
def test_parquet_shards_are_written_shard_for_shard(kind):
    vectors = pa.array(list(X.astype(kind.value_type.to_pandas_dtype())), kind)
    whole = pa.table(
        {"id": list("abcde"), "embedding": vectors, "at": pd.date_range("2024", periods=5)}
    )
    whole = whole.replace_schema_metadata({"made": "by a job"})
    parts = {
        "d=1/part2": whole[:2],
        "d=1/part10": whole[2:3],
        "d=2/part0": whole[:0],
        "d=2/part1": whole[3:],
    }
    for name, part in parts.items():
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(part, f"in/{name}.parquet", row_group_size=1, compression="zstd")
    Path("in/_SUCCESS").touch()
    assert facts("dedup", "in", "--write-kept", "kept")["kept"] == 3
    kept = [pq.ParquetFile(f"kept/{name}.parquet").read() for name in parts]
    assert [len(part) for part in kept] == [2, 0, 0, 1]
    assert pa.concat_tables(kept).equals(whole.filter(KEEP)) and kept[0].schema.metadata[b"made"]
    assert facts("dedup", "kept", "--check")["rows"] == 3


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("x.npy --threshold 90", 2, "at most 1"),
        ("x.npy --write-kept x.npy --force", 1, "also an input"),
        ("x.npy --write-kept . --force", 1, "also an input"),
        ("x.npy --write-kept kept.csv", 2, "name them .npy"),
        ("*.npy --write-kept kept.npy", 2, "name a folder"),
        ("x.npy -o a.csv --pairs a.csv", 2, "a file each"),
        ("x.npy --pairs a.txt", 2, ".csv, .parquet or .jsonl"),
        ("x.npy --ids short.csv -o short.csv --force", 1, "also an input"),
        ("x.npy --ids short.csv", 1, "short.csv has 1 ids, but x.npy has 5 rows"),
        ("x.npy --id name", 1, "--ids"),
        ("x.npy --text body", 2, "is an array"),
        ("short.csv", 1, "--text"),
    ],
)
def test_errors_are_plain_and_change_nothing(arguments, code, message):
    Path("short.csv").write_text("id,n\na,1\n")
    before = tree()
    done = vqtools("dedup", *arguments.split())
    assert (done.returncode, done.stdout, tree()) == (code, "", before)
    assert message in done.stderr
    assert "Traceback" not in done.stderr
