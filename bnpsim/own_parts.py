"""The Python files that a study names.

A study reads them once, and every process runs that text: an edit cannot reach a run that has begun, and a
worker needs no access to the files. A file may import the files beside it.
"""

import hashlib
import linecache
import sys
import threading
import traceback
from collections.abc import Mapping
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any

from bnpsim.errors import InputError


def is_own(spec: object) -> bool:
    return isinstance(spec, Mapping) and spec.get("type") == "python"


class _Sources(MetaPathFinder, Loader):
    """Source text by its path from the study's folder. `importable` maps a module's name to such a path."""

    def __init__(self, folder: Path, texts: Mapping[str, str], importable: Mapping[str, str]) -> None:
        self.folder, self.texts, self.importable = folder, dict(texts), dict(importable)
        self.loaded: list[str] = []

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, origin=self.importable[name]) if name in self.importable else None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ and module.__spec__.origin
        text = self.texts[module.__spec__.origin]
        module.__file__ = path = str(self.folder / module.__spec__.origin)
        self.loaded.append(module.__name__)
        linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)
        exec(compile(text, path, "exec", dont_inherit=True), module.__dict__)

    def module(self, file: str) -> ModuleType:
        name = "bnpsim_own_" + hashlib.sha256(file.encode()).hexdigest()[:12]
        if name not in sys.modules:
            sys.modules[name] = module_from_spec(ModuleSpec(name, self, origin=file))
            try:
                self.exec_module(sys.modules[name])
            except BaseException:
                del sys.modules[name]
                raise
        return sys.modules[name]


_sources = _Sources(Path(), {}, {})
_loading = threading.RLock()


def use(folder: Path, texts: Mapping[str, str], imported: Mapping[str, list[str]]) -> None:
    """Serve these files from now on. `imported` lists, for each file, those beside it that it imports."""
    global _sources
    importable = {PurePosixPath(file).stem: file for files in imported.values() for file in files}
    with _loading:
        if (_sources.folder, _sources.texts) == (folder, texts):
            return
        for name in _sources.loaded:
            sys.modules.pop(name, None)
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not _sources]
        _sources = _Sources(folder, texts, importable)
        sys.meta_path.insert(0, _sources)


def edition() -> object:
    """What changes whenever the files in use do. A cache of built parts must have it in its key."""
    return _sources


def load(file: object, name: object) -> Any:
    """The class or function `name` in `file`."""
    if not isinstance(file, str) or not isinstance(name, str):
        raise InputError("type: python needs a file, such as parts.py, and the name of a function or class in it")
    if file not in _sources.texts:
        raise InputError(f"file: {file} is no part of the study in use")
    try:
        with _loading:
            module = _sources.module(file)
    except (Exception, SystemExit) as error:
        raise InputError(f"file: {file} cannot be run: {explain(error)}") from None
    if not hasattr(module, name):
        raise InputError(f"name: {file} defines no {name!r}")
    return getattr(module, name)


def explain(error: BaseException) -> str:
    """An error in one line, with the last line of a user's file that led to it."""
    paths = {str(_sources.folder / file): file for file in _sources.texts}
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in paths]
    place = f" ({paths[frames[-1].filename]}, line {frames[-1].lineno})" if frames else ""
    return " ".join(f"{type(error).__name__}: {error}".split())[:500] + place
