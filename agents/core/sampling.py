"""Find what an agent's `act` would do without changing the agent, by asking copies of it."""

import copy
import io
import pickle
import random
import sys
import threading
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from types import CellType, FunctionType, ModuleType
from typing import Any, NamedTuple, NoReturn

import gymnasium as gym
import numpy as np

from .overlay import Overlay

GENERATORS_LOCK = threading.RLock()  # held by whoever borrows the global generators
CONTAINERS = (list, deque, set, dict, defaultdict, Counter, OrderedDict)
LONG = 32  # items, from which a container gets an overlay instead of a copy


class CannotCopy(TypeError):
    """The agent cannot be copied, so the default `predict` and `probabilities` cannot serve it."""


class AgentCopy(NamedTuple):
    """A copy of an agent comes with the parts of it that pickling does not see."""

    agent: Any
    overlays: list[Overlay]
    cells: list[CellType]  # of its closures


class Copies:
    """Throwaway copies of an agent each act as the agent would now.

    Only the random generators go on from one copy to the next. A copy costs as much as the part of
    the agent that `act` reads, so a history that only `update` goes through is free.

    Attributes:
        act_has_state: whether an `act` so far has changed its copy, the generators apart.
    """

    def __init__(self, agent: Any, use_overlays: bool = True) -> None:
        self._agent, self.act_has_state = agent, False
        envs = [agent.env, agent.env.unwrapped] if agent.env else []
        self._shared = {id(part): part for part in (agent.task, *envs)}
        # A space makes its generator at first use, so spaces are shared and their draws undone.
        self._spaces = [env.action_space for env in envs]
        self._long, self._closures, self._namespaces = dict[int, Any](), list[Any](), set[int]()
        self._homes = {cls.__module__ for cls in type(agent).__mro__}
        self._pickled(agent, self._inspect)
        self._long = self._long if use_overlays else {}
        self._shared |= {id(space): space for space in self._spaces}
        self._generators: dict[int, Any] = {}  # from the id of the agent's own to the copies'

    def copy(self) -> AgentCopy:
        """Return a new copy of the agent."""
        memo = self._shared | self._generators

        def copied(item: Any) -> Any:
            known, twin = len(memo), copy.deepcopy(item, memo)
            if any(map(_is_generator, islice(memo.values(), known, None))):
                self._give_up()  # only a whole copy finds all the generators before `act` draws
            return twin

        overlays = {key: Overlay(whole, copied, self._give_up) for key, whole in self._long.items()}
        cells = {id(cell): (cell, CellType()) for f in self._closures for cell in f.__closure__}
        for f in self._closures:  # which `deepcopy` would share, although one may hold the agent
            closure = tuple(cells[id(cell)][1] for cell in f.__closure__)
            memo[id(f)] = FunctionType(f.__code__, f.__globals__, None, f.__defaults__, closure)
            memo[id(f)].__kwdefaults__, memo[id(f)].__dict__ = f.__kwdefaults__, vars(f)
        memo |= overlays
        try:
            twin = copy.deepcopy(self._agent, memo)
        except Exception as error:
            raise CannotCopy(
                f"predict and probabilities act on a copy, and a {type(self._agent).__name__} "
                f"cannot be copied ({error}); define choose(batch, deterministic) and "
                "chances(batch, samples), and leave allowed= to the base class"
            ) from error
        for cell, new in cells.values():
            with suppress(Exception):  # what cannot be copied, such as a module, is shared
                new.cell_contents = cell.cell_contents
                new.cell_contents = copy.deepcopy(cell.cell_contents, memo)
        if not self._generators:
            originals = memo[id(memo)]  # all that was copied
            agents = [part for part in originals if hasattr(type(part), "has_stateless_act")]
            found = [
                *filter(_is_generator, originals),
                *(g for a in agents for g in a.generators()),
            ]
            self._originals = {id(generator): generator for generator in found}
            self._generators = {key: memo[key] for key in self._originals}
        return AgentCopy(twin, list(overlays.values()), [new for _, new in cells.values()])

    def undoing_draws(self, work: Callable[[], Any]) -> Any:
        """Do the work, and undo what it draws from spaces and from the global generators."""
        with GENERATORS_LOCK:
            spaces, python, numpy, torch = self._outside_states()
            try:
                return work()
            finally:
                for space, state in zip(self._spaces, spaces, strict=True):
                    space.np_random.bit_generator.state = state
                random.setstate(python)
                np.random.set_state(numpy)
                if torch is not None:
                    sys.modules["torch"].set_rng_state(sys.modules["torch"].from_numpy(torch))

    def arms(self, obs: Any, samples: int, **options: Any) -> list[int]:
        """Return the arm of the next `act`, and then `samples` more if that drew at random."""
        if self._long:
            with suppress(Exception):  # if the overlays are not to blame, real copies raise again
                arms = self._sampled(obs, samples, options)
                if self._long:
                    return arms
            self._long, self._generators = {}, {}
        return self._sampled(obs, samples, options)

    def reseed(self) -> None:
        """Give the agent's own generators and spaces fresh entropy."""
        self._long = {}
        self.copy()
        for own in [*self._originals.values(), *(space.np_random for space in self._spaces)]:
            if isinstance(own, np.random.Generator):
                own.bit_generator.state = type(own.bit_generator)().state
            elif isinstance(own, np.ndarray):
                own[:] = np.random.default_rng().integers(2**63)
            elif hasattr(own, "seed"):
                own.seed()

    def use_up_draws(self, obs: Any, **options: Any) -> None:
        """Move the agent's own generators on as one `act` would, and change nothing else."""
        self._generators = self._originals
        self.arms(obs, 0, **options)

    def _sampled(self, obs: Any, samples: int, options: dict[str, Any]) -> list[int]:
        def arm_of(twin: AgentCopy) -> int:
            return int(self._agent.task.arm_of(twin.agent.act(copy.copy(obs), **options)))

        twin = self.copy()
        draws, contents = self._draws(), self._contents(twin.agent, twin.cells)
        arms = [arm_of(twin)]
        is_stateless = self._is_unchanged(twin, contents)
        self.act_has_state |= not is_stateless
        if not samples or self._draws() == draws:
            return arms
        if is_stateless:
            more = [arm_of(twin) for _ in range(samples)]
            if self._is_unchanged(twin, contents):
                return arms + more
        return arms + [arm_of(self.copy()) for _ in range(samples)]

    def _is_unchanged(self, twin: AgentCopy, contents: bytes | None) -> bool:
        if contents is None or self._contents(twin.agent, twin.cells) != contents:
            return False
        return not any(
            o.added
            or self._contents(o.own, []) != self._contents({k: o.whole[k] for k in o.own}, [])
            for o in twin.overlays
        )

    def _draws(self) -> bytes:
        """Return bytes that change when any generator is drawn from."""
        generators = self._generators.values()
        own = [g.get_state().numpy() if hasattr(g, "initial_seed") else g for g in generators]
        return pickle.dumps((own, self._outside_states()))

    def _outside_states(self) -> tuple[list[Any], Any, Any, Any]:
        """Return the states of the spaces, and of the generators of Python, NumPy and torch."""
        spaces = [space.np_random.bit_generator.state for space in self._spaces]
        torch = sys.modules["torch"].get_rng_state().numpy() if "torch" in sys.modules else None
        return spaces, random.getstate(), np.random.get_state(False), torch

    def _contents(self, value: Any, cells: list[CellType]) -> bytes | None:
        """Return bytes that change when the value or a cell does, generators and overlays apart."""
        generators = set(map(id, self._generators.values()))
        return self._pickled(
            (value, [cell.cell_contents for cell in cells]),
            lambda part: type(part) in (Overlay, FunctionType) or id(part) in generators,
        )

    def _inspect(self, part: Any) -> bool:
        """Note a part that `deepcopy` would not serve, and return whether this is one."""
        if isinstance(part, gym.Space):
            self._spaces.append(part)
        elif isinstance(part, ModuleType) or (hasattr(type(part), "grad_fn") and part.grad_fn):
            self._shared[id(part)] = part  # a tensor such as the last loss cannot be copied
        elif type(part) is FunctionType:
            # Only closures from the agent's own modules: a library's may hold anything.
            is_users = part.__globals__.get("__name__") in self._homes
            self._closures += [part] if part.__closure__ and is_users else []
        elif type(part) in CONTAINERS and len(part) >= LONG and id(part) not in self._namespaces:
            self._long[id(part)] = part
        else:
            self._namespaces.add(id(getattr(part, "__dict__", None)))
            return False
        return True

    def _pickled(self, value: Any, is_left_out: Callable[[Any], bool]) -> bytes | None:
        def persistent_id(part: Any) -> str | None:
            is_shared = id(part) in self._shared or isinstance(part, type)
            return "" if is_shared or is_left_out(part) else None

        pickler = type("Walker", (pickle.Pickler,), {"persistent_id": staticmethod(persistent_id)})
        try:
            pickler(written := io.BytesIO()).dump(value)
        except Exception:  # something that only deepcopy can copy
            return None
        return written.getvalue()

    def _give_up(self) -> NoReturn:
        self._long = {}  # as well as raising, since NumPy swallows some errors
        raise NotImplementedError


