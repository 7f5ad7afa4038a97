"""The results of `evaluate`: for one target as figures, and for several as a table and a plot."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ..reporting.presentation import Presentable
from ..reporting.tables import rounded, short, span
from .estimators import Unanswerable

if TYPE_CHECKING:
    from ..reporting.canvas import Canvas

BEST_ARM = "the best single arm"


@dataclass(frozen=True)
class Evaluation:
    """An evaluation is a target's estimated mean reward per decision, with 95% intervals.

    Attributes:
        value, low, high: the estimate and its interval.
        lead, lead_low, lead_high: its lead over the best single arm, paired by row. They are NaN
            if the log cannot score any single arm.
        best_arm, best_arm_value: that arm, and its value when it is chosen on other rows.
        difference, difference_low, difference_high: its lead over the logging policy, paired
            by row.
        effective_rows: how many rows of the target's own would be as informative.
        rows: how many were scored.
        left_out: how many were not, by the reason: "learnt", "too recent" or "no reward".
        replayed: for a learner, how many pulls it was given. Its value is its mean over those.
        notes: sentences on how it was scored, and on what was assumed.
    """

    value: float
    low: float
    high: float
    difference: float
    difference_low: float
    difference_high: float
    effective_rows: float
    rows: int
    replayed: int | None = None
    lead: float = math.nan
    lead_low: float = math.nan
    lead_high: float = math.nan
    best_arm_value: float = math.nan
    best_arm: str | int | float | None = None
    left_out: Mapping[str, int] = field(default_factory=dict, hash=False)
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        text = f"{_figure(self.value, self.low, self.high)} a decision; against the logging "
        text += f"policy, {_figure(self.difference, self.difference_low, self.difference_high)}"
        if self.best_arm is not None:
            text += f"; against {BEST_ARM} ({self.best_arm!r}, at {rounded(self.best_arm_value)})"
            text += f", {_figure(self.lead, self.lead_low, self.lead_high)}"
        text += f". {self.effective_rows:,.0f} effective rows of {self.rows:,}"
        if self.replayed is not None:
            text += f"; it learnt from {self.replayed:,} as it went"
        return " ".join([f"{text}.", *self.notes])


NUMBERS = [f.name for f in fields(Evaluation) if f.name not in ("best_arm", "left_out", "notes")]


class Evaluations(Presentable):
    """Evaluations hold the results for several targets, and for the best single arm.

    `found[label]` is that target's `Evaluation`. It raises if the log cannot answer for the target.
    The best single arm has the label "the best single arm".
    """

    def __init__(
        self,
        found: Mapping[str, Evaluation | Unanswerable],
        best_arm: Evaluation | None,
        logged: float,
        about: dict[str, object],
        notes: list[str],
    ) -> None:
        self._targets, self._best_arm, self._notes = list(found), best_arm, notes
        self._found = ({BEST_ARM: best_arm} if best_arm else {}) | dict(found)
        self.logged, self.about = logged, about
        self.reasons = {k: str(v) for k, v in found.items() if isinstance(v, Unanswerable)}

    def __getitem__(self, label: str) -> Evaluation:
        if isinstance(found := self._found[label], Unanswerable):
            raise found
        return found

    def table(self) -> pd.DataFrame:
        """Return each `Evaluation`'s numbers, best first, with NaN where there is none.

        The best single arm comes last.
        """
        rows = [vars(one) if isinstance(one, Evaluation) else {} for one in self._found.values()]
        table = pd.DataFrame(rows, pd.Index(list(self._found), name="target"), NUMBERS, float)
        ranked = table.loc[self._targets].sort_values("value", ascending=False, kind="stable")
        return table.loc[[*ranked.index, *table.index.difference(self._targets)]]

    def summary(self) -> pd.DataFrame:
        rows = [
            [
                self._name(str(label)),
                rounded(row["value"]),
                span(row["low"], row["high"]),
                _figure(row["lead"], row["lead_low"], row["lead_high"]) * (label in self._targets),
                _figure(row["difference"], row["difference_low"], row["difference_high"]),
                rounded(row["effective_rows"]),
                "" if pd.isna(row["replayed"]) else f"{row['replayed']:,.0f}",
            ]
            for label, row in self.table().to_dict("index").items()
        ]
        rows.append(["the logging policy", rounded(self.logged), *[""] * 5])
        columns = ["target", "mean reward", "95% interval", "lead over the best arm"]
        columns += ["over the logging policy", "effective rows", "pulls replayed"]
        summary = pd.DataFrame(rows, columns=columns)
        return summary if any(row[-1] for row in rows) else summary.iloc[:, :-1]

    def notes(self) -> list[str]:
        notes = [f"{label} has no figure, because {why}." for label, why in self.reasons.items()]
        for label in self._targets:
            if own := [n for n in getattr(self._found[label], "notes", ()) if n not in self._notes]:
                notes.append(f"{label}: {' '.join(own)}")
        return [*notes, *self._notes, f"The features are: {self.about['features'] or 'none'}."]

    def draw(self, canvas: "Canvas") -> None:
        table, axes = self.table()[::-1], canvas.axes()
        canvas.set_height(1.2 + 0.35 * len(table))
        for y, (label, row) in enumerate(table.to_dict("index").items()):
            usual = canvas.style("target")["color"] if label in self._targets else "0.3"
            colour = canvas.colour(str(label), usual)
            axes.plot([row["low"], row["high"]], [y, y], "|-", color=colour)
            axes.plot(row["value"], y, "o", color=colour)
            if label in self._targets and math.isfinite(row["lead"]):
                lead = (
                    f"over the best arm:\n{_figure(row['lead'], row['lead_low'], row['lead_high'])}"
                )
                axes.text(
                    1.02, y, lead, transform=axes.get_yaxis_transform(), va="center", size="x-small"
                )
        axes.axvline(self.logged, color="0.3", linestyle="--", label="the logging policy")
        if self._best_arm:
            axes.axvline(self._best_arm.value, color="0.3", linestyle=":", label=BEST_ARM)
        names = [
            short(self._name(label), 30) + "\n(no figure)" * (label in self.reasons)
            for label in table.index
        ]
        axes.set_yticks(range(len(table)), names)
        axes.set(xlabel="mean reward, with a 95% interval", ylim=(-0.6, len(table) - 0.4))
        canvas.legend()

    def report(self, path: str | os.PathLike[str] = "report.html") -> Path:
        """Write one self-contained HTML page."""
        from ..reporting.pages import pictures, write_page

        return write_page("evaluation.html", Path(path), results=self, figure=pictures(self.draw))

    def _name(self, label: str) -> str:
        return label if label in self._targets else f"{label}: {self[label].best_arm}"


def _figure(value: float, low: float, high: float) -> str:
    return f"{rounded(value)} ({span(low, high)})" if math.isfinite(value) else "n/a"
