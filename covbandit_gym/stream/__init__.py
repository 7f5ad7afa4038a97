"""The stream is the one source of rounds for the env, the vector envs and the runner."""

from .blocks import Block, block_length, draw, draw_copies
from .draws import Rounds, next_episode, seed_key

__all__ = ["Block", "Rounds", "block_length", "draw", "draw_copies", "next_episode", "seed_key"]
