"""Finding the wanted columns in a text file, a workbook, a Parquet file or a DataFrame."""

import csv
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bnpsim.columns import Origin, listed
from bnpsim.data import MAX_ROWS, require_size
from bnpsim.errors import InputError

MAX_BYTES = 2_000_000_000
MAX_WORKBOOK_BYTES = 100_000_000
_HEADER_SEARCH_ROWS = 100
# A header of one name splits the same way under all of them, and the first must then leave decimal commas alone.
_SEPARATORS = "\t;,| "
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_UNREADABLE = (".gz", ".zip", ".dta", ".sav", ".sas7bdat", ".rds", ".rda", ".rdata", ".json", ".feather", ".numbers")


@dataclass(frozen=True)
class Table:
    """`columns` has the wanted names, as the user spelled them. `header` has every name in the source."""

    columns: dict[str, pd.Series]
    header: Sequence[str]
    origin: Origin
    separator: str | None = None


def name_key(name: object) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def read_table(source: Any, wanted: Sequence[str], sheet: str | None, encoding: str | None) -> Table:
    if isinstance(source, pd.DataFrame):
        require_size(len(source))
        header = [str(name) for name in source.columns]
        positions = _positions(header, wanted, "the DataFrame")
        columns = {name: source.iloc[:, at].reset_index(drop=True) for name, at in positions.items()}
        return Table(columns, header, Origin(np.arange(1, len(source) + 1)))
    if not isinstance(source, str | Path):
        raise InputError(f"data come from a path or a pandas DataFrame, not {type(source).__name__}")
    path = Path(source).expanduser()
    suffix = path.suffix.lower()
    if suffix in _UNREADABLE:
        raise InputError(f"cannot read a {suffix} file; save {path.name} as CSV, TSV, Excel or Parquet")
    if sheet is not None and suffix not in _WORKBOOKS:
        raise InputError(f"{path.name} is not a workbook, so it has no sheet {sheet!r}")
    try:
        size, limit = path.stat().st_size, MAX_WORKBOOK_BYTES if suffix in _WORKBOOKS else MAX_BYTES
        if size > limit:
            raise InputError(f"{path.name} has {size:,} bytes; the limit is {limit:,}")
        if suffix in _WORKBOOKS:
            return _read_workbook(path, wanted, sheet)
        if suffix in (".parquet", ".pq"):
            return _read_parquet(path, wanted)
        return _read_text(path, wanted, encoding or "utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None


def _read_text(path: Path, wanted: Sequence[str], encoding: str) -> Table:
    with path.open("rb") as binary:
        lines = sum(block.count(b"\n") for block in iter(lambda: binary.read(1 << 20), b""))
    if lines > MAX_ROWS + _HEADER_SEARCH_ROWS:
        require_size(lines - 1)
    try:
        with path.open(encoding=encoding) as file:
            top = list(islice(file, _HEADER_SEARCH_ROWS))
            splits = {mark: [next(_split([line], mark), []) for line in top] for mark in _SEPARATORS}
            separator, index = _find_header(splits, wanted, path.name)
            file.seek(0)
            rows = _split(islice(file, index, None), separator)
            return _collect(rows, wanted, path.name, index + 1, separator)
    except UnicodeError:
        raise InputError(
            f"{path.name} is not {encoding.removesuffix('-sig')} text. Save it as CSV UTF-8, or name its encoding "
            "with encoding (--encoding), such as cp1252 or utf-16"
        ) from None
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r}") from None
    except csv.Error as error:
        raise InputError(f"cannot split {path.name} into cells; is a quotation mark left open? ({error})") from None


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _read_workbook(path: Path, wanted: Sequence[str], sheet: str | None) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            names = [name for name in book.sheet_names if sheet is None or name_key(name) == name_key(sheet)]
            if not names:
                raise InputError(f"{path.name} has no sheet {sheet!r}; it has {listed(book.sheet_names)}")
            sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    except CalamineError as error:
        raise InputError(f"cannot read {path.name} as a workbook: {error}") from None
    tops = {name: _as_text(found.to_python(False, _HEADER_SEARCH_ROWS)) for name, found in sheets.items()}
    fitting = [name for name, top in tops.items() if any(_matches(row, wanted) == len(wanted) for row in top)]
    if len(fitting) > 1:
        raise InputError(f"the sheets {listed(fitting)} all have these columns; choose one with sheet (--sheet)")
    name, index = _find_header(tops, wanted, path.name)
    return _collect(_as_text(sheets[name].to_python(False)[index:]), wanted, path.name, index + 1, None)


def _as_text(rows: Sequence[Sequence[Any]]) -> list[list[str]]:
    return [[_number_as_text(cell) if isinstance(cell, float) else str(cell) for cell in row] for row in rows]


