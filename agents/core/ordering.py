"""Put late feedback back into the order of the decisions.

Rewards that arrive first are a biased sample if the delay depends on the outcome, as when clicks
are reported at once and misses after a timeout. So a reward is held until the earlier decisions
have theirs. Some never will, so, as in stream processing, a watermark passes over the decisions
that lie more than an allowed lateness behind the latest one that has its reward.
"""

import heapq
import math
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .history import LONGEST_WAIT

T = TypeVar("T")
WINDOW = 4096  # recent rewards, on which the allowed lateness and the usual reward are measured
SIGNIFICANT = 4.0  # the z-score from which late rewards differ from the others
CORRELATION = 0.2  # the least that counts: a drift also makes late rewards differ, as they are old
BIAS_LEFT = 0.02  # the share of the early rewards' bias that the allowed lateness leaves
SCARCE = 0.1  # of its usual rate, below which an outcome is missing from the feedback
ALARM = math.log(1000)  # the log likelihood ratio at which that is believed
ENOUGH = 16  # rewards with a missing outcome, from which their lateness can be measured
KEPT = 3  # an allowed lateness of L decisions does not fall for KEPT × L decisions
JUMP = 1.5  # when the allowed lateness grows by this factor, early releases are taken back
TRUST = 100  # decisions, all answered, that make the prior for the share that is answered


class Burst(NamedTuple):
    """A burst is all the rewards that arrive between two decisions. These counts precede it."""

    made: int = 0  # decisions
    answered: int = 0  # decisions that have their reward
    reached: int = 0  # decisions up to the latest of those


class Lateness(NamedTuple):
    """The lateness says how long to wait for a reward, and which rewards come early."""

    allowed: int = 0  # decisions
    mean: float = 0.0  # of the rewards
    sign: float = 0.0  # 1 if early rewards lie above the mean, and -1 if below

    @classmethod
    def of(cls, lateness: np.ndarray, rewards: np.ndarray) -> "Lateness":
        """Return the shortest wait that removes most of the bias, or none if there is no bias."""
        waits, groups = np.unique(lateness, return_inverse=True)
        _, values, ties = np.unique(rewards, return_inverse=True, return_counts=True)
        ranks, n = (ties.cumsum() - ties / 2)[values], len(rewards)  # a long tail must not hide it
        biases, counts = np.bincount(groups, ranks - n / 2).cumsum(), np.bincount(groups).cumsum()
        errors = ranks.std() * np.sqrt(counts * (n - counts) / n)
        bounds = max(SIGNIFICANT, CORRELATION * math.sqrt(n)) * errors
        # A few rare rewards are no evidence, whatever their z-score.
        if not (abs(biases) > np.maximum(bounds, SIGNIFICANT * n / 2))[:-1].any():
            return cls()
        worst = biases[abs(biases).argmax()]
        last = np.flatnonzero(abs(biases[:-1]) >= BIAS_LEFT * abs(worst))[-1]
        return cls(int(waits[last + 1]), float(rewards.mean()), float(np.sign(worst)))


@dataclass
class Shortage:
    """Page's CUSUM tests whether an outcome has stopped arriving, before any of it has come late.

    The counts run from `start`, the burst in which the CUSUM last left 0.
    """

    start: Burst = Burst()  # noqa: RUF009  (it is immutable)
    cusum: float = 0.0
    rewards: int = 0
    seen: int = 0  # rewards with the outcome
    missing: float = 0.0  # how many more of those there are at least; 0 until the alarm

    def add(self, is_outcome: bool, share: float, burst: Burst) -> None:
        """Count a reward. `share` is the outcome's usual share of the rewards."""
        if not self.cusum:
            self.start, self.rewards, self.seen = burst, 0, 0
        self.rewards, self.seen = self.rewards + 1, self.seen + is_outcome
        step = math.log(SCARCE if is_outcome else (1 - SCARCE * share) / (1 - share))
        is_over = self.seen >= ENOUGH or self.rewards >= LONGEST_WAIT
        self.cusum = 0.0 if is_over else max(self.cusum + step, 0.0)
        has_alarmed = self.cusum > (0 if self.missing else ALARM)
        self.missing = has_alarmed * self.rewards * min(share, SCARCE) / 2

    def may_be_late(self, before: int, now: int, answered: int) -> bool:
        """Return whether more rewards than usual are outstanding, enough to hide the outcome.

        Args:
            before, now: the number of decisions at the start, and now.
            answered: how many decisions have their reward.
        """
        usual = (self.start.answered + TRUST) / (before + TRUST)
        excess = (now - before) * usual - (answered - self.start.answered)
        return 0 < self.missing <= excess


