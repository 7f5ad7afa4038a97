"""Write and read JSON files with a format, a version and a checksum."""

import hashlib
import json
from typing import Any


class Damaged(ValueError):
    """A stored file is not what was written."""


def seal(kind: str, version: int, content: Any) -> bytes:
    """Return two lines of JSON: the format with a checksum, then the content."""
    body = json.dumps(content, separators=(",", ":")).encode()
    header = {"format": kind, "version": version, "sha256": hashlib.sha256(body).hexdigest()}
    return json.dumps(header).encode() + b"\n" + body + b"\n"


def unseal(kind: str, newest: int, sealed: bytes, source: object) -> tuple[int, Any]:
    """Check what `seal` gave, and return the format's version and the content."""
    try:
        first, body = sealed.splitlines()
        header = json.loads(first)
        found, version = header["format"], int(header["version"])
        intact = header["sha256"] == hashlib.sha256(body).hexdigest()
    except (ValueError, KeyError, TypeError):
        raise Damaged(f"{source} is truncated, or is not a {kind} file") from None
    if found != kind:
        raise Damaged(f"{source} is a {found} file, not a {kind} file")
    if version > newest:
        raise ValueError(
            f"{source} has format version {version}, and this release reads up to {newest}; "
            "upgrade covbandit-gym"
        )
    if not intact:
        raise Damaged(f"{source} is damaged or was altered: its checksum does not match")
    return version, json.loads(body)