def _number_as_text(number: float) -> str:
    """A fourth decimal keeps 1.234 from passing for a thousand and more, where the decimal mark is a comma."""
    text = repr(number).removesuffix(".0")
    return f"{text}0" if text[-4:-3] == "." and "e" not in text else text


def _read_parquet(path: Path, wanted: Sequence[str]) -> Table:
    from pyarrow import ArrowException, parquet

    try:
        with parquet.ParquetFile(path) as file:
            require_size(file.metadata.num_rows)
            header = file.schema_arrow.names
            found = {name: header[at] for name, at in _positions(header, wanted, path.name).items()}
            table = file.read(list(set(found.values())))
    except ArrowException as error:
        raise InputError(f"cannot read {path.name} as Parquet: {error}") from None
    columns = {name: table[stored].to_pandas() for name, stored in found.items()}
    return Table(columns, header, Origin(np.arange(1, len(table) + 1)))


def _matches(row: Sequence[str], wanted: Sequence[str]) -> int:
    keys = {name_key(cell) for cell in row}
    return sum(name_key(name) in keys for name in wanted)


def _find_header(readings: dict[str, list[list[str]]], wanted: Sequence[str], source: str) -> tuple[str, int]:
    """The reading and the row with the most wanted names. A title may use them too, so width breaks a tie."""

    def merit(place: tuple[str, int]) -> tuple[int, bool, int]:
        reading, index = place
        row = readings[reading][index]
        names = sum(bool(cell.strip()) for cell in row)
        return _matches(row, wanted), reading != " ", names

    places = [(key, index) for key, rows in readings.items() for index, row in enumerate(rows) if "".join(row).strip()]
    if not places:
        raise InputError(f"{source} is empty")
    # Spaces split a title and a name of two words as well, so they count only where the next row agrees.
    places = [(key, at) for key, at in places if key != " " or _is_spaced_header(readings, at)] or places
    return max(places, key=merit)


def _is_spaced_header(readings: dict[str, list[list[str]]], index: int) -> bool:
    widths = [sum(map(bool, row)) for row in readings[" "][index : index + 2]]
    unsplit = all(len(rows[index]) == 1 for key, rows in readings.items() if key != " ")
    return unsplit and len(widths) == 2 and widths[1] >= widths[0] > 1


def _positions(header: Sequence[str], wanted: Sequence[str], source: str) -> dict[str, int]:
    positions = {}
    for name in wanted:
        found = [at for at, cell in enumerate(header) if cell == name]
        found = found or [at for at, cell in enumerate(header) if name_key(cell) == name_key(name)]
        if not found:
            names = [repr(cell.strip()[:40]) for cell in header if cell.strip()]
            raise InputError(f"{source} has no column {name!r}; it has {listed(names, most=40)}")
        if len(found) > 1:
            raise InputError(f"{source} has {len(found)} columns named {name!r}; rename all but one")
        positions[name] = found[0]
    return positions


def _collect(
    rows: Iterable[list[str]], wanted: Sequence[str], source: str, header_row: int, separator: str | None
) -> Table:
    """The wanted cells of each row below the header that is not empty. Rows are numbered as a spreadsheet would."""
    rows = iter(rows)
    header = next(rows)
    positions = _positions(header, wanted, source)
    places = list(positions.values())
    width = len(header) - (separator == " " and not header[-1])
    cells: list[str] = []
    numbers = []
    for number, row in enumerate(rows, header_row + 1):
        text = "".join(row)
        if not text or text.isspace():
            continue
        if "\n" in text and separator and any(_holds_rows(cell, separator, width) for cell in row):
            raise InputError(f"a quotation mark in row {number} of {source} is left open, and takes in later rows")
        if len(row) != width:
            if "".join(row[width:]).strip() or (separator == " " and len(row) < width):
                raise InputError(
                    f"row {number} of {source} has {len(row)} cells, but the header has {width}. Look for a "
                    "separator inside a value, such as an unquoted decimal comma, or for a column with no name"
                )
            row += [""] * (width - len(row))
        cells += [row[at] for at in places]
        numbers.append(number)
    if not numbers:
        raise InputError(f"{source} has no rows below its header")
    require_size(len(numbers))
    columns = {name: pd.Series(cells[at :: len(places)], dtype="str") for at, name in enumerate(positions)}
    return Table(columns, header, Origin(np.arange(1, len(numbers) + 1), source, np.array(numbers)), separator)


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    """A cell may have line breaks, but whole rows inside one mean that a quotation mark was never closed."""
    return any(line and line.count(separator) == width - 1 for line in cell.split("\n")[1:])
