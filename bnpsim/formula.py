"""Covariates from a formula such as `age + C(stage) * log(dose)`.

Formulaic evaluates a formula as Python. Here each column first gets a plain alias, so that names like `ph.ecog` and
`lambda` work, and only the listed functions get through, so that a formula from a stored file can run nothing else.
"""

import re
import warnings
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bnpsim.arrays import Floats
from bnpsim.columns import MAX_COVARIATES, listed
from bnpsim.errors import InputError

_FUNCTIONS = {name: name for name in ("C", "I", "log", "log2", "log10", "exp", "center", "scale", "poly", "bs")}
_FUNCTIONS |= {"Treatment": "Treatment", "contr.treatment": "Treatment", "factor": "C", "as.factor": "C"}
_FUNCTIONS |= {"sqrt": "sqrt", "log1p": "log1p"}
_TOKEN = re.compile(
    r"""(?P<quote>['"])(?P<text>[^\\'"`]*)(?P=quote)
      | (?P<plain>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.]) | (?:True|False)\b | [a-z_]+\s*=(?!=)
                | [-+*/:^()\[\]<>=!,\s])
      | (?:np\.)?(?P<function>[^\W\d][\w.]*)\s*(?=\()
      | `(?P<quoted>[^`]+)` | (?P<column>[^\W\d][\w.]*) | (?P<other>.)""",
    re.VERBOSE,
)
_ALIAS = re.compile(r"column_(\d+)_")


class Formula:
    """`columns` are the names that it uses, and `categorical` those that it wraps in C()."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.columns: list[str] = []
        self.categorical: set[str] = set()
        self.aliased = ""
        depth = 0
        for token in _TOKEN.finditer(text.strip().removeprefix("~")):
            depth += (token[0] in "([") - (token[0] in ")]")
            self.aliased += "+" if token[0] == "," and not depth else self._translate(token)
        if not self.columns:
            raise InputError(f"the formula {text!r} names no column")

    @classmethod
    def adding(cls, names: Any) -> Formula:
        return cls(" + ".join(f"`{name}`" for name in names))

    def _translate(self, token: re.Match[str]) -> str:
        if token["other"]:
            raise InputError(
                f"the formula {self.text!r} cannot have {token[0]!r}. List the covariates alone, as in "
                "age + C(stage), with backticks around a name that has spaces or signs"
            )
        if token["function"]:
            if token["function"] not in _FUNCTIONS:
                raise InputError(f"a formula cannot use {token['function']}(); it can use {', '.join(_FUNCTIONS)}")
            return _FUNCTIONS[token["function"]]
        name = token["quoted"] or token["column"]
        if not name:
            return token["plain"] or f" {token['text']!r} "
        if name not in self.columns:
            self.columns.append(name)
        if self.aliased.rstrip().endswith("C("):
            self.categorical.add(name)
        return f"column_{self.columns.index(name)}_"


class Design:
    """A formula applied to `table`. `matrix` has no intercept, and no indicator for a category's reference level."""

    def __init__(self, formula: Formula, table: pd.DataFrame) -> None:
        self.formula = formula
        self.table = pd.DataFrame({name: _prepared(formula, name, table[name]) for name in formula.columns})

    @property
    def matrix(self) -> pd.DataFrame:
        built = self._built
        if "Intercept" not in built.columns:
            raise InputError("leave - 1 and + 0 out of the formula: the baseline hazard is the intercept")
        if built.shape[1] == 1:
            raise InputError(f"the formula {self.formula.text!r} leaves no covariate")
        matrix = pd.DataFrame(built).drop(columns="Intercept")
        return matrix.rename(columns=lambda name: self._readable(name).replace("[T.", "["))

    @property
    def references(self) -> dict[str, str]:
        """The level that each category's indicators are compared with."""
        names = " ".join(self._built.columns)
        references = {}
        for factor, state in self._built.model_spec.factor_contrasts.items():
            omitted = [level for level in state.levels if f"{factor}[T.{level}]" not in names]
            if len(omitted) == 1:
                references[self._readable(str(factor))] = str(omitted[0])
        return references

    def encode(self, values: Mapping[str, Any]) -> Floats:
        """The row of `matrix` for a subject with these values of the table's columns."""
        if set(values) != set(self.table.columns):
            raise InputError(f"give a value for each of {listed(self.formula.columns)}, not for {listed(list(values))}")
        row = pd.DataFrame({name: _like(name, values[name], column) for name, column in self.table.items()})
        encoded = self._evaluate(self._built.model_spec, row).drop(columns="Intercept").to_numpy(dtype=float)[0]
        if not np.isfinite(encoded).all():
            raise InputError(f"the formula {self.formula.text!r} is not finite at {dict(values)}")
        return encoded

    def __reduce__(self) -> tuple[Any, ...]:
        return Design, (self.formula, self.table)

    @cached_property
    def _built(self) -> Any:
        return self._evaluate(self.formula.aliased, self.table)

    def _evaluate(self, spec: Any, table: pd.DataFrame) -> Any:
        from formulaic import model_matrix
        from formulaic.errors import DataMismatchWarning, FormulaicError

        aliased = table.set_axis([f"column_{index}_" for index in range(table.shape[1])], axis=1)
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                warnings.simplefilter("error", DataMismatchWarning)
                return model_matrix(spec, aliased, context={"sqrt": np.sqrt, "log1p": np.log1p}, na_action="ignore")
        except (FormulaicError, DataMismatchWarning, SyntaxError, TypeError, ValueError) as error:
            reason = self._readable(str(error).splitlines()[0])
            raise InputError(
                f"cannot use the formula {self.formula.text!r} (a name with spaces needs backticks): {reason}"
            ) from None

    def _readable(self, text: str) -> str:
        return _ALIAS.sub(lambda alias: self.formula.columns[int(alias[1])], text)


def _prepared(formula: Formula, name: str, column: pd.Series) -> Any:
    if column.dtype.kind in "mM":
        raise InputError(f"covariate {name} holds dates or durations; give numbers")
    if column.dtype.kind in "iufb" and name not in formula.categorical:
        return column.to_numpy(dtype=float, copy=True)
    if column.dtype.kind == "f" and (column % 1 == 0).all():
        column = column.astype(np.int64)
    if column.dtype == object:
        column = column.astype(str)
    categories = pd.Categorical(column).remove_unused_categories()
    if not 2 <= len(categories.categories) <= MAX_COVARIATES:
        raise InputError(
            f"a category needs from 2 to {MAX_COVARIATES} levels, but {name} has {len(categories.categories):,}: "
            + listed(categories.categories, most=5)
        )
    return categories


def _like(name: str, value: Any, column: pd.Series) -> Any:
    """A column of one value, of the same kind as `column`."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        for level in column.cat.categories:
            if level == value or str(level) == str(value):
                return pd.Categorical([level], dtype=column.dtype)
        raise InputError(f"{name} has no level {value!r}; it has {listed(column.cat.categories)}")
    try:
        return [float(value)]
    except TypeError, ValueError:
        raise InputError(f"{name} must be a number, not {value!r}") from None