def frequencies(
    agent: Any, batch: np.ndarray, samples: int, **options: Any
) -> tuple[np.ndarray, bool]:
    """Return how often `act` picks each arm, as (rows, arms), and whether it draws at random."""
    copies = Copies(agent)
    found = copies.undoing_draws(lambda: [copies.arms(obs, samples, **options) for obs in batch])
    # The first draw is the one that the agent itself will make, so it is no independent sample.
    counts = np.array([np.bincount(arms[1:] or arms, minlength=agent.n_arms) for arms in found])
    return counts / counts.sum(axis=1, keepdims=True), max(map(len, found)) > 1


def steer(agent: Any, obs: np.ndarray, arm: int, tries: int, **options: Any) -> bool:
    """Use up the agent's random draws until its next `act` picks this arm, if it ever does.

    Return whether `act` changes the agent. If it does not, what it picks cannot matter.
    """
    for _ in range(tries):
        copies = Copies(agent)
        arms = copies.undoing_draws(lambda: copies.arms(obs, 1, **options))  # noqa: B023
        if arms[0] == arm or len(arms) == 1 or not copies.act_has_state:
            break
        copies.use_up_draws(obs, **options)
    return copies.act_has_state


def _is_generator(value: Any) -> bool:
    kinds = np.random.Generator, np.random.RandomState, random.Random
    torch = sys.modules.get("torch")
    return isinstance(value, (*kinds, torch.Generator) if torch else kinds)
