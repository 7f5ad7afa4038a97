"""Declare the options that the subcommands share, and read their text."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(help_text: str, *flags: str, metavar: str | None = None) -> Any:
    return typer.Option(*flags, help=help_text, metavar=metavar)


Env = Annotated[str, option("An environment id; see `covbandit list`.", metavar="ID")]
Envs = Annotated[
    list[str] | None,
    option(
        "ID or ID:PARAMETER=VALUE,...; see `covbandit list`. Repeatable.", "--env", metavar="ID"
    ),
]
Settings = Annotated[
    list[str] | None, option("An env parameter. Repeatable.", "--set", metavar="NAME=VALUE")
]
Agents = Annotated[
    list[str] | None,
    option(
        "NAME, NAME:PARAMETER=VALUE,... or FILE.py:CLASS. Repeatable.", "--agent", metavar="AGENT"
    ),
]
Columns = Annotated[
    list[str] | None,
    option("A column to leave out, or to read as that kind. Repeatable.", metavar="COLUMN"),
]
Horizon = Annotated[float | None, option("Pulls in a run; 1e6 works too.", metavar="N")]
Seeds = Annotated[int, option("Runs of each agent.")]
Out = Annotated[Path | None, option("Where results go. By default a folder under runs/.")]
Jobs = Annotated[int, option("Processes; -1 uses every core.", "--jobs", "--n-jobs")]
Replace = Annotated[bool, option("Move outdated runs aside instead of refusing.", "--replace")]
Scheduler = Annotated[str | None, option("Run on this Dask scheduler.", metavar="ADDRESS")]
Delay = Annotated[int, option("Rounds by which feedback is late.")]
Batch = Annotated[
    str,
    option(
        "Rounds between deliveries of feedback, or the rounds at which they come.",
        metavar="N|A,B,...",
    ),
]


def env_settings(settings: list[str] | None, horizon: float | None) -> dict[str, Any]:
    from ..running.specs import parse_settings
    from ..running.user_code import load_object

    parsed = parse_settings(settings or [])
    for name, value in parsed.items():
        if name in ("means", "sampler", "noise") and isinstance(value, str) and ":" in value:
            parsed[name] = load_object(*value.rsplit(":", 1))
    return parsed | ({} if horizon is None else {"horizon": horizon})


def envs_from(texts: list[str] | None, shared: dict[str, Any]) -> dict[str, Any]:
    from ..running.experiment import make_env
    from ..running.specs import split_settings

    envs = {}
    for text in texts or ["NonparamBandit-v0"]:
        env_id, own = split_settings(text)
        name = text.replace("Bandit-v0:", " ")
        envs[name] = make_env(env_id, **shared | env_settings(own, None))
    return envs
