"""Running tasks on a cluster of Dask workers."""

import os
import pickle
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from bnpsim.errors import InputError
from bnpsim.study.backends import Backend, Work
from bnpsim.study.fingerprints import OwnFiles
from bnpsim.study.plan import Plan, require_same_environment
from bnpsim.study.tasks import Result, Task

_SCHEDULER_WAIT = 30
_QUEUE_WAIT = 3600


@contextmanager
def distributed(plan: Plan) -> Iterator[Backend]:
    execution = plan.execution
    wait = execution.wait_seconds or (_SCHEDULER_WAIT if execution.scheduler else _QUEUE_WAIT)
    with _connect(plan, wait) as client:

        def run(work: Work, tasks: Sequence[Task], keep: Callable[[Result], None]) -> None:
            checked = partial(_on_worker, work, plan.fit_code, plan.libraries, plan.own_files)
            _gather(client, checked, tasks, keep, wait)

        yield run


@contextmanager
def _connect(plan: Plan, wait: float) -> Iterator[Any]:
    try:
        import dask_jobqueue
        from distributed import Client
    except ImportError:
        raise InputError('execution: a Dask cluster needs the extra "cluster": pip install ".[cluster]"') from None
    with ExitStack() as stack:
        target: Any = plan.execution.scheduler
        try:
            if queue := plan.execution.jobqueue:
                start = {name.lower(): value for name, value in vars(dask_jobqueue).items()}[f"{queue.cluster}cluster"]
                target = stack.enter_context(start(**queue.options))
                target.scale(jobs=queue.jobs)
            client = stack.enter_context(Client(target, timeout=min(wait, _SCHEDULER_WAIT), set_as_default=False))
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"execution: cannot reach or start the Dask scheduler: {error}") from None
        yield client


def _gather(client: Any, work: Work, tasks: Sequence[Task], keep: Callable[[Result], None], wait: float) -> None:
    from distributed import as_completed

    def unpack_and_run(call: bytes) -> bytes:
        """Local, so that it travels by value: a worker would die of a task that it could not unpickle."""
        return pickle.dumps(pickle.loads(call)())

    waiting, running = list(reversed(tasks)), as_completed(loop=client.loop)
    threads, last_seen, last_asked = 0, time.monotonic(), float("-inf")
    while waiting or not running.is_empty():
        if time.monotonic() > last_asked + 1:
            last_asked = time.monotonic()
            threads = _worker_threads(client, wait)
            last_seen = last_asked if threads else last_seen
            if last_asked > last_seen + wait:
                raise InputError(f"the Dask scheduler has had no workers for {wait:g} s (execution.wait_seconds)")
        while waiting and running.count() < 4 * threads:
            call = pickle.dumps(partial(work, waiting.pop()))
            running.add(client.submit(unpack_and_run, call, key=f"fit-{os.urandom(8).hex()}"))
        finished = running.next_batch(block=False) if running.has_ready() else []
        for future in sorted(finished, key=lambda future: future.status != "finished"):
            try:
                keep(pickle.loads(future.result(timeout=wait)))
            except InputError, MemoryError:
                raise
            except Exception as error:
                if future.status == "finished":
                    raise
                raise InputError(
                    f"the Dask cluster could not run a fit ({type(error).__name__}: {str(error)[:300]}). "
                    "Its workers need the same bnpsim as this run, and enough memory"
                ) from None
        if not finished:
            time.sleep(0.02)


def _worker_threads(client: Any, wait: float) -> int:
    try:
        return sum(client.nthreads(callback_timeout=wait).values())
    except Exception as error:
        raise InputError(f"the Dask scheduler stopped answering ({type(error).__name__})") from None


def _on_worker(work: Work, code: dict[str, str], libraries: dict[str, str], own_files: OwnFiles, task: Task) -> Result:
    import scipy.linalg  # noqa: F401  (its own BLAS must be loaded to be limited)
    from threadpoolctl import threadpool_limits

    require_same_environment(code, libraries, "a Dask worker")
    threadpool_limits(1)
    with _serving(own_files):
        return work(task)


_turn = threading.Condition()
_served: list[OwnFiles] = []


@contextmanager
def _serving(own_files: OwnFiles) -> Iterator[None]:
    """A worker's threads share its modules, so studies with different Python files take turns."""
    with _turn:
        _turn.wait_for(lambda: all(other == own_files for other in _served))
        own_files.use()
        _served.append(own_files)
    try:
        yield
    finally:
        with _turn:
            _served.pop()
            _turn.notify_all()
