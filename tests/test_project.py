"""The examples, the docs and the built package."""

import re
import shlex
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


def test_the_readme_runs(tmp_path):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    python(ROOT / "examples" / "make_samples.py", ".", cwd=tmp_path, check=True)
    commands = [shlex.split(line) for line in re.findall(r"^vqtools .*", readme, re.MULTILINE)]
    scripts = [("-c", code) for code in re.findall(r"```python(.*?)```", readme, re.DOTALL)]
    assert len(commands) > 6
    for arguments in [*(("-m", *command) for command in commands), *scripts]:
        done = python(*arguments, cwd=tmp_path)
        assert (done.returncode, bool(done.stdout)) == (0, True), done.stderr
    assert (tmp_path / "cleaned.csv").read_text().count("Pump") == 9


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for target in re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8")):
            assert "://" in target or (page.parent / target).exists(), (page.name, target)


def test_each_help_has_an_example_that_parses():
    for name, command in cli.commands.items():
        text = command.get_help(click.Context(command, terminal_width=100))
        assert text.index("Example") < text.index("Main options") < text.index("--seed")
        command.make_context(name, shlex.split(re.search(f"vqtools {name} (.*)", text)[1]))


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
    assert (tmp_path / "vqtools" / "report" / "html" / "page.html").exists()
    python(ROOT / "examples" / "make_samples.py", "demo", cwd=tmp_path, check=True)
    where = python("-c", "import vqtools; print(vqtools.__file__)", cwd=tmp_path)
    assert where.stdout.startswith(str(tmp_path))
    done = python("-m", "vqtools", "outliers", "demo/readings.csv", cwd=tmp_path)
    assert "temperature is 112" in done.stdout, done.stderr
