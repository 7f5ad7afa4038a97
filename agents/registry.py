"""The table of agents, by name."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .base import Agent

AGENTS = {
    "oracle": "oracle:Oracle",
    "binned-oracle": "binned_oracle:BinnedOracle",
    "full-information": "full_information:FullInformation",
    "uniform": "uniform:Uniform",
    "ucb": "binned_ucb:UCB",
    "linucb": "linucb:LinUCB",
    "epsilon-greedy": "epsilon_greedy:EpsilonGreedy",
    "binned-ucb": "binned_ucb:BinnedUCB",
    "bse": "bse:BSE",
    "abse": "abse:ABSE",
    "adaptive-partition": "adaptive_partition:AdaptivePartition",
    "kernel-ucb": "kernel_ucb:KernelUCB",
    "knn-ucb": "knn_ucb:KnnUCB",
    "one-armed": "one_armed:OneArmed",
    "discounted-ucb": "discounted_ucb:DiscountedUCB",
    "sliding-window-ucb": "sliding_window_ucb:SlidingWindowUCB",
    "auto": "spectral_ucb:SpectralUCB",
    "ppo": "sb3:PPO",
    "a2c": "sb3:A2C",
    "dqn": "sb3:DQN",
}


def names() -> list[str]:
    """Every registered name."""
    return list(AGENTS)


def agent_class(name: str) -> "type[Agent]":
    if not isinstance(name, str) or name not in AGENTS:
        raise ValueError(f"there is no agent {name!r}; valid names: {', '.join(AGENTS)}")
    module, attribute = AGENTS[name].split(":")
    found: type[Agent] = getattr(import_module(f".zoo.{module}", __package__), attribute)
    return found


def name_of(cls: type) -> str | None:
    place = f"{cls.__module__}:{cls.__name__}"
    return next((name for name, at in AGENTS.items() if place == f"{__package__}.zoo.{at}"), None)


def make(name: str, env: Any, seed: int | None = None, **parameters: Any) -> "Agent":
    """Build an agent from its name, or from any text that `compare` takes: "ucb:width=0.5"."""
    from .specs import AgentSpec

    return AgentSpec.of(name).with_parameters(parameters).build(env, seed)