class ReorderBuffer:
    """A reorder buffer says when each reward may be learnt. It knows decisions by their order.

    Attributes:
        is_strict: it never passes over a decision, since each is sure to get a reward.
        next: every earlier decision has been released or passed over.
        held: a heap of the decisions whose rewards wait for earlier ones.
        stragglers: how many rewards came after they were passed over, although lateness mattered.
        assumed_lateness: the allowed lateness under which the earlier rewards count as released.
    """

    def __init__(self, is_strict: bool = False) -> None:
        self.is_strict, self.next, self.held, self.stragglers = is_strict, 0, list[int](), 0
        self.assumed_lateness = self._kept_until = 0
        self._answered = self._reached = self._measured_at = self._calm_from = 0
        self._burst, self._lateness = Burst(), Lateness()
        self._held_rewards: dict[int, float] = {}
        self._arrivals = deque[complex](maxlen=WINDOW)  # each is a lateness and a reward
        self._rewards = deque[float](maxlen=WINDOW)  # those that were released, or were in a log
        self._usual: tuple[float, float] | None = None  # the commonest reward, and its share
        self._shortages = Shortage(), Shortage()  # of any other reward, and of the usual one

    def observe(self, rewards: Iterable[float]) -> None:
        """Note rewards that answer no decision. They show which outcomes to expect."""
        self._rewards.extend(rewards)

    def is_prompt_lately(self, made: int) -> bool:
        """Return whether feedback has long been prompt, and at most the last decision awaits it."""
        return self.next >= made - 1 and made >= self._calm_from and not self.held

    def holds(self, order: int, reward: float, made: int) -> bool:
        """Take a reward that arrived after `made` decisions, and return whether it is held.

        A held reward may be learnt once `pop` has released it. Any other may be learnt at once.
        """
        is_prompt = order == self.next == made - 1 and not self.held
        if is_prompt and made >= self._calm_from:
            self.next = self._reached = made
            self._answered += 1
            self._rewards.append(reward)
            return False
        if made != self._burst.made:
            self._burst = Burst(made, self._answered, self._reached)
        self._held_rewards[order] = reward
        heapq.heappush(self.held, order)
        self._answered, self._reached = self._answered + 1, max(self._reached, order + 1)
        if not self.is_strict:
            self._calm_from = self._calm_from if is_prompt else made + WINDOW
            self.stragglers += order < self.next and self.allowed_lateness > 0
            self._measure(max(self._burst.reached - 1 - order, 0), reward)
        return True

    def hold_only(self, rewards: dict[int, float]) -> None:
        """Replace what is held by these decisions' rewards."""
        self.held, self._held_rewards = sorted(rewards), rewards

    @property
    def allowed_lateness(self) -> int:
        """The number of decisions for which a reward is awaited, once later ones have theirs."""
        return self._lateness.allowed

    def rewind(self) -> int | None:
        """If rewards have proved far later than assumed, await them again.

        Returns:
            The earliest decision whose reward should be held again, or None.
        """
        if self.allowed_lateness <= JUMP * self.assumed_lateness:
            return None
        self.assumed_lateness = self.allowed_lateness
        self.next = min(self.next, max(self._reached - 1 - self.allowed_lateness, 0))
        return self.next

    def pass_over(self, order: int) -> None:
        """Wait no longer for this decision, nor for earlier ones."""
        self.next = max(self.next, order + 1)

    def is_due(self, made: int) -> bool:
        """Return whether a reward may be learnt, once `made` decisions have been made.

        No decision is passed over in the middle of a burst, which may come in any order.
        """
        if not self.held or self.held[0] <= self.next:
            return bool(self.held)
        reached = self._burst.reached if made == self._burst.made else self._reached
        if self.is_strict or self.held[0] >= reached - self.allowed_lateness:
            return False
        return not any(map(self._is_overtaken, self._shortages))

    def pop(self) -> int:
        """Release the earliest decision that is held."""
        order = heapq.heappop(self.held)
        self._rewards.append(self._held_rewards.pop(order))
        self.pass_over(order)
        return order

    def pick(self, alike: Sequence[T], reward: float, order_of: Callable[[T], int]) -> int:
        """Return the index of the decision that a reward answers, among some that look alike.

        It is the earliest that is still awaited, or the latest if such rewards come early.
        """
        is_early = self._lateness.sign * (reward - self._lateness.mean) > 0
        for is_usual, shortage in enumerate(self._shortages):
            if self._usual and shortage.may_be_late(shortage.start.made, *self._burst[:2]):
                is_early = (reward == self._usual[0]) != is_usual
        index = len(alike) if is_early else bisect_left(alike, self.next, key=order_of)
        return min(index, len(alike) - 1)

    def snapshot(self) -> dict[str, Any]:
        """Return what a file holds of the buffer."""
        return vars(self) | {
            "held": np.array(self.held, int),
            "_held_rewards": np.array([self._held_rewards[order] for order in self.held]),
            "_arrivals": np.array(self._arrivals, complex),
            "_rewards": np.array(self._rewards),
            "_burst": tuple(self._burst),
            "_lateness": tuple(self._lateness),
            "_shortages": [asdict(s) | {"start": tuple(s.start)} for s in self._shortages],
        }

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> "ReorderBuffer":
        """Return the buffer of a snapshot."""
        buffer, held = cls(), saved["held"].tolist()
        vars(buffer).update(
            saved,
            held=held,
            _held_rewards=dict(zip(held, saved["_held_rewards"].tolist(), strict=True)),
            _arrivals=deque(saved["_arrivals"].tolist(), WINDOW),
            _rewards=deque(saved["_rewards"].tolist(), WINDOW),
            _burst=Burst(*saved["_burst"]),
            _lateness=Lateness(*saved["_lateness"]),
            _shortages=tuple(
                Shortage(**s | {"start": Burst(*s["start"])}) for s in saved["_shortages"]
            ),
        )
        return buffer

    def _is_overtaken(self, shortage: Shortage) -> bool:
        return shortage.may_be_late(shortage.start.reached, self._reached, self._answered)

    def _measure(self, lateness: int, reward: float) -> None:
        arrivals = self._arrivals
        arrivals.append(complex(lateness, reward))
        # The first late rewards end a shortage, and the lateness must be known by then.
        is_usual = bool(self._usual and reward == self._usual[0])
        interval = 4 if lateness and self._shortages[is_usual].missing else len(arrivals) // 16
        if self._answered - self._measured_at >= max(interval, 4):
            self._measured_at, recent = self._answered, np.array(arrivals)
            found = Lateness.of(recent.real, recent.imag)
            # It falls only after a while, since the window may hold just a part of a nightly cycle.
            if found.allowed >= self.allowed_lateness or self._burst.made >= self._kept_until:
                self._lateness, self._kept_until = found, self._burst.made + KEPT * found.allowed
            if not any(map(self._is_overtaken, self._shortages)):
                self._usual = None
        self._usual = self._usual or _commonest(np.array(self._rewards))
        usual, share = self._usual
        for of_usual, shortage in enumerate(self._shortages if share else ()):
            is_outcome = (reward == usual) == of_usual
            shortage.add(is_outcome, share if of_usual else 1 - share, self._burst)
            if not self.allowed_lateness and self._is_overtaken(shortage):
                for _ in range(len(arrivals) - shortage.rewards):
                    arrivals.popleft()  # it is from before the feedback changed


def _commonest(rewards: np.ndarray) -> tuple[float, float]:
    """Return the commonest reward and its share, which is 0 if no reward is common."""
    values, counts = np.unique(rewards, return_counts=True)
    if counts.max(initial=0) < max(2, SCARCE * len(rewards)):
        return 0.0, 0.0
    # While all are equal, the share is unknown: the others may be the ones that come late.
    share = float(counts.max() / len(rewards)) if len(values) > 1 else 0.5
    return values.item(counts.argmax()), share
