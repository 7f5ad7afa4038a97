"""Write numbers, labels and tables as text. In every format, a user's label stays text."""

import math
import re
from typing import Any

import pandas as pd
from tabulate import tabulate

from covbandit_gym.drawing.portrait import literal

LATEX_ESCAPES = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def rounded(value: float) -> str:
    """Write a number to three significant digits, or with all those before the point."""
    if not math.isfinite(value):
        return "n/a"
    if value == 0 or abs(value) >= 99.95:
        return f"{value:,.0f}"
    return f"{value:#.3g}"


def span(low: float, high: float) -> str:
    return f"{rounded(low)} to {rounded(high)}" if math.isfinite(low) else "n/a"


def short(label: object, length: int = 44) -> str:
    """Shorten a label to one line that Matplotlib shows as it is."""
    text = " ".join(str(label).split())
    return literal(
        text if len(text) <= length else text[: length // 2] + "…" + text[-length // 2 :]
    )


def rows(frame: pd.DataFrame) -> list[list[str]]:
    """Return the header and the rows of a table of text, each cell on one line."""
    cells = [list(frame.columns), *frame.to_numpy().tolist()]
    return [[re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(cell)) for cell in row] for row in cells]


def plain(frame: pd.DataFrame) -> str:
    return _laid_out(rows(frame), "simple")


def csv(frame: pd.DataFrame) -> str:
    def inert(cell: Any) -> Any:  # a spreadsheet would run these as formulas
        return "'" + cell if isinstance(cell, str) and re.match(r"\s*[=+\-@]", cell) else cell

    flat = frame.reset_index(drop=frame.index.name is None)
    return flat.map(inert).rename(columns=inert).to_csv(index=False, lineterminator="\n")


def markdown(frame: pd.DataFrame) -> str:
    def inert(cell: str) -> str:
        cell = cell.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        return re.sub(r"([\\`*_\[\]|$~])", r"\\\1", cell)

    return _laid_out([[inert(cell) for cell in row] for row in rows(frame)], "pipe") + "\n"


def latex(frame: pd.DataFrame) -> str:
    """Write a table for LaTeX's booktabs; tabulate leaves `|` and a leading `[` unescaped."""

    def inert(cell: str) -> str:  # a leading [ or * would be an argument of the line break
        return re.sub(r"^[\[*]", r"{\g<0>}", cell.translate(LATEX_ESCAPES))

    header, *body = (" & ".join(map(inert, row)) + r" \\" for row in rows(frame))
    begin = r"\begin{tabular}{l" + "r" * (frame.shape[1] - 1) + "}"
    lines = begin, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"
    return "\n".join(lines) + "\n"


def _laid_out(cells: list[list[str]], style: str) -> str:
    header, *body = cells
    alignment = ["left", *["right"] * (len(header) - 1)] if body else None
    return tabulate(body, header, style, disable_numparse=True, colalign=alignment)
