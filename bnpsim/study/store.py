"""Stored replicates. A piece is a Parquet file of consecutive replicates of one cell, and is never rewritten.

Its name gives the range, the failures and a checksum, so that progress is known without opening it as a table.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from bnpsim.files import write_atomically
from bnpsim.study.fingerprints import checksum

_PIECE_NAME = re.compile(r"(\d+)-(\d+)-failed(\d+)-([0-9a-f]{16})\.parquet")


@dataclass(frozen=True)
class Piece:
    path: Path
    replicates: range
    failed: int
    checksum: str

    def read(self) -> bytes | None:
        """None if the file is damaged or gone."""
        try:
            content = self.path.read_bytes()
        except FileNotFoundError:
            return None
        return content if checksum(content) == self.checksum else None


def write_piece(folder: Path, replicates: range, failed: int, content: bytes) -> None:
    name = f"{replicates[0]:06}-{replicates[-1]:06}-failed{failed}-{checksum(content)}.parquet"
    write_atomically(folder / name, content)


def list_pieces(folder: Path, below: int) -> list[Piece]:
    """The pieces that hold any of the first `below` replicates, in order."""
    pieces = []
    for path in folder.iterdir() if folder.is_dir() else ():
        if (match := _PIECE_NAME.fullmatch(path.name)) and int(match[1]) < below:
            pieces.append(Piece(path, range(int(match[1]), int(match[2]) + 1), int(match[3]), match[4]))
    return sorted(pieces, key=lambda piece: (piece.replicates.start, piece.checksum))


def gaps(wanted: range, pieces: Iterable[Piece]) -> Iterator[range]:
    """The runs of `wanted` that none of the ordered pieces holds."""
    start = wanted.start
    for piece in pieces:
        if missing := range(start, min(piece.replicates.start, wanted.stop)):
            yield missing
        start = max(start, piece.replicates.stop)
    if start < wanted.stop:
        yield range(start, wanted.stop)


def split(replicates: range, size: int) -> Iterator[range]:
    return (replicates[start : start + size] for start in range(0, len(replicates), size))
