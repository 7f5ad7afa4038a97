"""The results of one comparison."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from covbandit_gym.instances import in_turn, instance_numbers

from ..loops.tally import Run, checkpoints
from ..reporting.intervals import mean_interval
from ..reporting.presentation import REFERENCE_MARK, Presentable
from ..reporting.tables import rounded, span
from ..running.specs import AgentSpec
from ..running.store import Store

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_MAPS = 24


class Results(Presentable):
    """Runs by agent and seed. Regret is pseudo-regret, and intervals are 95% over seeds.

    Attributes:
        agents: the labels.
        rounds: where `curves` are recorded.
        config: the env, its parameters and the schedule.
        reused: how many of the runs were taken from the `out` folder.
    """

    def __init__(
        self,
        config: dict[str, Any],
        records: list[dict[str, Any]],
        runs: dict[str, dict[int, Run]],
        reused: int = 0,
    ) -> None:
        self.config, self.reused = config, reused
        self.runs = {label: dict(sorted(found.items())) for label, found in runs.items() if found}
        self.records = {r["label"]: r for r in records if r["label"] in self.runs}
        self.agents = list(self.runs)
        self.horizon: int = config["schedule"]["horizon"]
        self.rounds = checkpoints(self.horizon).copy()

    def seeds(self, agent: Any) -> list[int]:
        return list(self._runs(agent))

    def instances(self, agent: Any) -> list[int]:
        """The instance that each seed met, under `instances=`."""
        if not self.config.get("instances"):
            raise ValueError("these runs share one problem; the env had no instances=")
        numbers = instance_numbers(self.config["instances"])
        return [in_turn(numbers, seed) for seed in self._runs(agent)]

    def curves(self, agent: Any) -> np.ndarray:
        """Cumulative regret, seeds by `rounds`."""
        return np.array([run.curve for run in self._runs(agent).values()])

    def final_regret(self, agent: Any) -> np.ndarray:
        """One value a seed."""
        return np.array([run.curve[-1] for run in self._runs(agent).values()])

    def name(self, label: str) -> str:
        """The label, marked if the agent is a reference and not a contestant."""
        return label + REFERENCE_MARK * self.records[label]["reference"]

    def table(self) -> pd.DataFrame:
        """One row an agent, best first. `seconds` is a run's median time."""
        columns = ["regret", "low", "high", "wrong_share", "seconds", "seeds", "reference"]
        rows = [
            (
                *map(float, mean_interval(self.final_regret(label))),
                np.mean([run.wrong for run in runs.values()]) / self.horizon,
                np.median([run.seconds for run in runs.values()]),
                len(runs),
                self.records[label]["reference"],
            )
            for label, runs in self.runs.items()
        ]
        table = pd.DataFrame(rows, pd.Index(self.agents, name="agent"), columns)
        return table.sort_values("regret", kind="stable")

    def differences(self, baseline: Any = None) -> pd.DataFrame:
        """Each agent's regret minus the baseline's, paired by seed. By default, the winner's."""
        baseline = self.winner() if baseline is None else self._label(baseline)
        theirs, rows = self.runs[baseline], {}
        for label in self.table().index.drop(baseline):
            ours = self.runs[label]
            paired = [
                ours[seed].curve[-1] - theirs[seed].curve[-1] for seed in ours if seed in theirs
            ]
            if paired:
                rows[label] = (*map(float, mean_interval(np.array(paired))), len(paired))
        columns = ["difference", "low", "high", "seeds"]
        return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="agent"), columns)

    def winner(self) -> str:
        """The contestant with the least mean regret."""
        return str(self.table().sort_values("reference", kind="stable").index[0])

    def summary(self) -> pd.DataFrame:
        rows = [
            [
                self.name(label),
                rounded(row["regret"]),
                span(row["low"], row["high"]),
                f"{row['wrong_share']:.1%}",
                rounded(row["seconds"]),
                row["seeds"],
            ]
            for label, row in self.table().to_dict("index").items()
        ]
        columns = ["agent", "mean regret", "95% interval", "wrong pulls", "seconds a run", "seeds"]
        return pd.DataFrame(rows, columns=columns)

    def draw(self, figure: "Figure") -> None:
        from ..reporting.plots import draw_curves

        curves = {
            self.name(label): (self.rounds, *mean_interval(self.curves(label)))
            for label in self.table().index[::-1]
        }
        axes = draw_curves(figure, curves, [self.name(label) for label in self.agents])
        axes.set(xlabel="round", ylabel="cumulative regret", xlim=(0, self.horizon))
        top = max(curve[1][-1] for curve in curves.values()) or 1
        axes.set_ylim(-0.02 * top, 1.05 * top)
        axes.set_title(self.config["env"], parse_math=False)

    def report(self, path: str | os.PathLike[str] = "report.html") -> Path:
        """Write one self-contained HTML page."""
        from ..reporting.pages import error_map, means_picture, pictures, write_page

        if not self.agents:
            raise ValueError("there are no finished runs to report")
        differences = [
            [
                self.name(label),
                rounded(row["difference"]),
                span(row["low"], row["high"]),
                "worse" if row["low"] > 0 else "better" if row["high"] < 0 else "not distinguished",
            ]
            for label, row in self.differences().to_dict("index").items()
        ]
        portrait = self.config["portrait"]
        names = self.config.get("feature_names") or (portrait or {}).get("feature_names")
        return write_page(
            "comparison.html",
            Path(path),
            results=self,
            config=self.config,
            differences=pd.DataFrame(
                differences, columns=["agent", "difference", "95% interval", "verdict"]
            ),
            curves=pictures(self.draw),
            means=portrait and means_picture(portrait),
            maps={
                self.name(label): error_map(list(self.runs[label].values()), names or ["x1", "x2"])
                for label in self.table().query("regret > 0").index[:MAX_MAPS]
            },
        )

    def _label(self, agent: Any) -> str:
        label = agent if isinstance(agent, str) else AgentSpec.of(agent).label
        if label not in self.runs:  # an agent from a file goes by its class's name
            label = label.rpartition(".py:")[2]
        if label not in self.runs:
            raise KeyError(f"there are no runs of {label!r}; the agents are {self.agents}")
        return label

    def _runs(self, agent: Any) -> dict[int, Run]:
        return self.runs[self._label(agent)]


def load_results(folder: str | os.PathLike[str]) -> Results:
    """Every run that `compare(..., out=folder)` has stored."""
    store = Store(Path(folder))
    config, records = store.experiment(), store.agents()
    return Results(config, records, {r["label"]: store.runs(r["label"]) for r in records})
