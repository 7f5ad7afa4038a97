"""The Python side of a compiled agent: it checks what goes to the machine code."""

import threading
from typing import Any, ClassVar

import numpy as np
from numpy import ndarray

from covbandit_gym import arguments
from covbandit_gym.stream import Block

from ..core.agent import Agent
from ..core.arrays import named, replaced, writeable
from ..core.decision import moved
from ..core.forms import is_many, takes_many
from ..core.loops.blocks import Pulls
from ..core.parameters import constructed
from ..core.preprocessing import Intake
from .definition import Kernels, layout
from .entry import (
    BAD_ARM,
    BAD_OBS,
    BAD_REWARD,
    CLOCK,
    DEADLINE,
    DONE,
    LOGGED,
    OWED,
    REWARDS,
    SQUARED_JUMPS,
    UNANSWERED,
    UNCOUNTED,
    UPDATES,
    Core,
)

FLOAT32 = np.dtype(np.float32)
NO_ARMS = np.zeros(0)
ROUNDING = 1e-12
UPKEEP_LOCK = threading.RLock()  # two threads in one agent's upkeep would corrupt its arrays


class CompiledAgent(Agent):
    """Subclasses set `kernels` on the class and `self.state` in the constructor.

    Kernels see observations as float32 points of the unit cube, and arms counted from 0. The
    cube is the env's `Box`. If that is unbounded, it is the data's range: when that moves, the
    agent calls `restart` and learns its pulls again.

    Attributes:
        scales_to_data: set it to do the same where finite bounds prove looser than the data.
        scales_itself: the kernels get the covariates unscaled, as float32.
        shuffles_logs: set it if the order of pulls can mislead the method. Pulls that it did not
            choose then wait, and are learnt in random order before its next decision.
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
    shows_scores: ClassVar[bool] = False
    unsaved = Agent.unsaved | {"_fields", "_core", "_intake"}
    # All that the entry points need, in slots, which are the quickest attributes to read. They
    # are None whenever Python has work to do first.
    __slots__ = ("_for_act", "_for_chances", "_for_entries", "_for_update")
    _for_act: tuple[Any, ...] | None
    _for_update: tuple[Any, ...] | None
    _for_chances: Any
    _for_entries: tuple[Any, tuple[Any, ...]] | None

    def __init__(
        self,
        env: Any,
        seed: int | None = None,
        reward_range: tuple[float, float] = (-arguments.MAX_REWARD, arguments.MAX_REWARD),
    ) -> None:
        super().__init__(env, seed)
        clock, rng = (
            np.zeros(len(CLOCK), np.int64),
            self.rng.integers(2**64, size=1, dtype=np.uint64),
        )
        clock[DEADLINE], clock[UNANSWERED] = -1, 0 if self.shuffles_logs else UNCOUNTED
        is_raw = self.scales_itself and not self.task.levels
        reach = np.inf if is_raw and not self.task.is_unit_cube else 0.0  # Python checks those
        lowest, highest = map(float, reward_range)
        self._core: tuple[Any, ...] = tuple(
            Core(clock, rng, np.zeros(self.n_arms), self.dim, lowest, highest, reach)
        )
        self._fields: tuple[Any, ...] = ()
        self._intake, self._must_restart = Intake(self.task, is_raw), False
        if self.task.is_bounded and not (self.scales_to_data or is_raw):
            self._intake.scaling.is_fixed = True
        self._unbind()

    @property
    def state(self) -> Any:
        """The kernels' `State`. Assign a whole new one to replace it."""
        return self.kernels.State(*self._fields)

    @state.setter
    def state(self, state: Any) -> None:
        self._unbind()
        self._fields = tuple(state)  # a plain tuple is cheaper to pass

    @property
    def updates(self) -> int:
        """How many pulls the kernels have learnt."""
        return int(self._clock[UPDATES])

    @property
    def is_untaught(self) -> bool:
        return not (self.updates or self._clock[REWARDS] or self._intake.log.count)

    @property
    def deadline(self) -> int:
        return int(self._clock[DEADLINE])

    @property
    def unanswered(self) -> int:
        """Decisions that await their update. Counted only with `shuffles_logs`."""
        return int(self._clock[UNANSWERED])

    @property
    def plays_blocks(self) -> bool:
        """Whether `play_block` equals `act` and `update`: not if a subclass changes those."""
        is_plain = type(self).act is CompiledAgent.act and type(self).update is CompiledAgent.update
        return is_plain and self._intake.scaling.is_fixed

    def set_clock(self, updates: int, deadline: int) -> None:
        """Have `upkeep` called when the count of updates reaches `deadline`."""
        self._clock[UPDATES : DEADLINE + 1] = updates, deadline

    def upkeep(self) -> None:
        """Work that needs Python, such as growing arrays; it may replace `self.state`.

        If it is interrupted, it is called again before any kernel runs.
        """

    def restart(self) -> None:
        """Go back to knowing nothing. Extend it if the agent learns outside its state."""
        fresh = constructed(type(self), self.env or self.task, self.given_params())
        self.state = fresh.state
        self.set_clock(0, fresh.deadline)

    def has_outgrown_plan(self, pulls: int) -> bool:
        """Whether to restart and learn the kept pulls again. Asked only while they are kept."""
        return False

    def act(self, obs: Any, allowed: Any = None) -> int:
        if allowed is not None:
            return self.act_among(obs, allowed)
        entry, fields, core, strides, first = self._for_act or self._bind_act()
        ready = type(obs) is ndarray and obs.strides == strides and obs.dtype == FLOAT32
        arm: int = entry(fields, core, obs if ready else self._intake.scaling.point(obs))
        if arm < 0:
            self._settle_or_refuse(arm, obs)
            return CompiledAgent.act(self, obs)
        return arm + first

    @takes_many
    def update(self, obs: Any, action: int, reward: float) -> None:
        entry, fields, core, strides, first, n_arms, keeps = self._for_update or self._bind_update()
        ready = type(obs) is ndarray and obs.strides == strides and obs.dtype == FLOAT32
        if not (
            type(action) is int and type(reward) is float and 0 <= (arm := action - first) < n_arms
        ):
            if not isinstance(action, int | np.integer) and is_many(self, obs, action):
                return self.update_many(obs, action, reward)
            arm, reward = self.checked_feedback(action, reward)
        x = obs if ready else self._intake.scaling.point(obs)
        if (status := entry(fields, core, x, arm, reward)) or keeps:
            self._finish_update(status, obs, arm, reward)

    def choose(self, batch: np.ndarray, deterministic: bool) -> np.ndarray:
        self.catch_up()
        arms, spare = np.zeros(len(batch), np.int64), self._spare_core()
        x = self._intake.scaling.unit_cube(batch)
        if status := self.kernels.entries["predict"](
            self._handed, spare, x, not deterministic, arms
        ):
            self._settle_or_refuse(status)
        return arms + self.task.first_arm

    def chances(self, batch: np.ndarray, samples: int) -> np.ndarray:
        return self.chances_among(batch, samples, NO_ARMS)

    def chances_among(self, batch: np.ndarray, samples: int, barred: np.ndarray) -> np.ndarray:
        self.catch_up()
        if type(self).act is not CompiledAgent.act and not self.reference:
            found = super().chances(batch, samples)
        else:
            found, x = np.zeros((len(batch), self.n_arms)), self._intake.scaling.unit_cube(batch)
            given = (
                self._handed,
                self._spare_core(),
                np.require(x, requirements=["C", "W"]),
                samples,
                barred,
                found,
            )
            self._for_chances = self._for_chances or self.kernels.unchecked("chances", *given)
            if status := self._for_chances(*given):
                self._settle_or_refuse(status)
            found[found < ROUNDING] = 0  # what the ledger leaves over must not look like a chance
        if len(barred) and (found @ barred).any():  # a random arm is then any allowed one
            return moved(found, barred, (1 - barred) / (1 - barred).sum())
        return found

    def note_decision(self, obs: Any, arm: int, chance: float) -> None:
        self._clock[UNANSWERED] += 1
        self._core[1][0] = self.rng.bit_generator.random_raw()  # `chances` left it as it was

    def estimates(self, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self.kernels.has_model:
            return super().estimates(batch)
        self.catch_up()
        found, x = np.zeros((2, len(batch), self.n_arms)), self._intake.scaling.unit_cube(batch)
        self.kernels.entries["estimate"](self._handed, self._spare_core(), x, found)
        found[:, found[0] < -1e200] = np.nan  # the score of an arm that is untried, or dropped
        return self.in_reward_units(found[0], found[1])

    def in_reward_units(self, means: np.ndarray, sds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From the scores and the spreads."""
        jumps, count = self._clock.view(np.float64)[SQUARED_JUMPS], self._clock[REWARDS] - 1
        return means, sds * (np.sqrt(jumps / (2 * count)) if jumps else np.nan)

    def diagnostics(self) -> dict[str, float]:
        scores = Core(*self._core).scores.tolist() if self.shows_scores else []
        return {f"score_{arm}": score for arm, score in enumerate(scores, self.task.first_arm)}

    def generators(self) -> list[Any]:
        return [Core(*self._core).rng]

    def play_block(self, block: Block, pulls: Pulls) -> None:
        self.catch_up()
        self._intake.history = None  # a run ends at its horizon, so it never outgrows its plan
        x, play = self._intake.scaling.unit_cube(block.obs), self.kernels.entries["play"]
        arrays = x, block.rewards, pulls.arms, pulls.arrived, pulls.cursor
        usual = self.kernels.usual(self.dim, self.n_arms, self._fields)
        status, acted, fed = None, pulls.acted, 0
        while status != DONE:
            status, acted, fed = play(self._handed, self._core, *arrays, usual, acted, fed)
            self._settle_or_refuse(status)

    def catch_up(self) -> None:
        """Finish what an interrupt cut short, and learn the pulls that are waiting."""
        self._settle()
        if not self._intake.log.count:
            return
        for obs, arm, reward in self._intake.drained_log(self.rng):
            self._clock[UNANSWERED] += 1
            CompiledAgent.update(self, obs, arm + self.task.first_arm, reward)

    def relearn(self, x: np.ndarray, arms: np.ndarray, rewards: np.ndarray) -> None:
        """Update with pulls that were checked before; `x` is float32, in the unit cube."""
        clock, entry = self._clock, self._entry("update_once", 0, 0.0)
        for pull in zip(x, arms.astype(int).tolist(), rewards.tolist(), strict=True):
            clock[UNANSWERED] += 1
            if entry(self._handed, self._core, *pull):
                self._keep_up()
                entry = self._entry("update_once", 0, 0.0)

    def snapshot(self) -> dict[str, Any]:
        return super().snapshot() | {
            "_state": named(self.state),
            "_clock": self._named_clock(),
            "_intake": self._intake.snapshot(),
        }

    def restore(self, snapshot: dict[str, Any]) -> None:
        """A field that the file lacks keeps the constructor's value."""
        state = replaced(self.state, snapshot.pop("_state"))
        if _types(state) != _types(self._fields):
            raise ValueError(f"the saved arrays do not fit {type(self).__name__}")
        clock = self._named_clock() | snapshot.pop("_clock")
        self._intake.restore(snapshot.pop("_intake"))
        super().restore(snapshot)
        self.state, Core(*self._core).rng[0] = state, clock["rng"]
        self._clock[:] = [clock[name] for name in CLOCK]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        # Arrays that were mapped from a file, as joblib's are, may be read-only.
        self._core, self.state = writeable(self._core), writeable(self._fields)
        self._intake.restore(self._intake.snapshot())

    @property
    def _clock(self) -> np.ndarray:
        clock: np.ndarray = self._core[0]
        return clock

    @property
    def _handed(self) -> tuple[Any, ...]:
        fields, kept = self._fields, self._for_entries
        if kept is None or kept[0] is not fields:  # another thread may have replaced them
            kept = self._for_entries = fields, self.kernels.handed(fields)
        return kept[1]

    def _spare_core(self) -> tuple[Any, ...]:
        """One whose draws do not move the agent's generator."""
        clock, rng, *rest = self._core
        return clock, rng.copy(), *rest

    def _named_clock(self) -> dict[str, int]:
        rng = int(Core(*self._core).rng[0])
        return dict(zip(CLOCK, self._clock.tolist(), strict=True), rng=rng)

    def _finish_update(self, status: int, obs: Any, arm: int, reward: float) -> None:
        intake = self._intake
        if status < 0:
            self._settle_or_refuse(status, obs, reward)
            return CompiledAgent.update(self, obs, arm + self.task.first_arm, reward)
        if status == LOGGED:
            self._for_act = None
            intake.log.add(obs, arm, reward)
            return self.catch_up() if intake.log.is_full else None
        frame = intake.remember(obs, arm, reward)
        if intake.history is None:
            self._for_update = None  # so that it is bound again, as not keeping pulls
        elif frame is not None or self.has_outgrown_plan(intake.history.count):
            self._unbind()
            self._must_restart = True
            if frame is not None:
                intake.scaling.frame = frame
        if status or self._must_restart:
            self._settle()

    def _settle(self) -> None:
        """Each step is marked done only after it is, so an interrupted one is done again."""
        if self._must_restart and self._intake.history:
            rows = self._intake.history.rows
            self.restart()
            self._clock[OWED] = 0
            self.relearn(self._intake.scaling.scaled(rows[:, :-2]), rows[:, -2], rows[:, -1])
            self._must_restart = False
        if self._clock[OWED]:
            self._keep_up()

    def _keep_up(self) -> None:
        with UPKEEP_LOCK:
            if self._clock[OWED]:  # another thread may have done it meanwhile
                self.upkeep()
                self._clock[OWED] = 0

    def _settle_or_refuse(self, status: int, obs: Any = None, reward: float = 0.0) -> None:
        core = Core(*self._core)
        if status == BAD_OBS:
            self.task.row(obs)
        elif status == BAD_REWARD:
            arguments.number("reward", reward, core.lowest_reward, core.highest_reward)
        elif status == BAD_ARM:
            scores, core.scores[:] = core.scores.copy(), 0
            fault = f"returned {scores[0]:g}; its action must be from 0 to {self.n_arms - 1}"
            if np.isnan(scores).any():
                fault = f"gave arm {np.isnan(scores).argmax()} the score NaN"
            raise ValueError(f"the act kernel {self.kernels.name} of {type(self).__name__} {fault}")
        self._settle()

    def _unbind(self) -> None:
        self._for_act = self._for_update = self._for_chances = self._for_entries = None

    def _bind_act(self) -> tuple[Any, ...]:
        self.catch_up()
        self._for_act = self._bound("act_once")
        return self._for_act

    def _bind_update(self) -> tuple[Any, ...]:
        self._settle()
        keeps = self._intake.history is not None
        self._for_update = *self._bound("update_once", 0, 0.0), self.n_arms, keeps
        return self._for_update

    def _bound(self, name: str, *examples: Any) -> tuple[Any, ...]:
        # The strides of an observation that is ready to use.
        strides = (4,) if self._intake.scaling.is_identity else None
        return self._entry(name, *examples), self._handed, self._core, strides, self.task.first_arm

    def _entry(self, name: str, *examples: Any) -> Any:
        return self.kernels.unchecked(
            name, self._handed, self._core, np.zeros(1, FLOAT32), *examples
        )


def _types(fields: tuple[Any, ...]) -> list[Any]:
    kinds = zip(fields, layout(fields), strict=True)
    return [_types(value) if isinstance(value, tuple) else kind[:2] for value, kind in kinds]
