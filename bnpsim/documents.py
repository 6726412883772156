"""A study's JSON files, and the version of the format that they and its stored replicates have."""

import json
from pathlib import Path
from typing import Any

from bnpsim.errors import InputError
from bnpsim.files import write_atomically

FORMAT = 1


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_atomically(path, (json.dumps({"format": FORMAT, **content}, indent=1, ensure_ascii=False) + "\n").encode())


def read_json(path: Path) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
    except FileNotFoundError, NotADirectoryError, ValueError:
        raise InputError(f"{path} is missing or damaged; `bnpsim run` writes it") from None
    if content.get("format") != FORMAT:
        raise InputError(f"{path} has format {content.get('format')}, and this version reads format {FORMAT}")
    return content
