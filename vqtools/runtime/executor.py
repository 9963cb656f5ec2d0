"""The one seam for chunk jobs that may leave this process: a thread pool, or a Dask client."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from vqtools.runtime import workspace
from vqtools.runtime.parallel import is_in_job, run

Item = TypeVar("Item")


def client() -> Any:
    """The one that jobs go to, or None. A job's own jobs stay where it is."""
    room = workspace.current()
    return None if room is None or is_in_job() else room.client


def spread(
    job: Callable[[Item], Any],
    items: Sequence[Item],
    take: Callable[[Item, Any], Any] = lambda item, result: result,
    far: bool = True,
) -> list[Any]:
    """Like `run`, on the workers if there are any and the work is worth sending `far`.

    `job` may run in another process, and twice, so its result is all that counts. `take` runs
    here, in any order, on each item and its result. The list has what it returns.
    """
    if far and items and (cluster := client()) is not None:
        from vqtools.runtime.remote import dispatch

        return dispatch(cluster, job, items, take)
    return run(lambda item: take(item, job(item)), items)
