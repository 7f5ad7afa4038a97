"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into advice on how to install the extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error.name} is missing. Install the {extra} extra: in a clone of covbandit-gym, "
            f'run pip install ".[{extra}]"',
            name=error.name,
        ) from error
