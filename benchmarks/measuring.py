"""Time and memory, and printing Markdown tables."""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


def table(*headings):
    print("\n| " + " | ".join(headings) + " |\n" + "| --- " * len(headings) + "|")


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def best_time(job, repeats=3):
    def once():
        start = time.perf_counter()
        job()
        return time.perf_counter() - start

    return min(once() for _ in range(repeats))


class Run(NamedTuple):
    output: bytes
    seconds: float
    megabytes: float  # The peak of private memory, which leaves out mapped files.


def measured_run(*arguments):
    """Run Python with these arguments, as a process of its own."""
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=output)
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = max([peak, *map(int, re.findall(r"RssAnon:\s*(\d+)", status))])
            time.sleep(0.005)
        seconds = time.perf_counter() - start
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, arguments)
        output.seek(0)
        return Run(output.read(), seconds, peak * 1024 / 1e6)
