import types
from typing import NamedTuple

import numba
import numpy as np
import pytest
from helpers import (
    Halves,
    by_hand,
    compare,
    make,
    python,
    total_regret,
)

import agents
from agents.kernels import CompiledAgent, Kernels, best_arm, kernel


@pytest.mark.slow
def test_kernels_decide_alike_without_the_compiler():
    code = (
        "import agents, gymnasium as gym, warnings; warnings.simplefilter('ignore')\n"
        "env = gym.make('NonparamBandit-v0', horizon=200)\n"
        "names = ['binned-ucb', 'abse', 'adaptive-partition', 'knn-ucb']\n"
        "print(agents.compare(env, names, 1, 1).table().regret.round(9).to_dict())"
    )
    assert python("import os; os.environ['NUMBA_DISABLE_JIT'] = '1'\n" + code) == python(code)


@pytest.mark.slow
def test_nothing_compiles_in_a_second_process():
    code = (
        "import agents, gymnasium as gym, numba.core.event as event\n"
        "with event.install_recorder('numba:compile') as compiled:\n"
        "    env = gym.make('NonparamBandit-v0', horizon=200)\n"
        "    agents.compare(env, seeds=1, n_jobs=1)\n"
        "    agents.make('binned-ucb', env).learn(5).predict([0.5])\n"
        "print(len(compiled.buffer))"
    )
    python(code)
    assert python(code).strip() == "0"


class State(NamedTuple):
    pulls: np.ndarray
    stray_at: int


def act(s, x, turn):
    return 7 if turn.t == s.stray_at else int(s.pulls[0] > s.pulls[1] + 5 * x[0])


def update(s, x, arm, reward, t):
    s.pulls[arm] += reward


class Compiled(CompiledAgent):
    kernels = Kernels(State, act, update)

    def __init__(self, env, seed=None, stray_at=-1):
        super().__init__(env, seed)
        self.state = State(np.zeros(self.n_arms), stray_at)


@pytest.mark.slow
def test_a_compiled_agent_of_ones_own():
    env = make(horizon=500)
    assert compare(env, [Compiled], n_jobs=2).final_regret(Compiled)[0] == total_regret(
        by_hand(env, Compiled)
    )
    with pytest.raises(agents.RunsFailed, match=r"seed 0, round 41.*action must be from 0 to 1"):
        compare(env, [lambda env, seed: Compiled(env, seed, stray_at=42)])


def agent_with(act, state=None):
    class Mine(CompiledAgent):
        kernels = Kernels(State, act, update)

    agent = Mine(make(), 0)
    agent.state = state or State(np.zeros(2), 0)
    return agent


@kernel
def far_by_kernel(array):
    return array[10**9]


@numba.njit
def far_by_njit(array):
    return far_by_kernel(array) if array[0] else array[-(10**9)]


@numba.njit("float64(float64[:])")
def far_by_signature(array):
    return array[10**9]


@numba.extending.register_jitable
def far_by_jitable(array):
    return array[10**9]


helpers_module = types.ModuleType("helpers_module")
helpers_module.far = far_by_njit


@pytest.mark.slow
@pytest.mark.parametrize(
    "act",
    [
        lambda s, x, turn: int(far_by_kernel(s.pulls)),
        lambda s, x, turn: int(far_by_njit(s.pulls)),
        lambda s, x, turn: int(far_by_jitable(s.pulls)),
        lambda s, x, turn: int(far_by_signature(s.pulls)),
        lambda s, x, turn: int(helpers_module.far(s.pulls)),
        (lambda far: lambda s, x, turn: int(far(s.pulls)))(far_by_njit),
    ],
)
def test_helpers_are_bounds_checked(act):
    with pytest.raises(IndexError):
        agent_with(act).act(np.float32([0.5]))


def wayward(s, x, turn):
    turn.scores[1] = np.nan if x[0] > 0.75 else 1.0
    return best_arm(turn) if x[0] > 0.5 else (7.0 if x[0] > 0.25 else 1.33)


@pytest.mark.slow
def test_what_is_no_arm_is_refused_in_the_kernels_name():
    agent = agent_with(wayward)
    for x, fault in [
        (0.1, "returned 1.33"),
        (0.3, "returned 7;"),
        (0.9, "gave arm 1 the score NaN"),
    ]:
        for call in (agent.act, agent.predict):
            with pytest.raises(ValueError, match=f"kernel wayward {fault}"):
                call(np.float32([x]))
        assert agent.act(np.float32([0.6])) == 1


@pytest.mark.slow
def test_each_layout_of_an_array_gets_its_own_machine_code():
    agent = agent_with(lambda s, x, turn: int(s.pulls[1, 0]))
    table = np.array([[0.0, 0, 0, 0], [1, 0, 0, 0]])
    frozen = table.copy()
    frozen.flags.writeable = False
    for array in (table, np.asfortranarray(table), table[:, ::2], frozen):
        agent.state = State(array, 0)
        assert agent.act(np.float32([0.5])) == 1


def note_highest(s, x, arm, reward, t):
    s.pulls[0] = max(s.pulls[0], x[0])


@pytest.mark.slow
def test_a_users_kernels_get_the_declared_scale_unless_there_is_none_or_they_ask(monkeypatch):
    class Highest(CompiledAgent):
        kernels = Kernels(State, lambda s, x, turn: 0, note_highest)

        def __init__(self, env, seed=None):
            super().__init__(env, seed)
            self.state = State(np.zeros(1), 0)

    def highest(box):
        return Highest(Halves(box, (0, 1)), 0).learn(300).state.pulls.round(2).item()

    assert (highest((0, 100)), highest((0, np.inf))) == (0.01, 1)
    monkeypatch.setattr(Highest, "scales_to_data", True)
    assert highest((0, 100)) == 1
