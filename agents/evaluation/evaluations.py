"""What `evaluate` found."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..reporting.presentation import Presentable
from ..reporting.tables import rounded, span
from .estimators import Estimate, Unanswerable

if TYPE_CHECKING:
    from ..reporting.canvas import Canvas


@dataclass(frozen=True)
class Evaluation:
    """A mean reward a decision. Intervals are 95%.

    Attributes:
        difference: its lead over the logging policy, paired by row.
        effective_rows: how many rows of the target's own would be as informative.
        rows: how many were scored; those that a policy was fitted to are not.
        replayed: for a learner, how many pulls it was given. Its value is its mean over those.
    """

    value: float
    low: float
    high: float
    difference: float
    difference_low: float
    difference_high: float
    effective_rows: float
    rows: int
    replayed: int | None

    def __str__(self) -> str:
        lead = f"{rounded(self.difference)} ({span(self.difference_low, self.difference_high)})"
        return (
            f"{rounded(self.value)} ({span(self.low, self.high)}) a decision; against the logging "
            f"policy, {lead}. "
            f"{self.effective_rows:,.0f} effective rows of {self.rows:,}"
            + f"; it learnt from {self.replayed or 0:,} as it went"
            * (self.replayed is not None)
        )


class Evaluations(Presentable):
    """`found[label]` is that target's `Evaluation`; it raises if the log cannot answer for it."""

    def __init__(self, found: dict[str, Any], logged: float, about: dict[str, Any]) -> None:
        self._found, self.logged, self.about = found, logged, about
        self.reasons = {k: str(v) for k, v in found.items() if isinstance(v, Unanswerable)}

    def __getitem__(self, label: str) -> Evaluation:
        if label in self.reasons:
            raise self._found[label]
        found: Evaluation = self._found[label]
        return found

    def table(self) -> pd.DataFrame:
        rows: Any = [
            {} if label in self.reasons else vars(one) for label, one in self._found.items()
        ]
        columns = [*Estimate._fields, "rows", "replayed"]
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
        from ..reporting.plots import short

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

    def __str__(self) -> str:
        return "\n\n".join([super().__str__(), *self.notes()])

    __repr__ = __str__
