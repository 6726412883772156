"""What the text in a column means: a missing value, a number in either decimal style, or a label."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from bnpsim.arrays import Flags
from bnpsim.columns import Origin
from bnpsim.errors import InputError

_MISSING = ("", ".", "?", "na", "n/a", "nan", "null", "<na>", "#n/a", "#na", "#value!", "#div/0!", "#ref!", "#num!")
_SPACES = " \u00a0\u202f'\u2019"
_PLAIN = r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|(?i:inf|infinity))"
_STYLES = {
    ".": rf"{_PLAIN}|[-+]?[1-9][0-9]{{0,2}}(?:[,{_SPACES}][0-9]{{3}})+(?:\.[0-9]*)?",
    ",": _PLAIN.replace(r"\.", ",") + rf"|[-+]?[1-9][0-9]{{0,2}}(?:[.{_SPACES}][0-9]{{3}})+(?:,[0-9]*)?",
}
_DATE = re.compile(r"\d{1,4}[-/.]\w{1,3}[-/.]\d{1,4}|\d+:\d\d")
# AA, Aa and aa differ only in case, and are three genotypes.
_GENOTYPE = re.compile(r"(?:([a-z])/?\1)+")


def is_text(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column) in ("string", "mixed", "mixed-integer")


def tidy(column: pd.Series) -> pd.Series:
    """Text without its outer spaces, and with each spelling of "missing" made a missing value."""
    if not is_text(column):
        return column
    text = column.astype("string[pyarrow]").str.strip().str.replace("\u2212", "-").str.replace("\0", "")
    return text.mask(text.str.lower().isin(_MISSING))


class NumberReader:
    """Reads text columns as numbers. A value like 1.234 could be in either style, so other values must decide."""

    def __init__(self, columns: Mapping[str, pd.Series], origin: Origin, separator: str | None, decimal: str | None):
        if decimal not in (None, *_STYLES):
            raise InputError(f"decimal (--decimal) must be '.' or ',', not {decimal!r}")
        self.columns, self.origin, self.separator, self.decimal = columns, origin, separator, decimal
        self.fits = {
            name: {mark: _matching(column, style) for mark, style in _STYLES.items()}
            for name, column in columns.items()
            if is_text(column)
        }

    def share(self, name: str) -> float:
        """How much of a text column, leaving out what is missing, looks like numbers."""
        return (self.fits[name]["."] | self.fits[name][","]).sum() / max(self.columns[name].count(), 1)

    def read(self, name: str, remedy: str = "") -> pd.Series:
        column = self.columns[name]
        if name not in self.fits:
            return column
        mark = self.decimal or self._decimal_mark(name)
        faulty = column.notna().to_numpy() & ~self.fits[name][mark]
        if faulty.any():
            value = column[faulty].iloc[0]
            if _DATE.match(value):
                remedy = "Give the time since each subject's start, as a number, in place of a date"
            elif any(fits[faulty][0] for fits in self.fits[name].values()):
                remedy = f"The column is read with {mark!r} as its decimal mark"
            elif faulty.sum() == 1 and not remedy and (faulty[0] or faulty[-1]):
                remedy = "If that row holds units, a total or a note, delete it"
            self.origin.refuse(faulty, f"column {name} has {value[:40]!r}, which is not a number", remedy)
        digits = column.str.replace(f"[{_SPACES}{'.' if mark == ',' else ','}]", "", regex=True).str.replace(",", ".")
        return pd.Series(digits.astype("float64[pyarrow]").to_numpy(dtype=float, na_value=np.nan))

    def _votes(self, name: str) -> int:
        """Positive where more values need a decimal point than a decimal comma."""
        return int(self.fits[name]["."].sum() - self.fits[name][","].sum())

    def _decimal_mark(self, name: str) -> str:
        if votes := self._votes(name):
            return "." if votes > 0 else ","
        column, either = self.columns[name], self.fits[name]["."] & self.fits[name][","]
        commas, points = (either & _matching(column, f".*[{mark}].*") for mark in ",.")
        others = {np.sign(self._votes(other)) for other in self.fits if self.share(other) == 1} - {0}
        if len(others) == 1:
            return "," if others == {-1} and (commas.any() or self.separator not in (",", None)) else "."
        # Points are decimal unless the file hints otherwise: by semicolons, or by 90 beside 1.400 among tabs.
        hinted = self.separator == ";" or (self.separator == "\t" and (either & ~points).any())
        doubtful = commas | (points & hinted)
        if doubtful.any():
            reason = f"column {name} has {column[doubtful].iloc[0]!r}, whose mark could be for decimals or thousands"
            self.origin.refuse(doubtful, reason, "Name the decimal mark with decimal (--decimal): '.' or ','")
        return "."


def _matching(column: pd.Series, pattern: str) -> Flags:
    return column.str.fullmatch(f"(?:{pattern})").to_numpy(dtype=bool, na_value=False)


def as_labels(column: pd.Series) -> tuple[pd.Series, list[str]]:
    """Categories in natural order, with spellings that differ in case or spacing merged; and a note for each merge."""
    if not is_text(column):
        return column.astype("category").cat.remove_unused_categories(), []
    counts = column.value_counts()
    spellings = counts.index.str.normalize("NFC").str.replace(r"\s+", " ", regex=True)
    commonest: dict[str, str] = {}
    labels, notes = {}, []
    for raw, spelling in zip(counts.index, spellings, strict=True):
        key = spelling if _GENOTYPE.fullmatch(spelling.casefold()) else spelling.casefold()
        labels[raw] = commonest.setdefault(key, spelling)
        if labels[raw] != spelling:
            notes.append(f"The label {spelling!r} is read as {labels[raw]!r}.")
    order = sorted(commonest.values(), key=_natural_order)
    return pd.Series(pd.Categorical(column.map(labels), categories=order)), notes


def _natural_order(label: str) -> tuple[list[str | int], str]:
    parts = re.split("([0-9]{1,18})", label.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], label
