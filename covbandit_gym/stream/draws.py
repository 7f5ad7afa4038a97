"""Random numbers are counter-based: each is a hash of where it is used, not of what came before.

An episode has a 64-bit key, each of its rounds a key derived from that, and each number that a
round needs a slot. So rounds can be drawn in any order, in blocks of any shape.
"""

import hashlib
import math
import secrets
from collections.abc import Sized
from typing import Any, NamedTuple

import numpy as np

from ..arguments import integer
from ..jit import compiled, kernel, sized

GOLDEN = np.uint64(0x9E3779B97F4A7C15)

# A round's slots. They fix the numbers of every released id, so they never follow a limit.
CHOICE_SLOT = 4096  # which cluster or level; the coordinates have those below, and `FAR_SLOTS` on
FIRST_REWARD_SLOT = 8192
FAR_SLOTS = 2**32


class Rounds(NamedTuple):
    """These arrays identify the rounds to draw, with one entry per round."""

    episode: np.ndarray  # uint64, the episode's key
    t: np.ndarray  # int64, counted from 0
    key: np.ndarray  # uint64, the round's key


def seed_key(seed: int | None, purpose: str = "env") -> int:
    """Return a seed's key. Different purposes get unrelated streams from the same seed."""
    if seed is None:
        return secrets.randbits(64)
    text = f"{purpose} {integer('seed', seed, 0)}".encode()
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest(), "little")


def next_episode(key: Any) -> Any:
    """Return the key, or array of keys, that an unseeded reset moves to (a full-period LCG)."""
    return (key * 6364136223846793005 + 1442695040888963407) & 0xFFFFFFFFFFFFFFFF


@kernel
def coordinate_slot(axis: int) -> int:
    return axis if axis < CHOICE_SLOT else FAR_SLOTS + axis


@kernel
def scramble(key: Any, slot: Any) -> Any:
    """Return output number `slot` of the SplitMix64 generator seeded with `key`."""
    z = key + (np.uint64(slot) + np.uint64(1)) * GOLDEN
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@kernel
def uniform(key: Any, slot: Any) -> float:
    """Draw uniformly from the open interval (0, 1)."""
    return (float(np.int64(scramble(key, slot) >> np.uint64(12))) + 0.5) * 2.0**-52


@kernel
def normal(key: Any, slot: int) -> float:
    """Draw a standard normal number, by Marsaglia's polar method."""
    u, radius = _in_disc(key, slot)
    return u * math.sqrt(-2 * math.log(radius) / radius)


@kernel
def student(key: Any, slot: int, df: float) -> float:
    """Draw from Student's t, by Bailey's polar method."""
    u, radius = _in_disc(key, slot)
    return u * math.sqrt(df * math.expm1(-2 / df * math.log(radius)) / radius)


@kernel
def _in_disc(key: Any, slot: int) -> tuple[float, float]:
    """Draw a uniform point in the unit disc, and return its first coordinate and squared radius."""
    substream = scramble(key, slot)
    attempt = 0
    while True:
        u, v = 2 * uniform(substream, attempt) - 1, 2 * uniform(substream, attempt + 1) - 1
        radius = u * u + v * v
        if radius < 1:
            return u, radius
        attempt += 2


def locate(episodes: np.ndarray, starts: np.ndarray, length: int, horizon: int) -> Rounds:
    """Identify `length` rounds of each episode, ordered by round first."""
    size = length * len(episodes)
    rounds = Rounds(np.empty(size, np.uint64), np.empty(size, np.int64), np.empty(size, np.uint64))
    _locate(sized(len(episodes)), episodes, starts, length, horizon, *rounds)
    return rounds


@compiled
def _locate(
    copies: Sized,
    episodes: np.ndarray,
    starts: np.ndarray,
    length: int,
    horizon: int,
    episode: np.ndarray,
    t: np.ndarray,
    key: np.ndarray,
) -> None:
    for step in range(length):
        for copy in range(len(copies)):
            row, now = np.uint64(step * len(copies) + copy), starts[copy] + step
            episode[row], key[row] = episodes[copy], scramble(episodes[copy], now)
            # The observation that comes with truncation is never played: no problem sees its time.
            t[row] = now if now < horizon else horizon - 1
