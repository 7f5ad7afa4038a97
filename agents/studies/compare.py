"""Compare agents on one env or several with common random numbers, and read stored results."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import overload

from covbandit_gym import arguments
from covbandit_gym.files import FilePath, expanded

from ..core.loops.schedule import Schedule
from ..running.execution import Execution
from ..running.experiment import Experiment, check_runs, named_envs, seed_list
from ..running.recorder import FIXED
from ..running.specs import AgentsLike, EnvLike, EnvsLike, agent_specs
from ..running.store import EXPERIMENT, Store, safe_name
from .grid import Panels
from .results import Results
from .runs import run_experiments

DEFAULT_AGENTS = ("oracle", "uniform", "epsilon-greedy", "binned-ucb", "adaptive-partition", "auto")
MAX_RECORDED = 2**29  # numbers in memory


@overload
def compare(  # type: ignore[overload-overlap]  # an id is a sequence too
    env: EnvLike = ...,
    agents: AgentsLike = ...,
    seeds: int | Iterable[int] = ...,
    n_jobs: int = ...,
    out: FilePath | None = ...,
    *,
    horizon: int | None = ...,
    instances: int | Iterable[int] | None = ...,
    delay: int = ...,
    batch: int | Iterable[int] = ...,
    record: bool = ...,
    probabilities: bool = ...,
    replace: bool = ...,
    scheduler: str | None = ...,
    progress: bool = ...,
) -> Results: ...


@overload
def compare(
    env: EnvsLike,
    agents: AgentsLike = ...,
    seeds: int | Iterable[int] = ...,
    n_jobs: int = ...,
    out: FilePath | None = ...,
    *,
    horizon: int | None = ...,
    instances: int | Iterable[int] | None = ...,
    delay: int = ...,
    batch: int | Iterable[int] = ...,
    record: bool = ...,
    probabilities: bool = ...,
    replace: bool = ...,
    scheduler: str | None = ...,
    progress: bool = ...,
) -> Panels: ...


def compare(
    env: EnvLike | EnvsLike = "NonparamBandit-v0",
    agents: AgentsLike = DEFAULT_AGENTS,
    seeds: int | Iterable[int] = 10,
    n_jobs: int = -1,
    out: FilePath | None = None,
    *,
    horizon: int | None = None,
    instances: int | Iterable[int] | None = None,
    delay: int = 0,
    batch: int | Iterable[int] = 1,
    record: bool = False,
    probabilities: bool = True,
    replace: bool = False,
    scheduler: str | None = None,
    progress: bool = True,
) -> Results | Panels:
    """Run each agent for exactly `horizon` pulls on each seed's covariates and noise.

    Run s equals the loop `env.reset(seed=s)`, `agents.make(name, env, seed=s)`, then `act`,
    `step` and `update` until truncated. The results do not depend on `n_jobs`.

    Args:
        env: an id or a made env. One that you wrapped is stepped through its wrappers. A list
            of them, or a dict from names, gives `Panels` in place of `Results`.
        agents: names ("binned-ucb:bins=32", "mine.py:MyAgent"), classes, or a dict from
            labels to those.
        seeds: a count n, for seeds 0 to n - 1, or the seeds themselves.
        n_jobs: processes; -1 uses every core.
        out: a folder that keeps each run as it ends. Stored runs that are shown to be current
            are reused.
        horizon: overrides the env's.
        instances: overrides the env's. Seed s meets number s of them, counted round and round,
            so the results pool over instances.
        delay, batch: feedback comes after every `batch` rounds, `delay` rounds late. A list as
            `batch` gives the rounds after which it comes.
        record: keep every round, for `Results.rounds_of`.
        probabilities: False leaves them out of the recorded rounds. They take most of the time
            where an agent has no formula for them.
        replace: move aside stored runs that a changed env or agent outdates, instead of refusing.
        scheduler: the address of a Dask scheduler to run on.
        progress: False hides the progress bar.

    Raises:
        RunsFailed: after all other runs have ended, if an agent raised.

    Examples:
        >>> env = gym.make("NonparamBandit-v0", horizon=2000)
        >>> results = agents.compare(env, ["uniform", "binned-ucb", "oracle"], seeds=3, n_jobs=1)
        >>> results.table()["regret"].round().to_dict()
        {'oracle': 0.0, 'binned-ucb': 121.0, 'uniform': 254.0}
    """
    how = Execution(n_jobs, replace, scheduler, progress)
    specs, seeds, batch = agent_specs(agents), seed_list(seeds), Schedule(delay, batch).batch
    left_out = "" if arguments.flag("probabilities", probabilities) else "probability"
    columns = tuple(c for c in FIXED if c != left_out) if arguments.flag("record", record) else ()

    def on(one: EnvLike, point: dict[str, str], folder: str) -> Experiment:
        experiment = Experiment(
            one,
            specs,
            seeds,
            point,
            folder,
            horizon=horizon,
            delay=delay,
            batch=batch,
            instances=instances,
            recorded=columns,
        )
        if record:
            _check_room(experiment, 1 if out else len(specs) * len(seeds))
        return experiment

    if isinstance(env, str) or not isinstance(env, Mapping | Sequence):
        check_runs(agents=len(specs), seeds=len(seeds))
        return run_experiments([on(env, {}, "")], out, how).points[0][1]
    check_runs(envs=len(env), agents=len(specs), seeds=len(seeds))
    plan = [on(one, {"env": name}, safe_name(name)) for name, one in named_envs(env).items()]
    for index, experiment in enumerate(plan):
        experiment.env_record["panel"] = index, experiment.point["env"]
    return Panels({point["env"]: found for point, found in run_experiments(plan, out, how).points})


def _check_room(experiment: Experiment, runs: int) -> None:
    """Refuse to record an experiment's rounds if so many runs would not fit in memory."""
    setting = experiment.setting
    if (size := runs * setting.horizon * (setting.task.dim + 4)) > MAX_RECORDED:
        remedy = "Pass out= to keep them on disk" if runs > 1 else "Use a shorter horizon"
        raise ValueError(
            f"record=True would hold {size:,} numbers; the limit is {MAX_RECORDED:,}. {remedy}"
        )


def load_results(folder: FilePath) -> Results | Panels:
    """Read every run that `compare(..., out=folder)` stored: as `Panels` if it had several envs.

    Examples:
        >>> _ = agents.compare(agents=["binned-ucb"], seeds=3, horizon=500, n_jobs=1, out="first")
        >>> agents.load_results("first").seeds("binned-ucb")
        [0, 1, 2]
    """
    if not ((folder := expanded(folder)) / EXPERIMENT).exists():
        found = [_results(path.parent) for path in folder.glob(f"*/{EXPERIMENT}")]
        panels = {tuple(r.config["panel"]): r for r in found if r.config.get("panel") and r.agents}
        if panels:
            return Panels({name: panels[index, name] for index, name in sorted(panels)})
    return _results(folder)


def _results(folder: Path) -> Results:
    store = Store(folder)
    config, records = store.experiment(), store.agents()
    return Results(config, records, {r["label"]: store.runs(r["label"]) for r in records})
