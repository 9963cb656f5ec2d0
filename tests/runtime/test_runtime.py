import threading

import pytest

from vqtools.runtime import progress
from vqtools.runtime.atomic import atomic_write
from vqtools.runtime.parallel import run, thread_count, use_threads


def test_jobs_run_side_by_side_and_return_in_order():
    meeting = threading.Barrier(3, timeout=30)

    def job(item):
        meeting.wait()
        return item, thread_count()

    with use_threads(3):
        assert run(job, range(6)) == [(item, 1) for item in range(6)]


def test_an_error_stops_the_remaining_jobs():
    started = []

    def job(item):
        started.append(item)
        if item == 2:
            raise KeyError(item)
        threading.Event().wait(0.01)

    with use_threads(2), pytest.raises(KeyError):
        run(job, range(1000))
    assert len(started) < 500


def test_progress_names_its_stage():
    heard = []
    with (
        progress.listen(lambda *state: heard.append(state)),
        progress.stage("Adding"),
        use_threads(1),
    ):
        run(lambda item: run(abs, [1, 2, 3]), [1, 2])
    assert heard == [("Adding", 0, 0), ("Adding", 1, 2), ("Adding", 2, 2)]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "kept"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("kept", "old")]


def test_a_replaced_file_keeps_its_permissions(tmp_path):
    path = tmp_path / "private"
    path.touch(0o600)
    with atomic_write(path) as file:
        file.write(b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)
