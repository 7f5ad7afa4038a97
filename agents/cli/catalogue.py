"""Write the text of `covbandit list`, from the classes themselves."""

import inspect
import textwrap
from pkgutil import resolve_name

from covbandit_gym import ENV_IDS, arguments

from ..core.registry import agent_class, names
from ..reporting.presentation import REFERENCE_MARK


def catalogue() -> str:
    lines = ["Environments (--env ID --set NAME=VALUE)"]
    for env_id, family in ENV_IDS.items():
        lines += _entry(env_id, resolve_name(family))
    lines += ["", "Agents (--agent NAME:PARAMETER=VALUE,...)"]
    for name in names():
        agent = agent_class(name)
        lines += _entry(name + REFERENCE_MARK * agent.reference, agent)
    return "\n".join(lines)


def _entry(name: str, cls: type) -> list[str]:
    parameters = [
        key
        if default is inspect.Parameter.empty
        else f"{key}={getattr(default, '__name__', default)}"
        for key, default in arguments.keywords(cls.__init__).items()  # type: ignore[misc]
        if key not in ("self", "env", "seed")
    ]
    space = ", ".join(f"{k} {v}" for k, v in (getattr(cls, "search_space", None) or {}).items())
    summary = (cls.__doc__ or "").partition("\n")[0]
    paragraphs = summary, ", ".join(parameters), space and f"Tuned over: {space}"
    lines = [line for text in paragraphs for line in textwrap.wrap(text, 94)]
    return [f"  {name}", *(f"      {line}" for line in lines)]
