"""Numba decorators with a cache that is safe.

Numba's own cache misses an edit to a callee in another file, and takes no lock. Here the cache folder is named
by the compiled sources in the function's folder and in this one, so compiled code may call only those.
"""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from filelock import FileLock
from numba.core.compiler_lock import global_compiler_lock
from platformdirs import user_cache_path

_OPTIONS: Any = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# Reference counts on array arguments would cost more than most of these functions' work.
_CALLEE: Any = {**_OPTIONS, "_nrt": False, "no_cpython_wrapper": True}
INLINE_OPTIONS: Any = {**_CALLEE, "forceinline": True}


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile an entry point that Python calls. It releases the GIL, and is cached on disk."""
    folder = _cache_folder(Path(function.__code__.co_filename).parent)
    if folder is None:
        return cast(Function, numba.njit(**_OPTIONS)(function))
    settings: Any = numba.config
    users_folder, settings.CACHE_DIR = settings.CACHE_DIR, str(folder)
    try:
        dispatcher = numba.njit(cache=True, **_OPTIONS)(function)
    finally:
        settings.CACHE_DIR = users_folder
    compile_unlocked = dispatcher.compile
    lock_path = folder / f"{function.__module__}.{function.__name__}.lock"

    def compile_locked(signature: Any) -> Any:
        with global_compiler_lock, FileLock(lock_path):
            return compile_unlocked(signature)

    dispatcher.compile = compile_locked
    return cast(Function, dispatcher)


def callee[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only compiled code calls. It may not allocate or return an array."""
    return cast(Function, numba.njit(**_CALLEE)(function))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A `callee` that is copied into each caller, for the innermost loops."""
    return cast(Function, numba.njit(**INLINE_OPTIONS)(function))


@cache
def _cache_folder(source_folder: Path) -> Path | None:
    """None where nothing can be written: each process then compiles for itself."""
    digest = hashlib.sha256(numba.__version__.encode())
    for path in sorted({*source_folder.glob("*.py"), *Path(__file__).parent.glob("*.py")}):
        source = path.read_bytes()
        if b"numerics.jit" in source or b"numba" in source:
            digest.update(source)
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("bnpsim")) / digest.hexdigest()[:16]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None
