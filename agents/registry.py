"""The table of built-in agents. It holds only text, so any layer may read it."""

from pkgutil import resolve_name
from typing import Any

AGENTS = {
    "oracle": "agents.zoo.references.oracle:Oracle",
    "binned-oracle": "agents.zoo.references.binned_oracle:BinnedOracle",
    "full-information": "agents.zoo.references.full_information:FullInformation",
    "uniform": "agents.zoo.uniform:Uniform",
    "ucb": "agents.zoo.binned.ucb:UCB",
    "linucb": "agents.zoo.linear.linucb:LinUCB",
    "lints": "agents.zoo.linear.lints:LinTS",
    "epsilon-greedy": "agents.zoo.binned.epsilon_greedy:EpsilonGreedy",
    "binned-ucb": "agents.zoo.binned.ucb:BinnedUCB",
    "binned-ts": "agents.zoo.binned.thompson:BinnedTS",
    "local-polynomial": "agents.zoo.linear.local_polynomial:LocalPolynomial",
    "bse": "agents.zoo.binned.bse:BSE",
    "abse": "agents.zoo.binned.abse:ABSE",
    "adaptive-partition": "agents.zoo.partition.agent:AdaptivePartition",
    "kernel-ucb": "agents.zoo.local.kernel_ucb:KernelUCB",
    "knn-ucb": "agents.zoo.local.knn_ucb:KnnUCB",
    "zooming": "agents.zoo.local.zooming:Zooming",
    "gp-ucb": "agents.zoo.linear.gaussian_process:GPUCB",
    "gp-ts": "agents.zoo.linear.gaussian_process:GPTS",
    "forest": "agents.zoo.trees.agent:ForestBandit",
    "neural-ucb": "agents.zoo.neural.gradient:NeuralUCB",
    "neural-ts": "agents.zoo.neural.gradient:NeuralTS",
    "neural-linear": "agents.zoo.neural.last_layer:NeuralLinear",
    "squarecb": "agents.zoo.outside.squarecb:SquareCB",
    "vw": "agents.zoo.outside.vowpal_wabbit:VowpalWabbit",
    "one-armed": "agents.zoo.linear.one_armed:OneArmed",
    "discounted-ucb": "agents.zoo.binned.discounted_ucb:DiscountedUCB",
    "sliding-window-ucb": "agents.zoo.binned.sliding_window_ucb:SlidingWindowUCB",
    "auto": "agents.zoo.auto.agent:Auto",
    "ppo": "agents.adapters.sb3.agent:PPO",
    "a2c": "agents.adapters.sb3.agent:A2C",
    "dqn": "agents.adapters.sb3.agent:DQN",
}
POLICY = "agents.policies.policy:Policy"
_NAMES = {place: name for name, place in AGENTS.items()}


def names() -> list[str]:
    """The names of the built-in agents, as `make` and `compare` take them.

    Examples:
        >>> [name for name in agents.names() if name.startswith("binned")]
        ['binned-oracle', 'binned-ucb', 'binned-ts']
    """
    return list(AGENTS)


def agent_class(name: str) -> Any:
    if not isinstance(name, str) or name not in AGENTS:
        raise ValueError(f"there is no agent {name!r}; valid names: {', '.join(AGENTS)}")
    return resolve_name(AGENTS[name])


def name_of(cls: Any) -> str | None:
    """None for anything but a built-in class itself."""
    return _NAMES.get(f"{cls.__module__}:{cls.__name__}") if isinstance(cls, type) else None
