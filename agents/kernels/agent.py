"""The Python side of a compiled agent: it checks what goes to the machine code."""

import threading
from operator import itemgetter
from typing import Any, ClassVar

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike

from covbandit_gym import arguments
from covbandit_gym.stream import Block

from ..core.agent import Agent
from ..core.arrays import named, replaced, writeable
from ..core.forms import is_many, update_many
from ..core.history import NO_DECISION, History
from ..core.loops.blocks import Progress
from ..core.ordering import ReorderBuffer
from ..core.parameters import constructed
from ..core.preprocessing import Preprocessing
from ..core.probabilities import ROUNDING, evenly, redistributed
from ..core.scaling import Scaling, Unscaled
from ..core.task import Allowed, Environment
from .definition import Kernels, layout
from .entry import (
    CLOCK,
    DEADLINE,
    DEFERRED,
    OWED,
    SCRATCH,
    UNANSWERED,
    UNCOUNTED,
    UPDATES,
    Core,
    Refused,
)

FLOAT32 = np.dtype(np.float32)
NO_ARMS = np.zeros((1, 0))
UPKEEP_LOCK = threading.RLock()  # two threads in one agent's upkeep would corrupt its arrays


class CompiledAgent(Agent):
    """A compiled agent is a state of arrays and the kernels that work on it.

    A subclass sets `kernels` on the class and `self.state` in the constructor. Kernels see
    observations as float32 points of the unit cube, and arms counted from 0. The cube is the env's
    `Box`. If that is unbounded, it is the data's range: when that moves, the agent calls `restart`
    and learns its history again.

    Args:
        reward_range: the rewards that the method can take. Any other is refused.

    Attributes:
        scales_to_data: set it to do the same where finite bounds prove looser than the data.
        scales_itself: the kernels get the covariates unscaled, as float32.
        shuffles_logs: set it if the order of pulls can mislead the method. Pulls that it did not
            choose then wait, and are learnt in random order before its next decision.
        learns_in_order: set it if the method takes the order of its pulls for time. A reward that
            overtakes earlier ones then waits for them. It needs a history in the state.
        winsorises: set it if the method clips outlying rewards, so that a `Policy` need not.
        shows_scores: set it if `act` always fills `turn.scores`. They are then its `diagnostics`.

    Examples:
        >>> from collections import namedtuple
        >>> from agents.kernels import CompiledAgent, Kernels
        >>> State = namedtuple("State", "pulls total")
        >>> def act(state, x, turn):
        ...     return int(state.total[1] / state.pulls[1] > state.total[0] / state.pulls[0])
        >>> def update(state, x, arm, reward, t):
        ...     state.pulls[arm] += 1
        ...     state.total[arm] += reward
        >>> class Greedy(CompiledAgent):
        ...     kernels = Kernels(State, act, update)
        ...     def __init__(self, env, seed=None):
        ...         super().__init__(env, seed)
        ...         self.state = State(np.ones(2), np.ones(2))
        >>> Greedy(gym.make("ConstantBandit-v0", means=[0.0, 1.0])).learn(100).state.pulls.tolist()
        [2.0, 100.0]
    """

    kernels: ClassVar[Kernels]
    scales_to_data: ClassVar[bool] = False
    scales_itself: ClassVar[bool] = False
    shuffles_logs: ClassVar[bool] = False
    learns_in_order: ClassVar[bool] = False
    winsorises: ClassVar[bool] = False
    shows_scores: ClassVar[bool] = False
    unsaved = Agent.unsaved | {"_fields", "_core", "preprocessing"}
    # All that the entry points need, in slots, which are the quickest attributes to read. They
    # are None whenever Python has work to do first.
    __slots__ = ("_for_act", "_for_probabilities", "_for_update", "_history_in_state")
    _for_act: tuple[Any, ...] | None
    _for_update: tuple[Any, ...] | None
    _for_probabilities: Any
    _history_in_state: History | None

    def __init__(
        self,
        env: Environment,
        seed: int | None = None,
        reward_range: tuple[float, float] = (-arguments.MAX_REWARD, arguments.MAX_REWARD),
    ) -> None:
        super().__init__(env, seed)
        clock = np.array([0, -1, 0, 0 if self.shuffles_logs else UNCOUNTED], np.int64)
        rng = self.rng.integers(2**64, size=1, dtype=np.uint64)
        is_raw = self.scales_itself and not self.task.levels
        reach = np.inf if is_raw and not self.task.is_unit_cube else 0.0  # Python checks those
        scores, noise = np.zeros(self.n_arms), np.zeros(SCRATCH + self.n_arms)
        lowest, highest = map(float, reward_range)
        self._core = Core(clock, rng, scores, noise, self.dim, lowest, highest, reach)
        self.preprocessing = Preprocessing((Unscaled if is_raw else Scaling)(self.task))
        if self.task.is_bounded and not (self.scales_to_data or is_raw):
            self.preprocessing.scaling.is_fixed = True
        self.preprocessing.buffer = ReorderBuffer() if self.learns_in_order else None
        self.state, self._must_restart = (), False

    @property
    def state(self) -> Any:
        """The kernels' state. Assign a whole new one to replace it."""
        return self.kernels.State._make(self._fields)

    @state.setter
    def state(self, state: Any) -> None:
        self._unbind()
        self._fields = tuple(state)  # a plain tuple is cheaper to pass

    @property
    def updates(self) -> int:
        """The number of pulls that the kernels have learnt."""
        return int(self._core.clock[UPDATES])

    @property
    def deadline(self) -> int:
        """The number of updates at which `upkeep` is next called, or -1 for none."""
        return int(self._core.clock[DEADLINE])

    @property
    def unanswered(self) -> int:
        """The number of decisions that await their update, counted only with `shuffles_logs`."""
        return int(self._core.clock[UNANSWERED])

    @property
    def is_unfitted(self) -> bool:
        """Whether the agent has been given no pull."""
        return not (self.updates or self.preprocessing.log.size)

    @property
    def reward_range(self) -> tuple[float, float]:
        """The least and the greatest reward that the method can take."""
        return self._core.lowest_reward, self._core.highest_reward

    def set_clock(self, updates: int, deadline: int) -> None:
        """Have `upkeep` called when the count of updates reaches `deadline`."""
        self._core.clock[UPDATES : DEADLINE + 1] = updates, deadline

    def refit_at(self, deadline: int) -> None:
        """Have `upkeep` called at this many updates, with room in `state.history` until then."""
        if deadline > len((state := self.state).history.arms):
            self.state = state._replace(history=state.history.with_room(deadline))
        self._core.clock[DEADLINE] = deadline

    def upkeep(self) -> None:
        """Do the work that needs Python, such as growing arrays. It may replace `self.state`.

        If it is interrupted, it is called again before any kernel runs.
        """

    def restart(self) -> None:
        """Go back to knowing nothing. Extend it if the agent learns outside its state."""
        fresh = constructed(type(self), self.env or self.task, self.given_params())
        self.state = fresh.state
        self.set_clock(0, fresh.deadline)

    def has_outgrown_plan(self, pulls: int) -> bool:
        """Return whether to restart and learn the history again, although the scale stays."""
        return False

    def act(self, obs: ArrayLike, allowed: Allowed | None = None) -> int:
        if allowed is not None:
            return self._act_by_formula(obs, allowed)
        entry, fields, core, strides, first, pending, _ = self._for_act or self._bind_act()
        ready = type(obs) is ndarray and obs.strides == strides and obs.dtype == FLOAT32
        try:
            arm: int = entry(fields, core, obs if ready else self.preprocessing.scaling.point(obs))
        except Refused:
            self._recover(obs)
            return CompiledAgent.act(self, obs)
        if pending:
            pending.add(obs if ready else self._pending_key(obs), arm)
        return arm + first

    def update(self, obs: ArrayLike, action: int, reward: float) -> None:
        bound = self._for_update or self._bind_update()
        entry, fields, core, strides, first, pending, buffer = bound
        ready = type(obs) is ndarray and obs.strides == strides and obs.dtype == FLOAT32
        is_plain = type(action) is int and type(reward) is float
        if not (is_plain and 0 <= (arm := action - first) < self.n_arms):
            if not isinstance(action, int | np.integer) and is_many(self, obs, action):
                return update_many(self, obs, action, reward)
            arm, reward = self.task.feedback(action, reward)
        if buffer and not buffer.is_calm(pending.made) and self._holds(buffer, obs, arm, reward):
            return None
        x = obs if ready else self.preprocessing.scaling.point(obs)
        try:
            status = entry(fields, core, x, arm, reward)
        except Refused:
            self._recover(obs, reward)
            return CompiledAgent.update(self, obs, action, reward)
        if status == DEFERRED:
            self._for_act = None
            return self.catch_up() if self.preprocessing.defer(obs, arm, reward) else None
        if pending:
            order, probability = pending.take(obs if ready else self._pending_key(obs), arm)
            if buffer and order != NO_DECISION and buffer.holds(order, reward, pending.made):
                buffer.pop()  # it had been given up, so nothing comes before it
            self._keep_pull(obs, arm, reward, order, probability)
        if status:
            self._settle()

    update.takes_many = True  # type: ignore[attr-defined]

    def choose(self, batch: np.ndarray, deterministic: bool) -> np.ndarray:
        arms = np.zeros(len(batch), np.int64)
        self.kernels.entries["predict"](*self._question(batch), not deterministic, arms)
        return np.asarray(self.task.action_of(arms))

    def chances(self, batch: np.ndarray, samples: int) -> np.ndarray:
        return self._kernel_probabilities(batch, samples, NO_ARMS)[0]

    def estimates(self, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self.kernels.has_model:
            return super().estimates(batch)
        found = np.zeros((2, len(batch), self.n_arms))
        self.kernels.entries["estimate"](*self._question(batch), found)
        found[:, found[0] < -1e200] = np.nan  # the score of an arm that is untried, or dropped
        if self.kernels.measures_noise:
            squares, weight = self._core.noise[:SCRATCH]
            found[1] *= np.sqrt(squares / weight) if squares else np.nan
        return found[0], found[1]

    def diagnostics(self) -> dict[str, float]:
        scores = self._core.scores.tolist() if self.shows_scores else []
        return {f"score_{self.task.action_of(arm)}": score for arm, score in enumerate(scores)}

    def snapshot(self) -> dict[str, Any]:
        core = self._core
        return super().snapshot() | {
            "_state": named(self.state),
            "_clock": dict(zip(CLOCK, core.clock.tolist(), strict=True), rng=int(core.rng[0])),
            "_noise_sums": core.noise[:SCRATCH].tolist(),
            "preprocessing": self.preprocessing.snapshot(),
        }

    def restore(self, snapshot: dict[str, Any]) -> None:
        """Take back a snapshot. A field that it lacks keeps the constructor's value."""
        state, core = replaced(self.state, snapshot.pop("_state")), self._core
        if _types(state) != _types(self._fields):
            raise ValueError(f"the saved arrays do not fit {type(self).__name__}")
        clock = dict(zip(CLOCK, core.clock, strict=True)) | snapshot.pop("_clock")
        core.clock[:], core.rng[0] = [clock[name] for name in CLOCK], clock["rng"]
        core.noise[:SCRATCH] = snapshot.pop("_noise_sums")
        self.preprocessing.restore(snapshot.pop("preprocessing"))
        super().restore(snapshot)
        self.state = state

    def rebuild(self, snapshot: dict[str, Any], revision: int) -> None:
        """Learn the saved history again under today's method, if the state has a history."""
        if not self._own_history():
            return super().rebuild(snapshot, revision)
        self._bookmark = snapshot["_bookmark"]
        self.preprocessing.restore(snapshot["preprocessing"])
        self.relearn(History(**snapshot["_state"]["history"]))

    # The rest serves the loops, `decide` and loading. An agent's author needs none of it.

    @property
    def plays_blocks(self) -> bool:
        """Whether `play_block` equals `act` and `update`: not if a subclass changes those."""
        is_plain = type(self).act is CompiledAgent.act and type(self).update is CompiledAgent.update
        return is_plain and self.preprocessing.scaling.is_fixed

    def play_block(self, block: Block, progress: Progress) -> None:
        """Play a block of rounds in machine code."""
        self.catch_up()
        self.preprocessing.history = None  # a run ends at its horizon, so its plan stays
        x, play = self.preprocessing.scaling.unit_cube(block.obs), self.kernels.entries["play"]
        arms, acted, arrived, cursor = progress
        # The commonest sizes get an unrolled loop, unless the state is so large that it won't pay.
        is_flat = not any(isinstance(field, tuple) for field in self._fields)
        usual, fed = (1,) if is_flat and (self.dim, self.n_arms) == (1, 2) else (), 0
        while acted < len(x) or fed < arrived[acted]:
            arrays = x, block.rewards, arms, arrived, cursor
            acted, fed = play(self._fields, tuple(self._core), *arrays, usual, acted, fed)
            if not self._core.clock[OWED] and fed < arrived[acted]:
                self._recover(block.obs[fed], block.rewards.item(fed, arms[fed]))
            self._settle()

    def note_decision(self, obs: Any, arm: int, probability: float) -> None:
        if pending := (self._for_update or self._bind_update())[-2]:
            pending.add(self._pending_key(obs), arm, probability)
        self._core.clock[UNANSWERED] += 1
        self._core.rng[0] = self.rng.bit_generator.random_raw()  # the formula left it as it was

    def generators(self) -> list[object]:
        return [self._core.rng]

    def catch_up(self) -> None:
        """Finish what an interrupt cut short, and learn the pulls that need wait no longer."""
        self._settle()
        if (kept := self.preprocessing).held:
            self._release(kept.pending.made + 1)
        for obs, arm, reward in self.preprocessing.shuffled_log(self.rng):
            self._core.clock[UNANSWERED] += 1
            CompiledAgent.update(self, obs, self.task.action_of(arm), reward)

    def relearn(self, history: History) -> None:
        """Update with pulls that were checked before, whose covariates are as kernels get them."""
        self._core.noise[:], entry, core = 0, self._entry("update_once", 0, 0.0), tuple(self._core)
        for x, arm, reward, _, _ in history.pulls():
            self._core.clock[UNANSWERED] += 1
            if entry(self._fields, core, x, arm, reward):
                self._keep_up()
                entry = self._entry("update_once", 0, 0.0)
        if own := self._own_history():
            own.order[: own.size] = history.order[: own.size]
            own.probabilities[: own.size] = history.probabilities[: own.size]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        # Arrays that were mapped from a file, as joblib's are, may be read-only.
        self._core, self.state = writeable(self._core), writeable(self._fields)

    def _formula_probabilities(
        self, batch: np.ndarray, samples: int, barred: np.ndarray | None
    ) -> tuple[np.ndarray, bool]:
        if type(self).chances is not CompiledAgent.chances:
            return super()._formula_probabilities(batch, samples, barred)
        if barred is None:
            return self._kernel_probabilities(batch, samples, NO_ARMS)
        barred = np.ascontiguousarray(np.atleast_2d(barred))
        found, is_sampled = self._kernel_probabilities(batch, samples, barred)
        # A kernel's random arm may be a barred one. It then stands for any allowed arm.
        return redistributed(found, barred, evenly(barred)), is_sampled

    def _kernel_probabilities(
        self, batch: np.ndarray, samples: int, barred: np.ndarray
    ) -> tuple[np.ndarray, bool]:
        found, (fields, core, x) = np.zeros((len(batch), self.n_arms)), self._question(batch)
        given = fields, core, x if x.flags.behaved else x.copy(), samples, barred, found
        entry = self._for_probabilities or self.kernels.unchecked("probabilities", *given)
        self._for_probabilities, is_sampled = entry, entry(*given)
        found[found < ROUNDING] = 0  # what rounding leaves over must not look like a probability
        return found, is_sampled

    def _question(self, batch: np.ndarray) -> tuple[Any, Any, np.ndarray]:
        """Return the first arguments of an entry point that must leave the generator as it is."""
        self.catch_up()
        clock, rng, *rest = self._core
        return self._fields, (clock, rng.copy(), *rest), self.preprocessing.scaling.unit_cube(batch)

    def _own_history(self) -> History | None:
        """Return the history in the state, if there is one with room."""
        history = getattr(self.state, "history", None)
        return history if isinstance(history, History) and len(history.arms) else None

    def _pending_key(self, obs: Any) -> np.ndarray:
        """Return the observation as `Pending` knows it, in whatever form it was given."""
        return np.array(obs, FLOAT32 if self.task.is_unit_cube else float, order="C")

    def _holds(self, buffer: ReorderBuffer, obs: Any, arm: int, reward: float) -> bool:
        """Put a pull in the reorder buffer if it answers a decision, and return whether it does."""
        kept = self.preprocessing
        self._recover(obs, reward)
        order, probability = kept.pending.take(
            self._pending_key(obs), arm, lambda alike: buffer.pick(alike, reward, itemgetter(0))
        )
        if order == NO_DECISION:
            return False
        kept.held[order] = np.array(obs), arm, reward, probability
        buffer.holds(order, reward, kept.pending.made)
        self._release(kept.pending.made)
        self._for_act = None if kept.held else self._for_act  # the next decision may release more
        return True

    def _release(self, made: int) -> None:
        """Learn the held pulls that are due once this many decisions have been made."""
        kept, clock = self.preprocessing, self._core.clock
        while kept.buffer and kept.buffer.is_due(made):
            entry, fields, core, *_ = self._for_update or self._bind_update()
            obs, arm, reward, probability = kept.held.pop(order := kept.buffer.pop())
            clock[UNANSWERED] = max(clock[UNANSWERED], 1)  # or it would be taken for a log's
            entry(fields, core, kept.scaling.point(obs), arm, reward)
            self._keep_pull(obs, arm, reward, order, probability)
            self._settle()

    def _keep_pull(self, obs: Any, arm: int, reward: float, order: int, probability: float) -> None:
        """Finish the history's row for a pull, and restart if its scale or its plan must change."""
        if own := self._history_in_state:
            row = own.used.item() - 1
            own.order[row], own.probabilities[row] = order, probability
        if (kept := self.preprocessing).history is None:
            return
        frame = kept.keep(obs, arm, reward, order, probability)
        if kept.history is None:
            self._unbind()  # so that it is bound again, as keeping less
        elif frame is not None or self.has_outgrown_plan(kept.history.size):
            self._unbind()
            self._must_restart = True
            if frame is not None:
                kept.scaling.frame = frame
            self._settle()

    def _settle(self) -> None:
        """Do what is owed. A step is marked done only after it is, so an interrupt repeats it."""
        if self._must_restart and self.preprocessing.history:
            history, scaling = self.preprocessing.history.select(), self.preprocessing.scaling
            self.restart()
            self._core.clock[OWED] = 0
            self.relearn(history._replace(x=scaling.scaled(history.x)))
            self._must_restart = False
        if self._core.clock[OWED]:
            self._keep_up()

    def _keep_up(self) -> None:
        with UPKEEP_LOCK:
            if self._core.clock[OWED]:  # another thread may have done it meanwhile
                self.upkeep()
                self._core.clock[OWED] = 0

    def _recover(self, obs: Any, reward: float | None = None) -> None:
        """Name the invalid input, or do the upkeep that is owed, as an entry point needs."""
        try:
            self.task.row(obs)
            if reward is not None:
                arguments.number("reward", reward, *self.reward_range)
        except ValueError as error:
            raise error from None
        self._settle()

    def _unbind(self) -> None:
        self._for_act = self._for_update = self._for_probabilities = None

    def _bind_act(self) -> tuple[Any, ...]:
        self.catch_up()
        self._for_act = self._bound("act_once")
        return self._for_act

    def _bind_update(self) -> tuple[Any, ...]:
        self._settle()
        self._for_update = self._bound("update_once", 0, 0.0)
        return self._for_update

    def _bound(self, name: str, *examples: Any) -> tuple[Any, ...]:
        kept, self._history_in_state = self.preprocessing, self._own_history()
        strides = (4,) if kept.scaling.is_identity else None  # of an observation that is ready
        pending = kept.pending if kept.history or self._history_in_state else None
        entry, core = self._entry(name, *examples), tuple(self._core)
        return entry, self._fields, core, strides, self.task.action_of(0), pending, kept.buffer

    def _entry(self, name: str, *examples: Any) -> Any:
        x = np.zeros(1, FLOAT32)
        return self.kernels.unchecked(name, self._fields, tuple(self._core), x, *examples)


def _types(fields: tuple[Any, ...]) -> list[Any]:
    kinds = zip(fields, layout(fields), strict=True)
    return [_types(value) if isinstance(value, tuple) else kind[:2] for value, kind in kinds]
