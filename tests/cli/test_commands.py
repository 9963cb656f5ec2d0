"""Each command as a user runs it: a process of its own."""

import csv
import json
import os
import re
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support import PUBLIC_DATA, blobs, facts, needs_public_data, python, vqtools

from vqtools.data.results import write_table


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 16))
    np.save("vectors.npy", np.r_[x, x[:20] * 1.01])
    table = pd.DataFrame(blobs(400, 2, 3)[0].round(2), columns=["a", "score"])
    table.loc[7, "a"] = 999
    table.insert(0, "code", [f"{n:05}" for n in range(400)])
    table["note"] = ["=1+1", 'say "hi", twice', *(f"note {n}" for n in range(398))]
    table.to_csv("table.csv", index=False)
    (tmp_path / "images" / "deep").mkdir(parents=True)
    for name in ("one.png", "deep/two.jpg"):
        Image.fromarray(rng.integers(0, 256, (40, 50, 3), np.uint8)).save(f"images/{name}")


def test_help_imports_nothing_heavy():
    done = python("-X", "importtime", "-m", "vqtools", "--help")
    assert all(command in done.stdout for command in ("quantize", "dedup", "outliers", "drift"))
    assert "numpy" not in done.stderr


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_dedup_writes_a_row_for_each_row(suffix):
    summary = facts("dedup", "vectors.npy", "--search", "clusters", "-o", f"out.{suffix}")
    assert (summary["rows"], summary["kept"], summary["recall"]) == (320, 300, 1)
    read = {
        "csv": pd.read_csv,
        "parquet": pd.read_parquet,
        "jsonl": lambda path: pd.read_json(path, lines=True),
    }
    table = read[suffix](f"out.{suffix}")
    assert list(table) == ["row", "keep", "duplicate_of", "similarity"]
    assert table.duplicate_of[:300].isna().all()
    assert table.duplicate_of[300:].tolist() == list(range(20))


def test_outliers_keeps_cells_as_typed_but_defuses_formulas(tmp_path):
    assert facts("outliers", "table.csv", "-o", "out.csv")["flagged"] == 4
    with (tmp_path / "out.csv").open() as result, (tmp_path / "table.csv").open() as source:
        rows, typed = list(csv.reader(result)), list(csv.reader(source))
    assert rows[0] == [
        "row",
        "code",
        "a",
        "input_score",
        "note",
        "score",
        "outlier",
        "cluster",
        "reason",
    ]
    assert [row[1:5] for row in rows[2:]] == typed[2:]
    assert rows[1][4] == "'=1+1"
    assert (rows[8][6], rows[8][8][:8]) == ("true", "a is 999")
    facts("outliers", "table.csv", "-o", "out.jsonl")
    assert json.loads((tmp_path / "out.jsonl").read_text().splitlines()[0])["note"] == "=1+1"


def test_drift_checks_against_a_saved_model():
    assert (
        facts("drift", "table.csv", "table.csv", "--save-model", "model", "--check")["drift"]
        is False
    )
    table = pd.read_csv("table.csv")
    table.assign(a=table.a + 20).to_csv("later.csv", index=False)
    assert vqtools("drift", "model", "later.csv").returncode == 0
    done = vqtools("drift", "model", "later.csv", "--check", "-o", "clusters.csv")
    assert (done.returncode, done.stdout.split()[0]) == (3, "Drift")
    assert pd.read_csv("clusters.csv").current_rows.sum() == 400
    assert facts("outliers", "later.csv", "--model", "model")["flagged"] > 100


def test_outliers_writes_only_flagged_rows_and_checks_their_share():
    command = ["outliers", "table.csv", "--id", "code", "--check", "--max-share"]
    done = vqtools(*command, 0.005, "--only-flagged", "-o", "out.parquet")
    assert done.returncode == 3
    assert "1 row stands apart" in done.stdout
    assert "row 7 (code 00007)" in done.stdout
    assert "Left out code (the id), note (free text)." in done.stdout
    table = pd.read_parquet("out.parquet").set_index("row")
    assert (len(table), table.code[7], table.outlier.all()) == (4, "00007", True)
    assert vqtools(*command, 0.01).returncode == 0
    for name, read in (("none.csv", pd.read_csv), ("none.parquet", pd.read_parquet)):
        facts("outliers", "table.csv", "--min-score", 1e9, "--only-flagged", "-o", name)
        assert read(name).shape == (0, 9)


def test_too_few_rows_fail_a_drift_check():
    pd.read_csv("table.csv")[:5].to_csv("few.csv", index=False)
    assert facts("drift", "table.csv", "few.csv")["verdict"] == "too few rows"
    done = vqtools("drift", "table.csv", "few.csv", "--check")
    assert (done.returncode, done.stdout[:20]) == (3, "Too few rows to tell")


def test_drift_by_period_from_a_model():
    days = pd.date_range("2024-01-01", periods=40).repeat(100).strftime("%d/%m/%Y")
    table = pd.DataFrame({"Day": days, "level": np.random.default_rng(0).normal(size=4000)})
    table.loc[3700:3799, "level"] += 2
    table[:3500].to_csv("old.csv", index=False)
    table[3500:].to_csv("new.csv", index=False)  # Whose dates alone could be month first.
    facts("drift", "old.csv", "--time", "day", "--weight", "level=2", "--save-model", "model")
    done = vqtools("drift", "model", "new.csv", "--every", "day")
    assert re.search(r"2024-02-07 +100 .*%  drift \(level\)", done.stdout), done.stderr
    assert done.stdout.count("no drift") == 4


