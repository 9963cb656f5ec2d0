"""Timing, and printing Markdown tables."""

import time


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
