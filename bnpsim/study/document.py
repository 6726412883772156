"""A study file as plain data. YAML 1.2, so `no` is text, `010` is ten, and a repeated key is an error."""

import math
import re
from collections.abc import Iterator
from datetime import date
from itertools import count
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from bnpsim.errors import InputError

MAX_BYTES = 200_000
MAX_VALUES = 100_000
MAX_DEPTH = 20
_MISPLACED_SPACE = re.compile(rb"^(?: *|[^#\n]*[:,])\xc2\xa0", re.MULTILINE)


def read_document(path: Path) -> dict[str, Any]:
    if not path.exists() or path.is_dir():
        raise InputError("no such file; `bnpsim init` writes a study to start from")
    with path.open("rb") as stream:
        content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"a study file may have at most {MAX_BYTES:,} bytes")
    if found := _MISPLACED_SPACE.search(content):
        line = content.count(b"\n", 0, found.start()) + 1
        raise InputError(f"line {line}: a no-break space, as pasted from a web page, stands for an ordinary one")
    try:
        document = YAML(typ="safe", pure=True).load(content)
    except MarkedYAMLError as error:
        raise InputError(_explain(error)) from None
    except (YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"not YAML in UTF-8: {str(error).splitlines()[0]}") from None
    if not isinstance(document, dict):
        raise InputError("a study needs the keys name, seed and experiments")
    return _plain(document, (), count())


def _explain(error: MarkedYAMLError) -> str:
    problem = str(error.problem).split(" with value")[0]
    if "'\\t'" in problem:
        problem = "YAML is indented with spaces, not tabs"
    opened = f", {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
    return f"line {error.problem_mark.line + 1}: {problem}{opened}"


def _plain(value: Any, keys: tuple[str, ...], seen: Iterator[int]) -> Any:
    """JSON data, with 1e3 and 1000.0 as 1000, so that the spelling of a number changes no seed."""
    if next(seen) > MAX_VALUES or len(keys) > MAX_DEPTH:
        raise InputError(f"a study may hold at most {MAX_VALUES:,} values, nested at most {MAX_DEPTH} deep")
    if isinstance(value, dict):
        entries = {str(key): _plain(item, (*keys, str(key)), seen) for key, item in value.items()}
        if len(entries) < len(value):
            raise InputError(f"{'.'.join(keys)}: duplicate key, once in quotes and once without")
        return entries
    if isinstance(value, list):
        return [_plain(item, (*keys, str(index)), seen) for index, item in enumerate(value)]
    if isinstance(value, float):
        if not math.isfinite(value):
            raise InputError(f"{'.'.join(keys)}: must be a finite number")
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    if isinstance(value, date):
        return value.isoformat()
    if value is None or isinstance(value, str | int):
        return value
    raise InputError(f"{'.'.join(keys)}: must be a number, text, a list or a mapping")
