"""The table of built-in agents. It holds only text, so any layer may read it."""

from pkgutil import resolve_name
from typing import Any

AGENTS = {
    "oracle": "agents.zoo.oracle:Oracle",
    "binned-oracle": "agents.zoo.binned_oracle:BinnedOracle",
    "full-information": "agents.zoo.full_information:FullInformation",
    "uniform": "agents.zoo.uniform:Uniform",
    "ucb": "agents.zoo.binned_ucb:UCB",
    "linucb": "agents.zoo.linucb:LinUCB",
    "lints": "agents.zoo.lints:LinTS",
    "epsilon-greedy": "agents.zoo.epsilon_greedy:EpsilonGreedy",
    "binned-ucb": "agents.zoo.binned_ucb:BinnedUCB",
    "binned-ts": "agents.zoo.binned_ts:BinnedTS",
    "local-polynomial": "agents.zoo.local_polynomial:LocalPolynomial",
    "bse": "agents.zoo.bse:BSE",
    "abse": "agents.zoo.abse:ABSE",
    "adaptive-partition": "agents.zoo.adaptive_partition:AdaptivePartition",
    "kernel-ucb": "agents.zoo.kernel_ucb:KernelUCB",
    "knn-ucb": "agents.zoo.knn_ucb:KnnUCB",
    "zooming": "agents.zoo.zooming:Zooming",
    "gp-ucb": "agents.zoo.gp_ucb:GPUCB",
    "gp-ts": "agents.zoo.gp_ucb:GPTS",
    "forest": "agents.zoo.forest:ForestBandit",
    "neural-ucb": "agents.zoo.neural_ucb:NeuralUCB",
    "neural-ts": "agents.zoo.neural_ucb:NeuralTS",
    "neural-linear": "agents.zoo.neural_linear:NeuralLinear",
    "squarecb": "agents.zoo.squarecb:SquareCB",
    "vw": "agents.zoo.vowpal_wabbit:VowpalWabbit",
    "one-armed": "agents.zoo.one_armed:OneArmed",
    "discounted-ucb": "agents.zoo.discounted_ucb:DiscountedUCB",
    "sliding-window-ucb": "agents.zoo.sliding_window_ucb:SlidingWindowUCB",
    "auto": "agents.zoo.auto.agent:Auto",
    "ppo": "agents.adapters.sb3.agent:PPO",
    "a2c": "agents.adapters.sb3.agent:A2C",
    "dqn": "agents.adapters.sb3.agent:DQN",
}
POLICY = "agents.policies.policy:Policy"
_NAMES = {path: name for name, path in AGENTS.items()}


def names() -> list[str]:
    """Return the names of the built-in agents, as `make` and `compare` take them.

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
    """Return a built-in class's name, or None for anything else, a subclass too."""
    return _NAMES.get(f"{cls.__module__}:{cls.__name__}") if isinstance(cls, type) else None
