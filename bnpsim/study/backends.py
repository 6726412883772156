"""Running tasks on Dask: in local processes, which open no port, or on a cluster of workers."""

import multiprocessing
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from bnpsim.errors import InputError
from bnpsim.study.fingerprints import OwnFiles, require_same_code
from bnpsim.study.plan import Plan, library_versions
from bnpsim.study.tasks import Result, Task

Work = Callable[[Task], Result]
# Runs work on each task, starting them in order, and hands over each result as it comes.
Backend = Callable[[Work, Sequence[Task], Callable[[Result], None]], None]

_SCHEDULER_WAIT = 30
_QUEUE_WAIT = 3600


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


@contextmanager
def distributed(plan: Plan) -> Iterator[Backend]:
    execution = plan.execution
    wait = execution.wait_seconds or (_SCHEDULER_WAIT if execution.scheduler else _QUEUE_WAIT)
    code = {module: plan.package[module] for module in plan.fit_modules}
    with _connect(plan, wait) as client:

        def run(work: Work, tasks: Sequence[Task], keep: Callable[[Result], None]) -> None:
            checked = partial(_on_worker, work, code, plan.libraries, plan.own_files)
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


def require_same_environment(code: dict[str, str], libraries: dict[str, str], where: str) -> None:
    require_same_code(code, where)
    if (found := library_versions()) != libraries:
        raise InputError(f"{where} has the libraries {found}, and the run was planned with {libraries}")
