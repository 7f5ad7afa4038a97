"""The `covbandit` command. Each subcommand imports what it needs, so that `--help` is quick."""

import hashlib
import logging
import os
import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

app = typer.Typer(
    help="Nonparametric bandits with covariates: compare agents, score them, measure rates.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _option(help_text: str, *flags: str, metavar: str | None = None) -> Any:
    return typer.Option(*flags, help=help_text, metavar=metavar)


Env = Annotated[str, _option("An environment id; see `covbandit list`.", metavar="ID")]
Settings = Annotated[
    list[str] | None, _option("An env parameter. Repeatable.", "--set", metavar="NAME=VALUE")
]
Agents = Annotated[
    list[str] | None,
    _option(
        "NAME, NAME:PARAMETER=VALUE,... or FILE.py:CLASS. Repeatable.", "--agent", metavar="AGENT"
    ),
]
Horizon = Annotated[float | None, _option("Pulls in a run; 1e6 works too.", metavar="N")]
Seeds = Annotated[int, _option("Runs of each agent.")]
Out = Annotated[Path | None, _option("Where results go. By default a folder under runs/.")]
Jobs = Annotated[int, _option("Processes; -1 uses every core.", "--jobs", "--n-jobs")]
Replace = Annotated[bool, _option("Move outdated runs aside instead of refusing.", "--replace")]
Scheduler = Annotated[str | None, _option("Run on this Dask scheduler.", metavar="ADDRESS")]
Delay = Annotated[int, _option("Rounds by which feedback is late.")]
Batch = Annotated[int, _option("Rounds between deliveries of feedback.")]


@app.command()
def compare(
    env: Env = "NonparamBandit-v0",
    settings: Settings = None,
    agents: Agents = None,
    horizon: Horizon = None,
    seeds: Seeds = 5,
    delay: Delay = 0,
    batch: Batch = 1,
    out: Out = None,
    jobs: Jobs = -1,
    replace: Replace = False,
    scheduler: Scheduler = None,
) -> None:
    """Compare agents on one environment."""
    from ..envs import horizon_of, problem_of
    from ..running.experiment import make_env
    from ..studies.compare import DEFAULT_AGENTS, compare

    if not agents:
        agents = [*DEFAULT_AGENTS, *(["ppo", "dqn"] if find_spec("stable_baselines3") else [])]
        if "ppo" not in agents:
            print('Leaving out ppo and dqn; pip install ".[sb3]" adds them.', file=sys.stderr)
    made = make_env(env, **_settings(settings, horizon))
    print(f"{env}, {horizon_of(made) or 0:,} pulls a run")
    if getattr(problem_of(made), "oracle_is_constant", False):
        print("One arm is best everywhere in this problem (as it must be when alpha * beta > 1).")
    study = partial(compare, made, agents, seeds, delay=delay, batch=batch)
    folder = _folder("compare", agents, env, settings, horizon, delay, batch)
    _conduct(study, "regret", out, folder, jobs, replace, scheduler)


@app.command()
def suite(
    agents: Agents = None,
    split: Annotated[str, _option("tune while choosing settings, test for reporting.")] = "test",
    seeds: Seeds = 10,
    out: Out = None,
    jobs: Jobs = -1,
    replace: Replace = False,
    scheduler: Scheduler = None,
) -> None:
    """Score agents on the benchmark suite, beside the built-in ones."""
    from ..studies.suite import suite

    print("Regret as a percentage of a random arm's (geometric mean); lower is better.")
    study = partial(suite, agents, split, seeds)
    _conduct(study, "scores", out, _folder("suite", agents, split), jobs, replace, scheduler)


@app.command()
def sweep(
    over: Annotated[
        list[str],
        _option(
            "An env parameter, delay, batch or agent.NAME, with its values. Repeatable.",
            metavar="NAME=A,B,...",
        ),
    ],
    env: Env = "NonparamBandit-v0",
    settings: Settings = None,
    agents: Agents = None,
    horizon: Horizon = None,
    seeds: Seeds = 5,
    out: Out = None,
    jobs: Jobs = -1,
    replace: Replace = False,
    scheduler: Scheduler = None,
) -> None:
    """Plot regret against a parameter."""
    from ..running.specs import parse_settings, parse_value
    from ..studies.sweep import sweep

    grid = {
        name: [parse_value(part) for part in values.split(",")]
        if isinstance(values, str)
        else values
        for name, values in parse_settings(over).items()
    }
    agents = agents or ["binned-ucb", "adaptive-partition"]
    study = partial(sweep, env, agents, grid, seeds, settings=_settings(settings, horizon))
    folder = _folder("sweep", agents, env, settings, horizon, list(grid))
    _conduct(study, "sweep", out, folder, jobs, replace, scheduler)


@app.command()
def rates(
    alpha: Annotated[float, _option("The margin exponent.")] = 0.5,
    beta: Annotated[float, _option("The smoothness.")] = 1.0,
    dim: Annotated[int, _option("The covariate's dimension.")] = 1,
    agents: Agents = None,
    horizons: Annotated[str, _option("Separated by commas.")] = "1e4,1e5,1e6,1e7",
    seeds: Seeds = 8,
    out: Out = None,
    jobs: Jobs = -1,
    replace: Replace = False,
    scheduler: Scheduler = None,
) -> None:
    """Measure how worst-case regret grows with the horizon, beside Theorems 2 and 3."""
    from ..running.specs import parse_value
    from ..studies.rates import DEFAULT_AGENTS, rates

    agents, lengths = agents or list(DEFAULT_AGENTS), map(parse_value, horizons.split(","))
    study = partial(rates, agents, alpha, beta, dim, lengths, seeds)
    folder = _folder("rates", agents, alpha, beta, dim)
    _conduct(study, "rates", out, folder, jobs, replace, scheduler)


@app.command()
def report(folder: Path) -> None:
    """Write the table, figure and report again, for all the runs stored in a folder."""
    from ..studies.results import load_results

    results = load_results(folder)
    if not results.agents:
        raise ValueError(f"{folder} holds no finished runs")
    _publish(results, folder, "regret")


@app.command()
def check(agent: Annotated[str, typer.Argument(metavar="FILE.py:CLASS")]) -> None:
    """Check that your agent keeps to the interface."""
    from ..checks import check_agent

    check_agent(agent)
    print(f"{agent} passes every check")


@app.command("list")
def list_names() -> None:
    """List the environments and agents, with their parameters."""
    from .catalogue import catalogue

    print(catalogue())


def _settings(settings: list[str] | None, horizon: float | None) -> dict[str, Any]:
    from ..running.specs import parse_settings
    from ..running.user_code import load_object

    parsed = parse_settings(settings or [])
    for name, value in parsed.items():
        if name in ("means", "sampler", "noise") and isinstance(value, str) and ":" in value:
            parsed[name] = load_object(*value.rsplit(":", 1))
    return parsed | ({} if horizon is None else {"horizon": horizon})


def _folder(command: str, *options: Any) -> Path:
    """The same command finds its folder again."""
    return Path("runs") / f"{command}-{hashlib.sha256(repr(options).encode()).hexdigest()[:8]}"


def _conduct(
    study: Callable[..., Any],
    figure: str,
    out: Path | None,
    default_folder: Path,
    jobs: int,
    replace: bool,
    scheduler: str | None,
) -> None:
    from ..studies.conduct import RunsFailed

    # Nobody chose the default folder, so outdated runs in it are moved aside unasked.
    out, replace = out or default_folder, replace or out is None
    try:
        results = study(out=out, n_jobs=jobs, replace=replace, scheduler=scheduler)
    except RunsFailed as failed:
        (out / "failures.txt").write_text("\n".join(map("\n".join, failed.failures)), "utf-8")
        if failed.results.agents:
            _publish(failed.results, out, figure)
        raise
    (out / "failures.txt").unlink(missing_ok=True)
    _publish(results, out, figure)


def _publish(results: Any, out: Path, figure: str) -> None:
    print(f"\n{results}\n")
    for name in (
        f"{figure}.png",
        f"{figure}.svg",
        f"{figure}.pdf",
        "table.csv",
        "table.md",
        "table.tex",
    ):
        results.export(out / name)
    print(f"Figure: {out / figure}.png (and .svg, .pdf)")
    print(f"Table:  {out / 'table.csv'} (and .md, .tex)")
    if hasattr(results, "report"):
        print(f"Report: {results.report(out / 'report.html')}")


def main() -> None:
    log, printer = logging.getLogger("agents"), logging.StreamHandler(sys.stdout)
    log.setLevel(logging.INFO)
    log.addHandler(printer)
    try:
        app()
    except Exception as error:  # users' own code can raise anything
        if os.environ.get("COVBANDIT_TRACEBACK"):
            raise
        explained = isinstance(error, ValueError | TypeError | OSError | ImportError | RuntimeError)
        message = str(error) if explained else repr(error)
        # One line a fault from a check; anything else on one line.
        lines = message.splitlines() if isinstance(error, AssertionError) else [message]
        sys.exit("\n".join("error: " + " ".join(line.split()) for line in lines))
    finally:
        log.removeHandler(printer)
