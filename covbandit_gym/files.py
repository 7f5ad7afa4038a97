"""Both packages expand a user's path, and write to it, through these functions."""

import os
import secrets
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path

FilePath = str | os.PathLike[str]


def expanded(path: FilePath) -> Path:
    """Return the path with a leading `~` replaced by the home folder."""
    return Path(os.path.expanduser(path))  # noqa: PTH111  (Path's own raises on "~draft.csv")


def write_atomically(path: FilePath, content: bytes) -> Path:
    """Write a file whole or not at all, and return its expanded path.

    A symbolic link is written through. An existing file keeps its mode, and where the system
    allows it its owner.
    """
    path = expanded(path)
    old = path.stat() if path.exists() else None
    if old and not path.is_file():  # a pipe or a device cannot be replaced
        path.write_bytes(content)
        return path
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    opener = partial(os.open, mode=old.st_mode & 0o600 if old else 0o666)
    try:
        with open(draft, "xb", opener=opener) as file:
            file.write(content)
            if old:
                file.flush()
                os.fsync(file.fileno())  # or a power cut could leave neither the old nor the new
                with suppress(OSError, AttributeError):  # Windows has no chown
                    os.chown(draft, -1, old.st_gid)  # first, as more users may set the group
                    os.chown(draft, old.st_uid, -1)
                shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    return path
