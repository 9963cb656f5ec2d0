"""Reports: one self-contained page about a result, for a reader who doesn't know k-means."""

import os
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from vqtools.errors import require
from vqtools.runtime import progress
from vqtools.runtime.atomic import atomic_write
from vqtools.runtime.blas import own_threads

# By name, so that one workflow's report does not import the others.
_PAGES = {
    "Batch": "images",
    "Compressed": "compression",
    "Drift": "drift",
    "Duplicates": "duplicates",
    "Outliers": "outliers",
    "Segmentation": "segments",
}


def write_report(
    result: Any,
    path: str | os.PathLike[str],
    settings: Mapping[str, Any] | None = None,
    command: str | None = None,
) -> None:
    """Write the page for a workflow's result. It ends with any `command` and `settings`."""
    from vqtools.report.html.page import render

    kind = type(result).__name__
    require(kind in _PAGES, f"There is no report for a {kind}, only for {', '.join(_PAGES)}.")
    with own_threads(None), progress.stage("Writing the report"):
        page = import_module(f"{__name__}.{_PAGES[kind]}").page_of(result)
        text = render(page, settings or {}, command)
        with atomic_write(Path(path)) as file:
            file.write(text.encode())
