"""What the commands share: options, and the handling of errors."""

import json
import logging
import shlex
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import wraps
from pathlib import Path
from typing import Any

import click

from vqtools.errors import InputError, OptionError, explain, require
from vqtools.report.summary import Summary, printable

BAD_INPUT, CHECK_FAILED, INTERRUPTED = 1, 3, 130

Command = Callable[..., Any]
FILE = click.Path(path_type=Path)


def _together(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _names(context: Any, option: Any, given: Sequence[str]) -> list[str]:
    return [name.strip() for names in given for name in names.split(",") if name.strip()]


def _weights(context: Any, option: Any, given: Sequence[str]) -> dict[str, float]:
    try:
        return {name.strip(): float(weight) for name, weight in (n.rsplit("=", 1) for n in given)}
    except ValueError:
        raise click.BadParameter("write it as COLUMN=W, such as amount=2.") from None


table_output = click.option(
    "-o", "--output", type=FILE, help="Write the results: .csv, .parquet or .jsonl."
)
report_option = click.option(
    "--report", type=FILE, metavar="FILE.html", help="Write a page to read."
)
reading_options = _together(
    click.option(
        "--columns",
        multiple=True,
        callback=_names,
        metavar="A,B",
        help="Use just these columns; * is a wildcard.",
    ),
    click.option(
        "--ignore", multiple=True, callback=_names, metavar="A,B", help="Leave these columns out."
    ),
    click.option("--vector", metavar="COLUMN", help="The column of vectors, if there are several."),
    click.option("--text", metavar="COLUMN", help="Embed this column of text."),
    click.option(
        "--encoder", metavar="MODEL", help="Embed it with this model or folder, in place of TF-IDF."
    ),
    click.option("--array", metavar="NAME", help="The array of an .npz, or sheet of an .xlsx."),
    click.option("--encoding", metavar="NAME", help="Of text that is not UTF-8 or UTF-16."),
    click.option(
        "--decimal",
        type=click.Choice([".", ","]),
        help="The decimal mark, if a file leaves it open.",
    ),
)
feature_options = _together(
    click.option(
        "--scale",
        type=click.Choice(["auto", "standard", "robust", "minmax", "l2", "none"]),
        default="auto",
        help="How to scale columns. auto leaves embeddings as they are.",
    ),
    click.option(
        "--weight",
        multiple=True,
        callback=_weights,
        metavar="COLUMN=W",
        help="Count a column W times as much. Repeat it for others.",
    ),
    click.option(
        "--log",
        multiple=True,
        callback=_names,
        metavar="A,B",
        help="Use these columns' logarithms.",
    ),
    click.option("--id", metavar="COLUMN", help="The column that names rows. It is not measured."),
    click.option(
        "--date-order", type=click.Choice(["dmy", "mdy"]), help="If a file leaves it open."
    ),
    click.option("--save-model", type=FILE, help="Save a model, to use on later data."),
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on this Dask cluster's workers."
)
scale_options = _together(
    click.option(
        "--memory", metavar="SIZE", help="Working memory, such as 2GB.  [default: most of it]"
    ),
    click.option(
        "--work-dir", type=FILE, metavar="FOLDER", help="Keep working files here, to resume from."
    ),
    scheduler_option,
)
model_options = _together(
    click.option(
        "-k", type=click.IntRange(1), metavar="N", help="Number of clusters.  [default: up to 8]"
    ),
    feature_options,
)


def workflow(body: Callable[..., tuple[Summary, int]]) -> Command:
    """Make a command of `body`, which returns a summary and an exit code."""

    @_together(
        click.option("--force", is_flag=True, help="Replace existing outputs."),
        click.option(
            "--json", "as_json", is_flag=True, help="Print one JSON object, not a summary."
        ),
        click.option("-q", "--quiet", is_flag=True, help="Print no summary, progress or warnings."),
        click.option(
            "--seed",
            type=click.IntRange(0),
            default=0,
            metavar="N",
            help="Fixes every random choice.",
        ),
        click.option(
            "--threads", type=click.IntRange(1), metavar="N", help="[default: one for each core]"
        ),
    )
    @wraps(body)
    def command(as_json: bool, quiet: bool, threads: int | None, **options: Any) -> None:
        try:
            summary, code = _run(body, options, quiet, threads)
        except OptionError as error:
            raise click.UsageError(printable(str(error))) from None
        except (InputError, OSError, MemoryError) as error:
            raise click.ClickException(printable(explain(error))) from None
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            sys.exit(INTERRUPTED)
        if as_json:
            click.echo(json.dumps(summary.facts))
        elif summary.lines and not quiet:
            click.echo("\n".join(map(printable, summary.lines)), err=summary.on_stderr)
        sys.exit(code)

    return command


def _run(body: Command, options: dict[str, Any], quiet: bool, threads: int | None) -> Any:
    from vqtools.report.progress_bar import progress_bar
    from vqtools.runtime.jobs import working
    from vqtools.runtime.parallel import use_threads

    log = logging.getLogger("vqtools")
    log.handlers, log.propagate = [logging.NullHandler() if quiet else _Warnings()], False
    setup = [options.pop(name, None) for name in ("memory", "work_dir", "scheduler")]
    job = working(lambda: {"job": body.__name__, **options}, *setup)
    if report := options.pop("report", None):
        _check_report(report, options)
    with nullcontext() if quiet else progress_bar(), use_threads(threads), job:
        summary, code = body(**options)
        if report:
            from vqtools.report.html import write_report

            write_report(summary.result, report, *_settings())
    return summary, code


def _check_report(path: Path, options: dict[str, Any]) -> None:
    """No input can be named so, which leaves only the outputs to collide with."""
    from vqtools.runtime.outputs import check_outputs

    require(path.suffix.lower() in (".html", ".htm"), f"Name the report .html, not {path.name}.")
    others = [value.resolve() for value in options.values() if isinstance(value, Path)]
    require(path.resolve() not in others, "Outputs need a file each.")
    check_outputs([path], [], options["force"] or options.get("skip_existing", False))


def _settings() -> tuple[dict[str, str], str]:
    """Every option that has a value, defaults too; and the command as it was typed."""
    context, settings = click.get_current_context(), {}
    for option in context.command.params:
        value = context.params[str(option.name)]
        if isinstance(value, dict):
            value = [f"{key}={each}" for key, each in value.items()]
        if isinstance(value, list | tuple):
            value = ", ".join(map(str, value)) or None
        if value is not None and value is not False:
            settings[option.opts[-1]] = "yes" if value is True else str(value)
    return settings, shlex.join(["vqtools", *sys.argv[1:]])


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Whatever stderr is just now: the progress bar stands in for it while it shows.
        print(printable(record.getMessage()), file=sys.stderr)
