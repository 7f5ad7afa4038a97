"""These functions check users' arguments. Each returns the clean value or says what is allowed."""

import inspect
import math
import reprlib
from collections.abc import Callable, Collection, Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

MAX_DIM = 4096
MAX_ARMS = 4096
MAX_HORIZON = 10**12
MAX_COPIES = 2**20
MAX_TABLE = 2**25  # entries in any one table: cells × arms, copies × (dim + arms), ...
MAX_REWARD = 1e100  # its square still sums safely


def refusal(name: str, allowed: str, value: object) -> str:
    return f"{name} must be {allowed}, got {reprlib.repr(value)}"


def integer(name: str, value: Any, low: int, high: float = math.inf) -> int:
    if type(value) is int and low <= value <= high:
        return value
    allowed = f"an integer from {low} " + ("up" if high == math.inf else f"to {high:,}")
    is_whole_float = isinstance(value, float) and value.is_integer()  # horizon=1e6
    if isinstance(value, bool) or not (isinstance(value, Integral) or is_whole_float):
        raise TypeError(refusal(name, allowed, value))
    if not low <= value <= high:
        raise ValueError(refusal(name, allowed, value))
    return int(value)


def number(name: str, value: object, low: float, high: float, *, above: bool = False) -> float:
    """Check for a real number in [low, high], or in (low, high] with `above`."""
    allowed = f"a number in {'(' if above else '['}{low:g}, {high:g}]"
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(refusal(name, allowed, value))
    if not low <= float(value) <= high or (above and value == low):
        raise ValueError(refusal(name, allowed, value))
    return float(value)


def positive(name: str, value: object, high: float = MAX_REWARD) -> float:
    return number(name, value, 0, high, above=True)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(refusal(name, "True or False", value))
    return bool(value)


def one_of(name: str, value: object, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(refusal(name, "one of " + ", ".join(options), value))
    return value


def numbers(name: str, value: object) -> np.ndarray:
    """Convert the value to a C-ordered float64 array of finite numbers."""
    allowed = f"an array of finite numbers, at most {MAX_REWARD:g} in size"
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(refusal(name, f"{allowed}, with rows of one length", value)) from None
    if array.dtype.kind not in "biuf":
        raise TypeError(refusal(name, allowed, value))
    array = np.asarray(array, np.float64, order="C")
    if array.size and not -MAX_REWARD <= array.min() <= array.max() <= MAX_REWARD:
        raise ValueError(refusal(name, allowed, float(array[~(abs(array) <= MAX_REWARD)][0])))
    return array


def table_fits(what: str, entries: int, remedy: str) -> None:
    if entries > MAX_TABLE:
        raise ValueError(
            f"{what} would need about 10^{math.log10(entries):.1f} table entries; "
            f"the limit is {MAX_TABLE:,}. {remedy}"
        )


def keywords(function: Callable[..., Any]) -> dict[str, Any]:
    """Return the named parameters of a function or class, with their defaults."""
    return {
        name: parameter.default
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
    }


def takes(function: Callable[..., Any], index: int, name: str) -> bool:
    """Say whether the function's positional parameter at `index` is required or has this name."""
    return any(
        parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
        and (parameter.default is parameter.empty or parameter.name == name)
        for parameter in list(inspect.signature(function).parameters.values())[index : index + 1]
    )


def result_of(name: str, function: Callable[..., Any], *inputs: Any, where: str = "") -> np.ndarray:
    """Call a user's function, and copy its result into an array of finite numbers."""
    try:
        result = function(*inputs)
    except Exception as error:
        raise ValueError(f"{name} raised {type(error).__name__}{where}: {error}") from error
    return numbers(f"the result of {name}", result).copy()


def known_keywords(owner: str, given: Iterable[str], valid: Collection[str]) -> None:
    for name in given:
        if name not in valid:
            raise TypeError(
                f"{owner} has no parameter {name!r}; valid names: {', '.join(valid) or 'none'}"
            )
