"""The ways to name an agent: "binned-ucb:bins=8", "mine.py:MyAgent", a class, a partial."""

import ast
import functools
import inspect
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import gymnasium as gym

from covbandit_gym import arguments

from ..adapters.trained import TrainedModel, is_model, trained
from ..core import registry
from ..core.agent import Agent
from ..core.parameters import defaults_of, labelled, own_copy, takes_any_keyword
from .user_code import load_object


@dataclass(frozen=True)
class AgentSpec:
    """An agent's label, and how to build it: `factory(env, seed=seed, **parameters)`."""

    label: str
    factory: Callable[..., Any]
    parameters: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, agent: "AgentLike") -> "AgentSpec":
        if isinstance(agent, AgentSpec):
            return agent
        if isinstance(agent, str):
            return _parse(agent.strip())
        if isinstance(agent, functools.partial) and not agent.args:
            return cls.of(agent.func).with_parameters(agent.keywords)
        if is_model(agent) and not isinstance(agent, Agent):
            agent = trained(agent)
        if (
            inspect.isfunction(agent)
            and "seed" not in arguments.keywords(agent)
            and not takes_any_keyword(agent)
        ):
            raise TypeError(
                f"{agent.__name__} must take (env, seed) to build an agent; if it is a policy, "
                "pass agents.trained(function)"
            )
        if callable(agent):
            name = registry.name_of(agent) or getattr(agent, "__name__", type(agent).__name__)
            return cls(name, agent)
        allowed = "a name, a class or a trained model (not an instance: each run builds its own)"
        raise TypeError(arguments.refusal("an agent", allowed, agent))

    @property
    def reference(self) -> bool:
        return getattr(self.factory, "reference", False) is True

    def with_parameters(self, parameters: dict[str, Any]) -> "AgentSpec":
        if not parameters:
            return self
        if not takes_any_keyword(self.factory):
            settable = [name for name in defaults_of(self.factory) if name != "seed"]
            given = [name.partition("__")[0] for name in parameters]
            arguments.known_keywords(self.label, given, settable)
        label = f"{self.label}{',' if self.parameters else ':'}{labelled(parameters)}"
        return replace(self, label=label, parameters=self.parameters | parameters)

    def build(self, env: Any, seed: int | None) -> Agent:
        agent: Agent = self.factory(env, seed=seed, **own_copy(self.factory, self.parameters))
        if not all(callable(getattr(agent, method, None)) for method in ("act", "update")):
            raise TypeError(f"{self.label} needs act(obs) and update(obs, action, reward) methods")
        return agent


AgentLike = str | Callable[..., Any] | AgentSpec | TrainedModel
"""A name such as "ucb:width=0.5", a class or another function of (env, seed), or a model."""
AgentsLike = AgentLike | Sequence[AgentLike] | Mapping[str, AgentLike]
"""One agent, a list of them, or a dict from labels to agents."""
EnvLike = str | gym.Env[Any, Any]
"""A registered id, or a made env with any wrappers."""
EnvsLike = Sequence[EnvLike] | Mapping[str, EnvLike]
"""A list of envs, or a dict from names to envs."""


def make(
    name: AgentLike, env: gym.Env[Any, Any], seed: int | None = None, **parameters: Any
) -> Agent:
    """Build an agent from its name, or from any text that `compare` takes: "ucb:width=0.5".

    Examples:
        >>> env = gym.make("NonparamBandit-v0")
        >>> agent = agents.make("binned-ucb:width=0.5", env, seed=0, bins=8)
        >>> type(agent).__name__, agent.get_params()["width"], agent.get_params()["bins"]
        ('BinnedUCB', 0.5, 8)
    """
    return AgentSpec.of(name).with_parameters(parameters).build(env, seed)


def agent_specs(agents: Any) -> list[AgentSpec]:
    """Return the specs of one agent, a list, or a dict from labels to agents."""
    if isinstance(agents, Mapping):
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


def label_among(agent: AgentLike, labels: Collection[str]) -> str:
    label = agent if isinstance(agent, str) else AgentSpec.of(agent).label
    if label not in labels:  # an agent from a file goes by its class's name
        label = label.rpartition(".py:")[2]
    if label not in labels:
        raise KeyError(f"there are no runs of {label!r}; the agents are {list(labels)}")
    return label


def parse_value(text: str) -> Any:
    """Read text as a Python literal, or else return the text itself."""
    text = text.strip()
    words = {"true": True, "false": False, "none": None}
    try:
        return words[text.lower()] if text.lower() in words else ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def parse_settings(settings: list[str]) -> dict[str, Any]:
    """Turn a list such as ["dim=2", "noise=gaussian"] into a dict."""
    parsed = {}
    for setting in settings:
        name, equals, value = setting.partition("=")
        if not equals:
            raise ValueError(arguments.refusal("a setting", "written name=value", setting))
        if name.strip() in parsed:
            raise ValueError(f"{name.strip()} is given twice")
        parsed[name.strip()] = parse_value(value)
    return parsed


def split_settings(text: str) -> tuple[str, list[str]]:
    """Split "name:a=1,b=2" into the name and ["a=1", "b=2"]."""
    name, *rest = re.split(r":\s*(?=\w+\s*=)", text, maxsplit=1)
    return name, re.split(r"[,:](?=\s*\w+\s*=)", rest[0]) if rest else []


def _parse(text: str) -> AgentSpec:
    name, settings = split_settings(text)
    source, colon, attribute = name.rpartition(":")
    if colon and source in registry.AGENTS:
        raise ValueError(f"write parameters as {source}:name=value, got {text!r}")
    if colon:
        spec = AgentSpec(attribute, load_object(source, attribute))
    elif name.endswith(".py"):
        raise ValueError(f"name the class too, as in {name}:MyAgent")
    else:
        spec = AgentSpec(name, registry.agent_class(name))
    return spec.with_parameters(parse_settings(settings))
