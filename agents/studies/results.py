"""Present the results of one comparison."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from covbandit_gym.files import FilePath
from covbandit_gym.instances import in_turn, instance_numbers

from ..core.loops.tally import Run, checkpoints
from ..reporting.intervals import mean_interval
from ..reporting.presentation import REFERENCE_MARK, Presentable
from ..reporting.tables import rounded, span
from ..running.libraries import merged
from ..running.recorder import NOT_FEATURES
from ..running.specs import AgentLike, label_among

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ..reporting.canvas import Canvas

MAX_MAPS = 24
FAR = 5  # times the median regret


class Results(Presentable):
    """This class holds the results of `compare`: each agent's run on each seed.

    Regret is pseudo-regret, and intervals are 95% over seeds.

    Attributes:
        agents: the labels.
        rounds: where `curves` are recorded.
        config: the env, its parameters and the schedule.
        reused: how many of the runs were taken from the `out` folder.

    Examples:
        >>> results = agents.compare(agents=["uniform", "ucb", "binned-ucb"], seeds=3, n_jobs=1)
        >>> results.winner()
        'binned-ucb'
        >>> results.curves("ucb").shape == (3, len(results.rounds))
        True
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

    def seeds(self, agent: AgentLike) -> list[int]:
        """Return the seeds on which this agent has a run."""
        return list(self._runs(agent))

    def instances(self, agent: AgentLike) -> list[int]:
        """Return the instance that each seed met, under `instances=`."""
        if not self.config.get("instances"):
            raise ValueError("these runs share one problem; the env had no instances=")
        numbers = instance_numbers(self.config["instances"])
        return [in_turn(numbers, seed) for seed in self._runs(agent)]

    def curves(self, agent: AgentLike) -> np.ndarray:
        """Return the agent's cumulative regret, as an array of seeds by `rounds`."""
        return np.array([run.curve for run in self._runs(agent).values()])

    def final_regret(self, agent: AgentLike) -> np.ndarray:
        """Return the agent's regret at the horizon, for each seed.

        Examples:
            >>> results = agents.compare(agents=["binned-ucb"], seeds=3, horizon=2000, n_jobs=1)
            >>> results.final_regret("binned-ucb").round().tolist()
            [111.0, 121.0, 132.0]
        """
        return np.array([run.curve[-1] for run in self._runs(agent).values()])

    def rounds_of(self, agent: AgentLike, seed: int | None = None) -> pd.DataFrame:
        """Return every round of a run made with `record=True`; by default, the first seed's.

        The columns are the covariates, `arm`, its `probability`, `reward`, `regret`, and the
        agent's `diagnostics`. `evaluate` and `Policy.fit` take only the covariates as features.

        Examples:
            >>> env = gym.make("NonparamBandit-v0", horizon=50)
            >>> results = agents.compare(env, ["uniform"], seeds=1, n_jobs=1, record=True)
            >>> rounds = results.rounds_of("uniform")
            >>> len(rounds), list(rounds.columns)
            (50, ['x1', 'arm', 'probability', 'reward', 'regret'])
        """
        runs = self._runs(agent)
        if (seed := next(iter(runs)) if seed is None else seed) not in runs:
            raise KeyError(f"there is no run with seed {seed!r}; the seeds are {list(runs)}")
        if (rounds := runs[seed].rounds) is None:
            raise ValueError("this run's rounds were not kept; pass record=True to compare")
        columns = dict(rounds) if isinstance(rounds, dict) else rounds.columns()
        x, names = columns.pop("covariates"), self.config.get("covariates") or []
        if len(set(names) - set(columns)) != x.shape[1]:
            names = [f"x{axis + 1}" for axis in range(x.shape[1])]
        frames = pd.DataFrame(x, columns=names), pd.DataFrame(columns)
        log = pd.concat(frames, axis=1).rename_axis("round")
        log.attrs[NOT_FEATURES] = [name for name in ("round", *columns) if name not in names]
        return log

    @property
    def versions(self) -> dict[str, str]:
        """The versions of Python and of each library that was loaded where a run was made."""
        return merged(
            run.versions or self.records[label]["versions"]
            for label, runs in self.runs.items()
            for run in runs.values()
        )

    def name(self, label: str) -> str:
        """Return the label, marked if the agent is a reference and not a contestant."""
        return label + REFERENCE_MARK * self.records[label]["reference"]

    def table(self) -> pd.DataFrame:
        """Return a row per agent, best first. `seconds` is a run's median time.

        Examples:
            >>> results = agents.compare(agents=["uniform", "binned-ucb"], seeds=3, n_jobs=1)
            >>> results.table()[["regret", "low", "high"]].round()
                        regret     low    high
            agent
            binned-ucb   313.0   221.0   406.0
            uniform     1272.0  1241.0  1304.0
        """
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

    def differences(self, baseline: AgentLike | None = None) -> pd.DataFrame:
        """Return each agent's regret minus the baseline's (or the winner's), paired by seed.

        Examples:
            >>> results = agents.compare(agents=["uniform", "binned-ucb"], seeds=3, n_jobs=1)
            >>> results.differences("uniform").round()
                        difference     low   high  seeds
            agent
            binned-ucb      -959.0 -1037.0 -882.0      3
        """
        baseline = self.winner() if baseline is None else label_among(baseline, self.runs)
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
        """Return the label of the contestant with the least mean regret."""
        return str(self.table().sort_values("reference", kind="stable").index[0])

    def summary(self) -> pd.DataFrame:
        rows = [
            [
                self.name(label),
                rounded(row["regret"]),
                span(row["low"], row["high"]),
                f"{row['wrong_share']:.1%}",
                f"{row['seconds']:.4f}" if row["seconds"] < 0.1 else rounded(row["seconds"]),
                row["seeds"],
            ]
            for label, row in self.table().to_dict("index").items()
        ]
        columns = ["agent", "mean regret", "95% interval", "wrong pulls", "seconds a run", "seeds"]
        return pd.DataFrame(rows, columns=columns)

    def draw(self, canvas: "Canvas") -> None:
        self.draw_curves(canvas, axes := canvas.axes())
        canvas.legend()
        if not canvas.is_fixed:  # a paper's figure has a caption instead
            axes.set_title(self.config["env"], parse_math=False)

    def draw_curves(self, canvas: "Canvas", axes: "Axes") -> None:
        curves = {
            self.name(label): (self.rounds, *mean_interval(self.curves(label)))
            for label in self.table().index[::-1]
        }
        canvas.curves(axes, curves, map(self.name, self.agents))
        axes.set(xlabel="round", ylabel="cumulative regret")
        end = max(self.horizon, 2, 0 if axes.get_autoscalex_on() else axes.get_xlim()[1])
        axes.set_xlim(int("x" in canvas.log), end)
        canvas.crop(axes, curves, 1.15 * self._highest_of_interest())

    def _highest_of_interest(self) -> float:
        """Return the largest final regret, apart from a random arm's and any outlier's."""
        regrets = self.table()["regret"]
        names = [(self.records[a]["identity"] or {}).get("name", a) for a in regrets.index]
        rest = regrets[(regrets > 0) & (np.array(names) != "uniform")]
        if rest.empty:
            return float(regrets.max() or 1)
        return float(rest[rest <= FAR * rest.median()].max())

    def report(self, path: FilePath = "report.html") -> Path:
        """Write the results as one self-contained HTML page.

        Examples:
            >>> results = agents.compare(agents=["binned-ucb"], seeds=2, horizon=200, n_jobs=1)
            >>> "binned-ucb" in results.report("report.html").read_text("utf-8")
            True
        """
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
            path,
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

    def _runs(self, agent: AgentLike) -> dict[int, Run]:
        return self.runs[label_among(agent, self.runs)]
