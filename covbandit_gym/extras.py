"""Tell users how to install an optional dependency that is missing."""

from collections.abc import Iterator
from contextlib import contextmanager


def install_command(extra: str) -> str:
    """Return the pip command that adds an extra, wherever the package itself came from."""
    return f'pip install "covbandit-gym[{extra}]"'


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into advice on how to install the extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error.name} is missing. To add it, run {install_command(extra)}", name=error.name
        ) from error
