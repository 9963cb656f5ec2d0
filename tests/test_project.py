"""The examples, the docs and the built package."""

import re
import zipfile

import click
from support import ROOT, python

from vqtools.cli import cli


def test_the_python_example_runs():
    done = python(ROOT / "examples" / "python_api.py")
    assert "drift: True" in done.stdout, done.stderr


def test_the_segment_examples_run():
    customers = python(ROOT / "examples" / "customer_segments.py")
    assert customers.stdout.startswith("3 groups"), customers.stderr
    assert re.search(
        r"16\.[78]\d°S (179\.9\d|180\.00)°", python(ROOT / "examples" / "store_locations.py").stdout
    )


def test_every_option_is_in_the_docs():
    for name, command in cli.commands.items():
        pages = (
            ROOT / "docs" / f"{page}.md"
            for page in ("commands", "models", "cluster", "compress", name)
        )
        docs = "".join(page.read_text(encoding="utf-8") for page in pages if page.exists())
        assert f"# {name}\n" in docs
        for option in command.params:
            if isinstance(option, click.Option):
                assert re.search(rf"({'|'.join(option.opts)})\b", docs), option.opts


def test_the_wheel_runs_outside_the_checkout(tmp_path):
    python("-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
    assert (tmp_path / "vqtools" / "py.typed").exists()
    python(ROOT / "examples" / "make_samples.py", "demo", cwd=tmp_path, check=True)
    where = python("-c", "import vqtools; print(vqtools.__file__)", cwd=tmp_path)
    assert where.stdout.startswith(str(tmp_path))
    done = python("-m", "vqtools", "outliers", "demo/readings.csv", cwd=tmp_path)
    assert "temperature is 112" in done.stdout, done.stderr
