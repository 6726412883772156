"""What the package raises, and the checks that parameters share."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral, Real


class InputError(ValueError):
    """A user's mistake. The command line prints the message, and no traceback."""


class ConvergenceWarning(UserWarning):
    """Sampling reached its cap before the chains agreed."""


@contextmanager
def under(key: str) -> Iterator[None]:
    """Put `key` before the message of any mistake found inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{key}: {error}") from None


def require_number(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value!r}")
    return float(value)


def require_positive(name: str, value: object) -> float:
    number = require_number(name, value)
    if number <= 0:
        raise InputError(f"{name} must be positive, not {value!r}")
    return number


def require_non_negative(name: str, value: object) -> float:
    number = require_number(name, value)
    if number < 0:
        raise InputError(f"{name} must not be negative, not {value!r}")
    return number


def require_probability(name: str, value: object) -> float:
    number = require_number(name, value)
    if not 0 < number < 1:
        raise InputError(f"{name} must lie between 0 and 1, not {value!r}")
    return number


def require_count(name: str, value: object, most: int, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")
    return int(value)
