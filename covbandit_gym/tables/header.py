"""Tell the header from the titles above it."""

from collections.abc import Sequence
from pathlib import Path

from .cells import normalised

HEADER_WITHIN = 50  # rows


def header_among(path: Path, rows: list[list[str]], names: Sequence[str]) -> int:
    """Return the index of the header: the first of the fullest rows with most of the names."""
    wanted = set(map(normalised, names))
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    if not any(filled):
        raise ValueError(f"{path} is empty")

    def rank(index: int) -> tuple[int, int]:
        row = filled[index]
        return len(wanted & set(map(normalised, row))) * (len(row) > 1), len(row)

    if not names:  # a header may leave an index unnamed
        widths = [
            len(f) + (len(f) > 0 and not row[0].strip())
            for f, row in zip(filled, rows, strict=True)
        ]
        return next(index for index, width in enumerate(widths) if width >= max(map(len, filled)))
    return max(range(len(rows)), key=rank)
