"""Define the subcommands. Nothing heavy is imported until one runs, so `--help` is quick."""

import codecs
import gc
import io
import logging
import os
import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

import agents as library
from covbandit_gym.extras import install_command

from .options import (
    Agents,
    Batch,
    Columns,
    Delay,
    Env,
    Envs,
    Horizon,
    Jobs,
    Out,
    Replace,
    Scheduler,
    Seeds,
    Settings,
    env_settings,
    envs_from,
    option,
)
from .output import default_folder, publish, run_study, spelt_out

app = typer.Typer(
    help="Nonparametric bandits with covariates: compare agents, score them, measure rates.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.command()
def compare(
    env: Envs = None,
    settings: Settings = None,
    agents: Agents = None,
    horizon: Horizon = None,
    seeds: Seeds = 5,
    delay: Delay = 0,
    batch: Batch = "1",
    record: Annotated[bool, option("Keep every round of every run.", "--record")] = False,
    probabilities: Annotated[bool, option("Whether recorded rounds have probabilities.")] = True,
    out: Out = None,
    jobs: Jobs = -1,
    replace: Replace = False,
    scheduler: Scheduler = None,
) -> None:
    """Compare agents on one environment, or several."""
    from ..core.envs import horizon_of, problem_of
    from ..running.specs import parse_value
    from ..studies.compare import DEFAULT_AGENTS, compare

    if not agents:
        agents = [*DEFAULT_AGENTS, *(["ppo", "dqn"] if find_spec("stable_baselines3") else [])]
        if "ppo" not in agents:
            print(f"Leaving out ppo and dqn; {install_command('sb3')} adds them.", file=sys.stderr)
    envs = envs_from(env, env_settings(settings, horizon))
    for name, made in envs.items():
        print(f"{name}, {horizon_of(made) or 0:,} pulls a run")
        if getattr(problem_of(made), "oracle_is_constant", False):
            print("One arm is best everywhere here (as it must be when alpha * beta > 1).")
    feedback: dict[str, Any] = {"delay": delay, "batch": parse_value(batch)}
    study = partial(
        compare,
        envs if len(envs) > 1 else made,
        agents,
        seeds,
        record=record,
        probabilities=probabilities,
        **feedback,
    )
    folder = default_folder("compare", agents, *envs, settings, horizon, *feedback.values())
    run_study(study, "regret", out, folder, jobs, replace, scheduler)


@app.command()
def suite(
    agents: Agents = None,
    split: Annotated[str, option("tune while choosing settings, test for reporting.")] = "test",
    seeds: Annotated[int | None, option("Runs on each problem: 10, or 3 with --quick.")] = None,
    version: Annotated[str, option("v2, or v1.")] = "v2",
    problems: Annotated[
        list[str] | None,
        option("Only this problem or aspect. Repeatable.", "--problem", metavar="NAME"),
    ] = None,
    quick: Annotated[bool, option("Ten of the problems.", "--quick")] = False,
    out: Out = None,
    jobs: Jobs = -1,
    replace: Replace = False,
    scheduler: Scheduler = None,
) -> None:
    """Score agents on the benchmark suite, beside the built-in ones."""
    print("Regret as a percentage of a random arm's (geometric mean); lower is better.")
    study = partial(
        library.suite, agents or (), split, seeds, version=version, problems=problems, quick=quick
    )
    run_study(
        study,
        "scores",
        out,
        default_folder("suite", agents, split, version),
        jobs,
        replace,
        scheduler,
    )


@app.command()
def tune(
    agent: Annotated[str, option("NAME, NAME:FIXED=VALUE,... or FILE.py:CLASS.", metavar="AGENT")],
    env: Envs = None,
    settings: Settings = None,
    suite: Annotated[bool, option("Tune on the suite's tuning split.", "--suite")] = False,
    space: Annotated[
        list[str] | None,
        option(
            "width=0.01,1 for a range, or bins=[4,8] for choices. Repeatable.",
            metavar="NAME=RANGE",
        ),
    ] = None,
    trials: Annotated[int, option("Settings to try.")] = 30,
    horizon: Horizon = None,
    seeds: Annotated[int | None, option("Runs of a trial: 16, or 1 with --suite.")] = None,
    delay: Delay = 0,
    batch: Batch = "1",
    out: Out = None,
    jobs: Jobs = -1,
    replace: Replace = False,
    scheduler: Scheduler = None,
) -> None:
    """Choose an agent's settings, on seeds and instances that compare does not report."""
    from ..running.specs import parse_settings, parse_value

    if suite and (env or settings or horizon):
        raise ValueError("--suite has its own problems, so leave out --env, --set and --horizon")
    envs = "suite" if suite else envs_from(env, env_settings(settings, horizon))
    options: dict[str, Any] = {
        "delay": delay,
        "batch": parse_value(batch),
        "space": space and parse_settings(space),
    }
    print("A score is regret as a percentage of a random arm's; lower is better.")
    study = partial(library.tune, agent, envs, trials, seeds, **options)
    folder = default_folder("tune", agent, suite, env, settings, horizon, seeds, delay, batch)
    run_study(study, "trials", out, folder, jobs, replace, scheduler)


@app.command()
def sweep(
    over: Annotated[
        list[str],
        option(
            "An env parameter, delay, batch, agent.NAME, or LABEL.NAME for one agent, with its "
            "values. Repeatable.",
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

    grid: dict[str, Any] = {}
    for name, values in parse_settings(over).items():
        if isinstance(values, str):
            values = [parse_value(part) for part in values.split(",")]
        label, _, parameter = name.rpartition(".")
        if label in ("", "agent"):
            grid[name] = values
        else:
            grid.setdefault(label, {})[parameter] = values
    agents = agents or ["binned-ucb", "adaptive-partition"]
    study = partial(
        library.sweep, env, agents, grid, seeds, settings=env_settings(settings, horizon)
    )
    folder = default_folder("sweep", agents, env, settings, horizon, list(grid))
    run_study(study, "sweep", out, folder, jobs, replace, scheduler)


@app.command()
def rates(
    alpha: Annotated[float, option("The margin exponent.")] = 0.5,
    beta: Annotated[float, option("The smoothness.")] = 1.0,
    dim: Annotated[int, option("The covariate's dimension.")] = 1,
    agents: Agents = None,
    horizons: Annotated[str, option("Separated by commas.")] = "1e4,1e5,1e6,1e7",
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
    folder = default_folder("rates", agents, alpha, beta, dim)
    run_study(study, "rates", out, folder, jobs, replace, scheduler)


@app.command()
def evaluate(
    log: Annotated[Path, typer.Argument(help="A table with a row for each past decision.")],
    arm: Annotated[str, option("The column of arms.", metavar="COLUMN")] = "arm",
    reward: Annotated[str, option("The column of rewards.", metavar="COLUMN")] = "reward",
    probability: Annotated[
        str,
        option("The column of the pulled arms' probabilities, or estimate.", metavar="COLUMN"),
    ] = "probability",
    id: Annotated[
        str | None, option("The column that names each decision.", "--id", metavar="COLUMN")
    ] = None,
    allowed: Annotated[
        str | None, option("The column of each row's allowed arms.", metavar="COLUMN")
    ] = None,
    held_out: Annotated[
        bool, option("No policy has learnt any of these rows.", "--held-out")
    ] = False,
    agents: Agents = None,
    policies: Annotated[
        list[Path] | None, option("A saved policy. Repeatable.", "--policy", metavar="FILE")
    ] = None,
    method: Annotated[
        str, option("Or inverse-propensity, self-normalised or direct.")
    ] = "doubly-robust",
    drop: Columns = None,
    categorical: Columns = None,
    numeric: Columns = None,
    decimal: Annotated[
        str | None, option("The decimal mark, if the file leaves it in doubt.")
    ] = None,
    encoding: Annotated[str | None, option("Of a CSV file that is not UTF-8.")] = None,
    out: Out = None,
) -> None:
    """Score agents and saved policies on a log of past decisions."""
    targets: dict[str, Any] = {name: name for name in agents or ([] if policies else ["auto"])}
    targets |= {str(path): library.load(path) for path in policies or ()}
    kinds = {"drop": drop or (), "categorical": categorical or (), "numeric": numeric or ()}
    options: Any = kinds | {"method": method, "decimal": decimal, "encoding": encoding}
    options |= {"id": id, "allowed": allowed, "held_out": held_out}
    found = library.evaluate(targets, log, arm, reward, probability, **options)
    settings = str(log), list(targets), arm, reward, probability, options
    publish(found, out or default_folder("evaluate", *settings), "rewards")
    if len(found.reasons) == len(targets):
        raise ValueError("the log cannot answer for any of them")


@app.command()
def report(folder: Path) -> None:
    """Write the table, figure and report again, for all the runs stored in a folder."""
    results = library.load_results(folder)
    if not results.agents:
        raise ValueError(f"{folder} holds no finished runs")
    publish(results, folder, "regret")


@app.command()
def check(agent: Annotated[str, typer.Argument(metavar="FILE.py:CLASS")]) -> None:
    """Check that your agent keeps to the interface."""
    library.check_agent(agent)
    print(f"{agent} passes every check")


@app.command("list")
def list_names() -> None:
    """List the environments and agents, with their parameters."""
    from .catalogue import catalogue

    print(catalogue())


def main() -> None:
    codecs.register_error("spell_out", spelt_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="spell_out")
    log, printer = logging.getLogger("agents"), logging.StreamHandler(sys.stdout)
    log.setLevel(logging.INFO)
    log.addHandler(printer)
    gc.set_threshold(10_000)  # imports make many objects and no garbage
    try:
        app()
    except Exception as error:  # users' own code can raise anything
        if os.environ.get("COVBANDIT_TRACEBACK"):
            raise
        explained = isinstance(error, ValueError | TypeError | OSError | ImportError | RuntimeError)
        message = str(error) if explained else repr(error)
        # A failed check gets a line for each fault, and any other error one line.
        lines = message.splitlines() if isinstance(error, AssertionError) else [message]
        sys.exit("\n".join("error: " + " ".join(line.split()) for line in lines))
    finally:
        log.removeHandler(printer)
