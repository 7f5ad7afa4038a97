"""The results of `evaluate` for several targets, as a table, a figure and a report."""

import os
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..reporting.presentation import Presentable
from ..reporting.tables import rounded, short, span
from .estimators import Evaluation, Unanswerable

if TYPE_CHECKING:
    from ..reporting.canvas import Canvas


class Evaluations(Presentable):
    """Evaluations hold the results for several targets.

    `found[label]` is that target's `Evaluation`. It raises if the log cannot answer for the target.
    """

    def __init__(self, found: dict[str, Any], logged: float, about: dict[str, Any]) -> None:
        self._found, self.logged, self.about = found, logged, about
        self.reasons = {k: str(v) for k, v in found.items() if isinstance(v, Unanswerable)}

    def __getitem__(self, label: str) -> Evaluation:
        if label in self.reasons:
            raise self._found[label]
        found: Evaluation = self._found[label]
        return found

    def table(self) -> pd.DataFrame:
        """Return the fields of each `Evaluation`, best first, with NaN where there is none."""
        rows: Any = [
            {} if label in self.reasons else vars(one) for label, one in self._found.items()
        ]
        columns = [field.name for field in fields(Evaluation)]
        table = pd.DataFrame(rows, pd.Index(list(self._found), name="target"), columns, float)
        return table.sort_values("value", ascending=False, kind="stable")

    def summary(self) -> pd.DataFrame:
        rows = [
            [
                label,
                rounded(row["value"]),
                span(row["low"], row["high"]),
                rounded(row["difference"]),
                span(row["difference_low"], row["difference_high"]),
                rounded(row["effective_rows"]),
                "" if pd.isna(row["replayed"]) else f"{row['replayed']:,.0f}",
            ]
            for label, row in self.table().to_dict("index").items()
        ]
        rows.append(["the logging policy", rounded(self.logged), *[""] * 5])
        columns = ["target", "mean reward", "95% interval", "lead", "its interval"]
        return pd.DataFrame(rows, columns=[*columns, "effective rows", "pulls replayed"])

    def notes(self) -> list[str]:
        notes = [f"{label} has no figure, because {why}." for label, why in self.reasons.items()]
        return [*notes, f"The features are: {self.about['features'] or 'none'}."]

    def draw(self, canvas: "Canvas") -> None:
        table, axes = self.table()[::-1], canvas.axes()
        canvas.set_height(1.2 + 0.35 * len(table))
        for y, (label, row) in enumerate(table.to_dict("index").items()):
            colour = canvas.colour(label, canvas.style("target")["color"])
            axes.plot([row["low"], row["high"]], [y, y], "|-", color=colour)
            axes.plot(row["value"], y, "o", color=colour)
        axes.axvline(self.logged, color="0.3", linestyle="--", label="the logging policy")
        names = [
            short(label, 30) + " (no figure)" * (label in self.reasons) for label in table.index
        ]
        axes.set_yticks(range(len(table)), names)
        axes.set(xlabel="mean reward, with a 95% interval", ylim=(-0.6, len(table) - 0.4))
        canvas.legend()

    def report(self, path: str | os.PathLike[str] = "report.html") -> Path:
        """Write one self-contained HTML page."""
        from ..reporting.pages import pictures, write_page

        return write_page("evaluation.html", Path(path), results=self, figure=pictures(self.draw))
