"""`vw` runs the Vowpal Wabbit library."""

import re
from functools import lru_cache
from itertools import combinations
from typing import Any, ClassVar

import numpy as np

from covbandit_gym import arguments
from covbandit_gym.extras import needs_extra

from ..core.history import History
from ..core.randomised import RandomisedAgent
from ..core.task import Environment

# Flags can come from a saved file, so none may read or write a file, or open a port.
FLAGS = re.findall(
    r"\S+",
    """epsilon first bag greedify cover psi nounif softmax lambda regcb regcbopt mellowness
    cb_min_cost cb_max_cost squarecb gamma_scale gamma_exponent elim rnd rnd_alpha rnd_invlambda
    synthcover synthcoverpsi synthcoversize cb_explore_adf cb_type clip_p l learning_rate power_t
    initial_t l1 l2 sgd adaptive normalized invariant coin ftrl ftrl_alpha ftrl_beta pistol nn
    loss_function b bit_precision q quadratic cubic interactions lrq ignore noconstant quiet""",
)
MOST_PAIRED = 8  # dimensions


class VowpalWabbit(RandomisedAgent):
    """Vowpal Wabbit's contextual bandit (Bietti et al. 2021) runs here with `--cb_explore_adf`.

    Namespace `x` holds the covariates, and `t` tent functions of them, on `bins` cells per axis
    and on a quarter as many. Up to 8 dimensions, `p` holds the cells of pairs of axes. Each is
    crossed with the arm, `a`. A pull's cost is minus its reward, standardised by those so far.

    Args:
        flags: how to explore and learn, such as "--regcbopt --mellowness 0.01".
        gamma: `--gamma_scale`, for `--squarecb`; unless the flags set it.
        learning_rate: `-l`, unless the flags set it.
    """

    search_space: ClassVar = {"gamma": (0.3, 100.0), "learning_rate": (0.01, 2.0), "bins": (4, 48)}

    def __init__(
        self,
        env: Environment,
        seed: int | None = None,
        flags: str = "--squarecb",
        gamma: float = 7.0,
        learning_rate: float = 0.44,
        bins: int = 16,
    ) -> None:
        super().__init__(env, seed)
        words = flags.replace("=", " ").split() if isinstance(flags, str) else []
        given = {word.lstrip("-") for word in words if re.match(r"-[^\d.]", word)}
        if not (words and words[0].startswith("-") and given <= set(FLAGS)):
            raise ValueError(arguments.refusal("flags", f"text with {', '.join(FLAGS)}", flags))
        gamma, rate = map(arguments.positive, ("gamma", "learning_rate"), (gamma, learning_rate))
        usual = {
            "--cb_explore_adf": "cb_explore_adf" not in given,
            "--quiet": "quiet" not in given,
            f"--gamma_scale {gamma}": "squarecb" in given and "gamma_scale" not in given,
            f"-l {rate}": given.isdisjoint({"l", "learning_rate"}),
            f"--random_seed {self.rng.integers(2**31)} -q xa -q ta -q pa": True,
        }
        self.command = [*words, *" ".join(k for k, wanted in usual.items() if wanted).split()]
        self.bins = arguments.integer("bins", bins, 1, 4096)
        self.current_rule()

    def new_rule(self) -> "VowpalWabbitRule":
        return VowpalWabbitRule(self)

    def snapshot(self) -> dict[str, Any]:
        # The constructor checks the flags again, and only their seed is taken from a file.
        seed = int(self.command[self.command.index("--random_seed") + 1])
        return super().snapshot() | {"command": seed}

    def restore(self, snapshot: dict[str, Any]) -> None:
        self.command[self.command.index("--random_seed") + 1] = str(int(snapshot["command"]))
        super().restore(snapshot | {"command": self.command})


@lru_cache(maxsize=1)  # a pull is mostly learnt just after its decision
def shared_line(bins: int, *x: float) -> str:
    """Return the line of an example that holds the features of the covariate."""
    values = [f"{axis}:{u:.4f}" for axis, u in enumerate(x) if u]
    tents, sides = [], (max(bins // 4, 1), max(bins // 2, 1))
    for axis, u in enumerate(x):
        if u or len(x) <= MOST_PAIRED:  # wide rows are mostly zeros
            for cells in (sides[0], bins):
                node, past = divmod(u * cells, 1)
                tents.append(f"{axis}_{cells}_{node:.0f}:{1 - past:.3f}")
                tents.append(f"{axis}_{cells}_{node + 1:.0f}:{past:.3f}" if past else "")
    pairs = [
        f"{i}_{j}_{cells}_{int(x[i] * cells)}_{int(x[j] * cells)}"
        for i, j in combinations(range(len(x) * (len(x) <= MOST_PAIRED)), 2)
        for cells in sides
    ]
    return " ".join(["shared |x", *values, "|t", *tents, "|p", *pairs])


class VowpalWabbitRule:
    """The rule is Vowpal Wabbit's own: this holds its workspace, and writes examples for it."""

    def __init__(self, agent: VowpalWabbit) -> None:
        with needs_extra("vw"):
            import vowpalwabbit

        try:
            self.model = vowpalwabbit.Workspace(arg_list=agent.command)
        except RuntimeError as error:
            raise ValueError(f"Vowpal Wabbit refuses these flags: {error}") from None
        self.bins, self.scaled = agent.bins, agent.preprocessing.scaling.scaled
        self.arms = [f"|a {arm}" for arm in range(agent.n_arms)]
        self.learnt = 0, 0.0, 0.0  # pulls, their mean reward, and the squares about it

    def catch_up(self, history: History) -> None:
        for row in range(self.learnt[0], history.size):
            (_, level, squares), lines = self.learnt, self.arms.copy()
            arm, reward = history.arms.item(row), history.rewards.item(row)
            level += (residual := reward - level) / (row + 1)
            squares += residual * (reward - level)
            cost = (level - reward) / ((squares / (row + 1)) ** 0.5 or 1)
            lines[arm] = f"0:{cost:.6g}:{max(history.probabilities[row], 1e-6):.6g} {lines[arm]}"
            self.model.learn(
                [shared_line(self.bins, *self.scaled(history.x[row]).tolist()), *lines]
            )
            self.learnt = row + 1, level, squares

    def probabilities(self, x: np.ndarray) -> list[list[float]]:
        return [
            self.model.predict([shared_line(self.bins, *row), *self.arms]) for row in x.tolist()
        ]

    def best_arms(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(np.argmax(self.probabilities(x), axis=1))
