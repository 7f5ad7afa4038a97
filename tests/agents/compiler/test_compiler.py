"""Agents compile on any release of numba, and wherever their kernels were defined."""

import json
import os

import pytest
from helpers import DATA, python

UNCHECKED = """
import collections, gymnasium as gym, numpy as np, covbandit_gym
from agents.kernels import CompiledAgent, Kernels, kernel
State = collections.namedtuple("State", "unused")
act, update = kernel(lambda s, x, turn: {arm}), lambda s, x, arm, reward, t: None
class Fixed(CompiledAgent):
    kernels = Kernels(State, act, update, checked=False)
    def __init__(self, env, seed=None):
        super().__init__(env, seed)
        self.state = State(0)
print(Fixed(gym.make("NonparamBandit-v0")).act(np.float32([0.5])))
"""


@pytest.mark.slow
def test_an_untested_numba_compiles_plainly_to_the_same_decisions(tmp_path):
    code = (
        "import sys, numba; numba.__version__ = '9.9.9'\n"
        "import pinned, agents.compiler.lanes\n"
        "print(pinned.decisions('binned-ucb', pinned.ENVS['default']()))\n"
        "assert 'agents.compiler.pipeline' not in sys.modules"
    )
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    found = python(code, cwd=DATA.parent, env=variables).strip()
    assert found == json.loads((DATA / "decisions.json").read_text())["binned-ucb"]["default"]


@pytest.mark.slow
def test_unchecked_kernels_without_a_source_file_run_and_are_never_stale():
    assert [python(UNCHECKED.format(arm=arm)).strip() for arm in (0, 1)] == ["0", "1"]
