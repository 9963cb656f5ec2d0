"""The `vqtools` command. Its modules import the library only once a command runs."""

import gc
import os
import signal
import sys
import warnings

import click

from vqtools import __version__
from vqtools.cli.assign import assign
from vqtools.cli.cluster import cluster
from vqtools.cli.common import INTERRUPTED
from vqtools.cli.compare import compare
from vqtools.cli.compress import compress
from vqtools.cli.decompress import decompress
from vqtools.cli.dedup import dedup
from vqtools.cli.drift import drift
from vqtools.cli.outliers import outliers
from vqtools.cli.quantize import quantize
from vqtools.cli.search import search


@click.group(
    commands=[
        quantize,
        dedup,
        outliers,
        drift,
        cluster,
        assign,
        compare,
        compress,
        search,
        decompress,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(__version__, prog_name="vqtools")
def cli() -> None:
    """Image quantization, near-duplicates, outliers, drift, segments and compression, by k-means.

    Exit codes: 0 done, 1 bad input, 2 bad usage, 3 a requested check failed.
    """


class _NoPandas:
    """pyarrow imports pandas wherever it is installed, which takes longer than a small command."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas" and "torch" not in sys.modules:  # An encoder's libraries ask for it.
            raise ModuleNotFoundError(name, name=name)


def main() -> None:
    """Run as a process of its own."""
    sys.meta_path.insert(0, _NoPandas())
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Jobs bring their own threads.
    warnings.filterwarnings("ignore", module="PIL")  # On size, and on metadata that we drop.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(50_000)  # Imports make many objects and no garbage.
    try:
        cli(prog_name="vqtools")
    except SystemExit as stop:
        gc.freeze()  # Collecting at exit would take as long as a small job.
        if stop.code != INTERRUPTED:
            raise
        from vqtools.runtime.atomic import discard_unfinished

        discard_unfinished()
        os._exit(INTERRUPTED)  # Without waiting for libraries' threads to finish their work.
