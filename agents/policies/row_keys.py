"""A cell's hash depends on what the cell means, so that a trip through a CSV file keeps it."""

import math
import re
import struct
from datetime import date, timedelta
from functools import lru_cache
from hashlib import blake2b
from typing import Any

import numpy as np

from covbandit_gym.tables.cells import MISSING_MARKS, normalised, tidied
from covbandit_gym.tables.numerals import amount_in
from covbandit_gym.tables.spellings import TRUTH
from covbandit_gym.tables.times import DURATION, ISO, since_epoch, time_in
from covbandit_gym.tables.values import items_of

MASK = 2**64 - 1
MICROSECOND = timedelta(microseconds=1)
EXACT = 2.0**53  # floats below this hold integers exactly
LARGEST = float(np.finfo(np.float32).max)
# These keep equal bits of different kinds apart. A missing value's hash is 0.
INTEGER, FRACTION, MOMENT, SPAN = (0x9E3779B97F4A7C15 * kind & MASK for kind in (1, 2, 3, 4))
DIGITS = re.compile(r"[-+]?\d{1,400}")


def mixed(bits: Any) -> Any:
    """Apply SplitMix64's finaliser to an integer, or to an array of uint64. It maps 0 to 0."""
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & MASK
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & MASK
    return bits ^ bits >> 31


def in_column(hashes: Any, name: str) -> Any:
    """Return the terms that cells of this column add to their rows' keys."""
    return mixed(hashes * _salt(name) & MASK)


def cell_hash(cell: Any, decimal: str) -> int:
    """Hash a cell of a kind that `RowStore` keeps."""
    if isinstance(cell, str):
        return _text_hash(cell, decimal)
    if isinstance(cell, int):
        return (cell & MASK) ^ INTEGER if -(2**63) <= cell < 2**63 else _digest(hex(cell))
    if isinstance(cell, float):
        return _float_hash(cell)
    if isinstance(cell, date):
        return (since_epoch(cell) // MICROSECOND & MASK) ^ MOMENT
    if isinstance(cell, timedelta):
        return (cell // MICROSECOND & MASK) ^ SPAN
    if cell is None:
        return 0
    items = cell.tolist() if isinstance(cell, np.ndarray) else cell
    hashes = [cell_hash(item, ".") for item in items]
    return _digest(str(sorted(hashes) if any(isinstance(i, str) for i in items) else hashes))


def float_hashes(values: np.ndarray) -> np.ndarray:
    """Hash an array of floats that has no NaN, as `cell_hash` does each."""
    short = values.clip(-LARGEST, LARGEST).astype(np.float32)
    nearest = np.where(values == np.floor(values), values, short)
    is_whole = (nearest == np.floor(nearest)) & (abs(nearest) < EXACT)
    whole = np.where(is_whole, nearest, 0).astype(np.int64).view(np.uint64)
    fractions = short.view(np.uint32).astype(np.uint64) ^ np.uint64(FRACTION)
    return np.where(is_whole, whole ^ np.uint64(INTEGER), fractions)


def _float_hash(value: float) -> int:
    if math.isnan(value):
        return 0
    packed = struct.pack("<f", min(max(value, -LARGEST), LARGEST))
    nearest = value if value.is_integer() else struct.unpack("<f", packed)[0]
    if nearest.is_integer() and abs(nearest) < EXACT:
        return (int(nearest) & MASK) ^ INTEGER
    return int.from_bytes(packed, "little") ^ FRACTION


@lru_cache(maxsize=2**14)
def _text_hash(text: str, decimal: str) -> int:
    text = tidied(text)
    folded = TRUTH.get(text.casefold(), text.casefold())
    if folded in MISSING_MARKS or folded == "none":  # pandas reads None as missing
        return 0
    if DIGITS.fullmatch(folded):
        return cell_hash(int(folded), decimal)
    if folded in ("inf", "-inf"):
        return _float_hash(float(folded))
    if (items := items_of(text)) is not None:
        return cell_hash(items, decimal)
    if text[0].isdigit() or text[0] in "+-.,":
        if (amount := amount_in(text, decimal)) and not amount[1]:
            return _float_hash(amount[0])
        for form, kind in (ISO, MOMENT), (DURATION, SPAN):
            if (span := time_in(text, form)) is not None:
                return (span // MICROSECOND & MASK) ^ kind
    return _digest(folded)


@lru_cache(maxsize=2**14)
def _salt(name: str) -> int:
    return _digest(normalised(name)) | 1


def _digest(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=8).digest(), "little")
