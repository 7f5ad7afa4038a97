"""Compute and present agents' scores on a suite."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from covbandit_gym import arguments
from covbandit_gym.files import FilePath

from ..core.parameters import labelled
from ..reporting.intervals import half_width
from ..reporting.presentation import REFERENCE_MARK, Presentable
from ..reporting.tables import rounded, short, span
from ..running.specs import AgentLike, label_among
from .suites.definition import Benchmark
from .trials import log_scores

if TYPE_CHECKING:
    from ..reporting.canvas import Canvas


class Entry(NamedTuple):
    """An entry holds one agent's results, as arrays of seeds by problems with NaN for a refusal."""

    regrets: np.ndarray
    reference: bool
    microseconds: np.ndarray | None = None
    textbook: np.ndarray | None = None  # its regrets before tuning
    params: dict[str, Any] | None = None  # as tuned
    trials: int | None = None


class SuiteResults(Presentable):
    """This class holds the results of `suite`: each agent's score on the problems.

    A score is 100 × regret / a random arm's regret, as a geometric mean over problems.

    Attributes:
        regrets: for each agent, an array of seeds by problems.
        fresh: the agents that were run just now; the others' results come with the package.
    """

    def __init__(
        self,
        about: dict[str, Any],
        benchmarks: dict[str, Benchmark],
        random_regrets: np.ndarray,
        entries: dict[str, Entry],
        fresh: list[str],
    ) -> None:
        self.about, self.benchmarks, self.entries, self.fresh = about, benchmarks, entries, fresh
        self.split, self._random = about["split"], random_regrets
        self.regrets = {label: entry.regrets for label, entry in entries.items()}
        self.references = {label for label, entry in entries.items() if entry.reference}
        self.aspects = [
            a for a in about["aspects"] if any(a in b.aspects for b in benchmarks.values())
        ]

    def score(self, agent: AgentLike, aspect: str | None = None) -> tuple[float, float, float]:
        """Return (score, low, high) over all problems, one aspect's, or the "unseen" ones."""
        return self._score(self._regrets(agent), self._chosen(aspect))

    def ratio(
        self, agent: AgentLike, other: AgentLike, aspect: str | None = None
    ) -> tuple[float, float, float]:
        """Return (ratio, low, high) of two agents' scores, paired on the seeds that both have."""
        pair, chosen = (self._regrets(agent), self._regrets(other)), self._chosen(aspect)
        ours, theirs = (self._logs(runs[: min(map(len, pair))], chosen) for runs in pair)
        return _jackknife(ours - theirs)

    def table(self) -> pd.DataFrame:
        """Return a row per agent, best first.

        `textbook` is the score before tuning, and `microseconds` a round's median time.
        """
        rows, everything = {}, self._chosen(None)
        for label, entry in self.entries.items():
            row: dict[str, Any] = dict(
                zip(("score", "low", "high"), self.score(label), strict=True)
            )
            row |= {aspect: self.score(label, aspect)[0] for aspect in self.aspects}
            textbook, times = entry.textbook, entry.microseconds
            rows[label] = row | {
                "seeds": len(entry.regrets),
                "reference": entry.reference,
                "textbook": math.nan if textbook is None else self._score(textbook, everything)[0],
                "microseconds": math.nan if times is None else pd.Series(times.ravel()).median(),
                "trials": entry.trials or 0,
                "refused": int(np.isnan(entry.regrets).any(axis=0).sum()),
                "settings": labelled(entry.params or {}),
            }
        table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="agent"))
        return table.sort_values("score", kind="stable")

    def problems(self) -> pd.DataFrame:
        """Return the mean regrets, as agents by problems."""
        order = self.table().index
        means = [self.regrets[agent].mean(axis=0) for agent in order]
        return pd.DataFrame(means, order, list(self.benchmarks))

    def beats(self, agent: AgentLike = "auto") -> pd.DataFrame:
        """List the problems where a contestant beats this agent: the best, and a paired ratio."""
        means = self.problems().drop(index=list(self.references))
        rows = {name: means[name].idxmin() for name in means if means[name].notna().any()}
        found = {name: (best, *self.ratio(best, agent, name)) for name, best in rows.items()}
        columns = ["by", "ratio", "low", "high"]
        table = pd.DataFrame(list(found.values()), pd.Index(list(found), name="problem"), columns)
        return table[table["ratio"] < 1].sort_values("ratio")

    def summary(self) -> pd.DataFrame:
        table = self.table()
        text = pd.DataFrame({"agent": map(self._name, table.index)}, table.index)
        text["score"] = table["score"].map("{:.1f}".format)
        text["95% interval"] = list(map(span, table["low"], table["high"]))
        if table["trials"].any():
            text["textbook"] = table["textbook"].map("{:.1f}".format).replace("nan", "")
            text["trials"], text["seeds"] = table["trials"].map(lambda n: n or ""), table["seeds"]
        if table["microseconds"].notna().all():
            text["µs a round"] = table["microseconds"].map(lambda t: f"{float(f'{t:.2g}'):g}")
        for aspect in self.aspects:
            text[aspect] = table[aspect].map("{:.0f}".format)
        return text.reset_index(drop=True)

    def notes(self) -> list[str]:
        notes = []
        if "auto" in self.entries and len(lost := self.beats()):
            each = (
                f"{name} ({by}, {ratio:.2f}{'' if high < 1 else ', within noise'})"
                for name, (by, ratio, _, high) in lost.iterrows()
            )
            notes.append(f"Less regret than auto's, with the ratio: {'; '.join(each)}.")
        if seen := [name for name, benchmark in self.benchmarks.items() if benchmark.seen]:
            notes.append(f"Seen while the built-in agents were developed: {', '.join(seen)}.")
        for label, refused in self.table()["refused"].items():
            if refused:
                notes.append(f"{label} refuses {refused} of the problems, which count as 100.")
        return notes

    def draw(self, canvas: "Canvas") -> None:
        table, axes = self.table()[::-1], canvas.axes()
        canvas.set_height(1 + 0.24 * len(table))
        stored, yours = (canvas.style(kind)["color"] for kind in ("built-in", "yours"))
        for y, (agent, row) in enumerate(table.to_dict("index").items()):
            colour, marker = (yours, "D") if agent in self.fresh else (stored, "o")
            axes.plot([row["low"], row["high"]], [y, y], "|-", color=canvas.colour(agent, colour))
            axes.plot(row["score"], y, marker, color=canvas.colour(agent, colour), markersize=4)
        if table["textbook"].notna().any():
            axes.plot(table["textbook"], range(len(table)), "x", c="0.45", label="before tuning")
        axes.set_yticks(range(len(table)), [short(self._name(agent), 30) for agent in table.index])
        axes.set_xlabel("score (lower is better)")
        axes.set(**{"xscale": "log"} if "x" in canvas.log else {"xlim": (0, None)})
        canvas.legend()

    def report(self, path: FilePath = "report.html") -> Path:
        """Write the scores as one self-contained HTML page."""
        from ..reporting.pages import pictures, write_page

        paired, table = {}, self.table()
        for agent in self.fresh:
            ratios = {self._name(o): self.ratio(agent, o) for o in table.index.drop(agent)}
            rows = [[other, rounded(r[0]), span(*r[1:])] for other, r in ratios.items()]
            paired[agent] = pd.DataFrame(rows, columns=["against", "ratio", "95% interval"])
        return write_page(
            "suite.html",
            path,
            results=self,
            version=self.about["version"],
            figure=pictures(self.draw),
            paired=paired,
            problems=self.problems().map(rounded).rename(index=self._name).reset_index(),
            configuration={"first seed": self.about["first seed"]}
            | {f"seeds of {self._name(a)}": seeds for a, seeds in table["seeds"].items()}
            | {f"settings of {a}": text for a, text in table["settings"].items() if text}
            | self.about["versions"],
        )

    def _name(self, agent: str) -> str:
        return agent + REFERENCE_MARK * (agent in self.references)

    def _regrets(self, agent: AgentLike) -> np.ndarray:
        return self.regrets[label_among(agent, self.regrets)]

    def _chosen(self, aspect: str | None) -> np.ndarray:
        marks = [(None, n, *b.aspects, b.seen or "unseen") for n, b in self.benchmarks.items()]
        chosen = np.array([aspect in mark for mark in marks])
        if not chosen.any():
            arguments.one_of("aspect", aspect, [*self.aspects, *self.benchmarks])
        return chosen

    def _score(self, regrets: np.ndarray, chosen: np.ndarray) -> tuple[float, float, float]:
        return (
            _jackknife(self._logs(regrets, chosen)) if regrets[:, chosen].any() else (0.0, 0.0, 0.0)
        )

    def _logs(self, regrets: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """Return the log score on all seeds, and then with each seed left out."""
        seeds, total = len(regrets), regrets.sum(axis=0)
        means = np.vstack([total / seeds, (total - regrets) / max(seeds - 1, 1)])
        return log_scores(means[:, chosen], self._random[chosen])


def _jackknife(logs: np.ndarray) -> tuple[float, float, float]:
    estimate, left_out = logs[0], logs[1:]
    margin = half_width(np.sqrt((len(left_out) - 1) * left_out.var()), len(left_out))
    score, low, high = np.exp([estimate, estimate - margin, estimate + margin]).tolist()
    return score, low, high
