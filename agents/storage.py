"""Files that are whole or absent, and that tell when they have been altered."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def seal(kind: str, version: int, content: Any) -> bytes:
    """Two lines of JSON: the format with a checksum, then the content."""
    body = json.dumps(content, separators=(",", ":")).encode()
    header = {"format": kind, "version": version, "sha256": hashlib.sha256(body).hexdigest()}
    return json.dumps(header).encode() + b"\n" + body + b"\n"


def unseal(kind: str, version: int, sealed: bytes, source: object) -> Any:
    try:
        first, body = sealed.splitlines()
        header = json.loads(first)
        found = header["format"], int(header["version"])
        intact = header["sha256"] == hashlib.sha256(body).hexdigest()
    except (ValueError, KeyError, TypeError):
        raise ValueError(f"{source} is truncated, or is not a {kind} file") from None
    if found[0] != kind:
        raise ValueError(f"{source} is a {found[0]} file, not a {kind} file")
    if found[1] > version:
        raise ValueError(
            f"{source} has format version {found[1]}, and this release reads up to {version}; "
            "upgrade covbandit-gym"
        )
    if not intact:
        raise ValueError(f"{source} is damaged or was altered: its checksum does not match")
    return json.loads(body)