def test_only_text_that_would_run_is_escaped(tmp_path):
    harmless = ["-1.5", "+3", "-1,200", "-1e-3", "-", "a-b", "", "2024-01-01", 'q"q', "x\ny"]
    risky = ["=1+1", "-1+1", "-1-1", "-1/2", "@sum", "+a", " =1", "\tx", "-x"]
    for cell in harmless + risky:
        write_table(tmp_path / "out.csv", {"a": ["1", cell, None], "b": [-1.0, 2.5, None]})
        with (tmp_path / "out.csv").open(newline="") as file:
            expected = [["1", "-1"], ["'" * (cell in risky) + cell, "2.5"], ["", ""]]
            assert list(csv.reader(file))[1:] == expected


def test_cluster_then_assign_refine_and_compare():
    made = facts("cluster", "table.csv", "--name", "0=Big", "--save-model", "a", "-o", "made.csv")
    assert (made["k"], made["names"][0], [f["rows"] for f in made["findings"] if f["rows"]]) == (
        3,
        "Big",
        [[7]],
    )
    assert facts("assign", "a", "table.csv", "-o", "again.csv")["sizes"] == made["sizes"]
    pd.testing.assert_frame_equal(pd.read_csv("made.csv"), pd.read_csv("again.csv"))
    done = vqtools("cluster", "table.csv", "--model", "a", "--merge", "0,2", "--save-model", "b")
    assert "Cluster 0: Big or " in done.stdout
    assert "merged into 0" in vqtools("compare", "a", "b", "table.csv", "-o", "map.csv").stdout
    assert pd.read_csv("map.csv").status.tolist() == ["merged", "held", "merged"]
    assert vqtools("cluster", "vectors.npy").stdout.startswith("There is no cluster structure")


def test_outputs_replace_nothing_by_accident(tmp_path):
    (tmp_path / "old.csv").write_text("precious")
    (tmp_path / "link.csv").symlink_to("table.csv")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    for command in (
        "outliers table.csv -o old.csv",
        "outliers table.csv -o link.csv --force",
        "drift table.csv --save-model table.csv --force",
        "dedup vectors.npy --against old.csv -o old.csv --force",
        "quantize images/one.png -o images --force",
    ):
        assert vqtools(*command.split()).returncode == 1, command
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before
    assert vqtools("outliers", "table.csv", "-o", "old.csv", "--force", "-q").stdout == ""
    assert (tmp_path / "old.csv").read_text().startswith("row,")


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        ("dedup missing.npy", 1, "missing.npy: no such file"),
        ("dedup table.csv", 1, "--columns"),
        ("dedup vectors.npy --threshold 90", 2, "at most 1"),
        ("dedup vectors.npy -o out.txt", 2, ".parquet"),
        ("dedup vectors.npy -o table.csv/out.csv", 1, "table.csv/out.csv"),
        ("outliers table.csv --ignore nope", 1, 'no column "nope"'),
        ("outliers table.csv --model table.csv", 1, "not a vqtools model"),
        ("outliers table.csv --weight a", 2, "COLUMN=W"),
        ("cluster table.csv --method dbscan --save-model m", 2, "no centroids"),
        ("cluster table.csv --validate note", 1, "too many different values"),
        ("assign table.csv table.csv", 1, "not a vqtools model"),
        ("outliers table.csv --check", 2, "--max-share"),
        ("drift table.csv --every day", 2, "needs times"),
        ("drift table.csv --time note", 1, 'line 2, column "note": "=1+1" is not a date'),
        ("drift table.csv vectors.npy", 1, "array"),
        ("quantize table.csv -o out.png", 1, "table.csv: cannot be read as an image"),
        ("quantize images -o out.png", 2, "folder"),
    ],
)
def test_errors_are_plain(command, code, message):
    done = vqtools(*command.split())
    assert (done.returncode, done.stdout) == (code, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_column_names_cannot_drive_the_terminal():
    pd.read_csv("table.csv").rename(columns={"a": "\x1b]0;title\x07"}).to_csv(
        "odd.csv", index=False
    )
    assert "\\x1b]0;title\\x07" in vqtools("outliers", "odd.csv").stdout


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_long_work_shows_a_bar_on_a_terminal_only_and_stops_cleanly(tmp_path):
    np.save("long.npy", np.random.default_rng(0).normal(size=(600_000, 32)).astype("f4"))
    command = [
        sys.executable,
        "-m",
        "vqtools",
        "dedup",
        "long.npy",
        "--search",
        "exact",
        "-o",
        "out.csv",
    ]
    before, (screen, terminal) = set(tmp_path.iterdir()), os.openpty()
    in_pipe = subprocess.Popen(command, stderr=subprocess.PIPE)
    on_terminal = subprocess.Popen(command, stderr=terminal, env=os.environ | {"TERM": "xterm"})
    os.close(terminal)
    try:
        shown = b""
        while b"Comparing" not in shown:
            shown += os.read(screen, 4096)
        time.sleep(1)
        for process in (in_pipe, on_terminal):
            process.send_signal(signal.SIGINT)
        assert in_pipe.communicate(timeout=30)[1] == b"Interrupted.\n"
        assert (in_pipe.returncode, on_terminal.wait(30)) == (130, 130)
    finally:
        in_pipe.kill()
        on_terminal.kill()
        os.close(screen)
    assert set(tmp_path.iterdir()) == before


@needs_public_data
@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("tables/bike_hour.csv", 17379),
        ("tables/penguins_raw.csv", 344),
        ("tables/winequality-red.csv", 1599),
        ("clusters/birch1.data", 100_000),
        ("outliers/shuttle.npz", 49097),
    ],
)
def test_public_data(name, rows):
    found = facts("outliers", PUBLIC_DATA / name)
    assert (found["rows"], found["flagged"]) == (rows, pytest.approx(rows / 100, abs=1))
    assert facts("drift", PUBLIC_DATA / name, PUBLIC_DATA / name)["drift"] is False
