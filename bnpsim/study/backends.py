"""What runs tasks, and running them on Dask in local processes, which open no port."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from bnpsim.errors import InputError
from bnpsim.study.fingerprints import OwnFiles
from bnpsim.study.tasks import Result, Task

Work = Callable[[Task], Result]
# Runs work on each task, starting them in order, and hands over each result as it comes.
Backend = Callable[[Work, Sequence[Task], Callable[[Result], None]], None]


@contextmanager
def local(own_files: OwnFiles, cores: int) -> Iterator[Backend]:
    """Processes, since a replicate's Python holds the GIL. They fork before any sampler is imported."""
    import dask.local
    import dask.multiprocessing
    from dask.callbacks import Callback
    from dask.task_spec import Task as DaskTask

    with ExitStack() as stack:
        get: Callable[..., Any] = dask.local.get_sync
        if cores > 1:
            context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
            pool = stack.enter_context(ProcessPoolExecutor(cores, context, _start_worker, (own_files,)))
            get = partial(dask.multiprocessing.get, pool=pool, chunksize=1, optimize_graph=False)

        def run(work: Work, tasks: Sequence[Task], keep: Callable[[Result], None]) -> None:
            by_key = {f"task-{index:09}": task for index, task in enumerate(tasks)}
            running: set[str] = set()

            def start_in_order(graph: object, state: dict[str, Any]) -> None:
                state["ready"].sort(reverse=True)

            def finish(key: str, result: Result, graph: object, state: dict[str, Any], worker: object) -> None:
                running.discard(key)
                keep(result)
                state["cache"][key] = None  # or Dask would hold every result to the end

            try:
                with Callback(start_state=start_in_order, pretask=lambda key, *_: running.add(key), posttask=finish):
                    get({key: DaskTask(key, work, task) for key, task in by_key.items()}, list(by_key))
            except BrokenExecutor:
                cells = "; ".join(sorted({by_key[key].cell.setting for key in running}))
                raise InputError(f"a process crashed or ran out of memory, while on one of: {cells}") from None

        yield run


def _start_worker(own_files: OwnFiles) -> None:
    def end_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    own_files.use()
