"""The ways to name an agent: "binned-ucb:bins=8", "mine.py:MyAgent", a class, a partial."""

import ast
import copy
import functools
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from covbandit_gym import arguments

from . import registry
from .base import Agent
from .user_code import load_object


@dataclass(frozen=True)
class AgentSpec:
    """A label, and how to build the agent: `factory(env, seed=seed, **parameters)`."""

    label: str
    factory: Callable[..., Any]
    parameters: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, agent: Any) -> "AgentSpec":
        if isinstance(agent, AgentSpec):
            return agent
        if isinstance(agent, str):
            return _parse(agent.strip())
        if isinstance(agent, functools.partial) and not agent.args:
            return cls.of(agent.func).with_parameters(agent.keywords)
        if callable(agent):
            name = registry.name_of(agent) if isinstance(agent, type) else None
            return cls(name or getattr(agent, "__name__", type(agent).__name__), agent)
        allowed = "a name or a class (not an instance: each run builds its own)"
        raise TypeError(arguments.refusal("an agent", allowed, agent))

    @property
    def reference(self) -> bool:
        return getattr(self.factory, "reference", False) is True

    def with_parameters(self, parameters: dict[str, Any]) -> "AgentSpec":
        if not parameters:
            return self
        kinds = [p.kind for p in inspect.signature(self._constructor()).parameters.values()]
        if inspect.Parameter.VAR_KEYWORD not in kinds:
            valid = arguments.keywords(self._constructor())
            settable = [name for name in valid if name not in ("self", "env", "seed")]
            arguments.known_keywords(self.label, parameters, settable)
        shown = ",".join(f"{k}={getattr(v, '__name__', v)}" for k, v in parameters.items())
        label = f"{self.label}{',' if self.parameters else ':'}{shown}"
        return replace(self, label=label, parameters=self.parameters | parameters)

    def build(self, env: Any, seed: int | None) -> Agent:
        # A copy, or an agent that changes a parameter in place would pass it on to the next run.
        agent: Agent = self.factory(env, seed=seed, **copy.deepcopy(self.parameters))
        if not all(callable(getattr(agent, method, None)) for method in ("act", "update")):
            raise TypeError(f"{self.label} needs act(obs) and update(obs, action, reward) methods")
        return agent

    def _constructor(self) -> Callable[..., Any]:
        factory: Any = self.factory
        return factory.__init__ if isinstance(factory, type) else factory  # type: ignore[misc]


def agent_specs(agents: Any) -> list[AgentSpec]:
    """From one agent, a list, or a dict from labels to agents."""
    if isinstance(agents, dict):
        specs = [replace(AgentSpec.of(a), label=str(label)) for label, a in agents.items()]
    else:
        specs = [
            AgentSpec.of(a) for a in (agents if isinstance(agents, list | tuple) else [agents])
        ]
    labels = [spec.label for spec in specs]
    if not labels:
        raise ValueError("agents must name at least one agent")
    for label in labels:
        if labels.count(label) > 1:
            raise ValueError(f"two agents are called {label!r}; pass a dict from labels to agents")
    return specs


def parse_value(text: str) -> Any:
    """A Python literal, or else the text itself."""
    text = text.strip()
    words = {"true": True, "false": False, "none": None}
    try:
        return words[text.lower()] if text.lower() in words else ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def parse_settings(settings: list[str]) -> dict[str, Any]:
    """From ["dim=2", "noise=gaussian"] to a dict."""
    parsed = {}
    for setting in settings:
        name, equals, value = setting.partition("=")
        if not equals:
            raise ValueError(arguments.refusal("a setting", "written name=value", setting))
        if name.strip() in parsed:
            raise ValueError(f"{name.strip()} is given twice")
        parsed[name.strip()] = parse_value(value)
    return parsed


def _parse(text: str) -> AgentSpec:
    match = re.fullmatch(r"(.*?)(?::\s*(\w+\s*=.*))?", text, re.DOTALL)
    assert match is not None
    name, settings = match.groups()
    source, colon, attribute = name.rpartition(":")
    if colon and source in registry.AGENTS:
        raise ValueError(f"write parameters as {source}:name=value, got {text!r}")
    if colon:
        spec = AgentSpec(attribute, load_object(source, attribute))
    elif name.endswith(".py"):
        raise ValueError(f"name the class too, as in {name}:MyAgent")
    else:
        spec = AgentSpec(name, registry.agent_class(name))
    if settings:
        spec = spec.with_parameters(parse_settings(re.split(r"[,:](?=\s*\w+\s*=)", settings)))
    return spec
