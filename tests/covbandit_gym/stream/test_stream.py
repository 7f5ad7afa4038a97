"""Released streams and file formats never change. Never regenerate these values to pass."""

import json

import numpy as np
import pytest
from helpers import GOLDEN, ROOT, make, python, rollout, stream_summary
from scipy import stats

from covbandit_gym import ENV_IDS
from covbandit_gym.stream import draw
from covbandit_gym.stream.draws import seed_key

every_id = pytest.mark.parametrize("env_id", ENV_IDS)
ROUGH = {"dim": 3, "n_arms": 4, "beta": 0.4, "alpha": 2, "noise": "gaussian", "instance": 5}
CASES = {env_id: (env_id, {}) for env_id in ENV_IDS} | {
    "rough": ("NonparamBandit-v0", ROUGH | {"covariates": "clustered"}),
    "conflict": ("NonparamBandit-v0", {"alpha": 3}),
    "gradual": ("DriftingBandit-v0", {"drift": "gradual", "horizon": 40}),
    "ranked field": ("FieldBandit-v0", {"n_arms": 3, "beta": 0.5, "alpha": 1.5, "dim": 5}),
    "touching field": ("FieldBandit-v0", {"beta": 3, "alpha": 0.5, "noise": "student-t"}),
    "instances": ("FieldBandit-v0", {"instances": 1000, "noise": "zero-inflated"}),
    "surface": ("FieldBandit-v0", {"dim": 6, "manifold": 2, "noise": "heteroscedastic"}),
    "relevant": ("NonparamBandit-v0", {"dim": 6, "relevant": 2, "shift": "gradual", "horizon": 40}),
    "wide rim": ("WheelBandit-v0", {"delta": 0.5}),
    "adult": ("DatasetBandit-v0", {"name": "adult", "data": None, "label": None}),
}


@every_id
def test_a_round_depends_on_neither_actions_nor_blocks(env_id):
    env = make(env_id, horizon=700)
    block = draw(env.problem, seed_key(4), 0, 700)
    arms = np.random.default_rng(0).integers(env.action_space.n, size=699)
    env.reset(seed=4)
    obs, rewards, *_ = zip(*rollout(env, arms), strict=True)
    assert list(obs) == block.obs[1:].tolist()
    assert list(rewards) == block.rewards[np.arange(699), arms].tolist()


@every_id
def test_rewards_scatter_around_the_means(env_id):
    block = draw(make(env_id, horizon=40_000).problem, 5, 0, 40_000)
    errors = block.rewards - block.means
    assert (abs(errors.mean(axis=0)) <= 4 * errors.std(axis=0) / 200).all()


def test_draws_are_uniform_normal_and_independent():
    problem = make("ConstantBandit-v0", dim=2, noise="gaussian", sigma=2.0).problem
    block, other = (draw(problem, seed_key(seed), 0, 50_000) for seed in (0, 1))
    noise = (block.rewards - block.means) / 2
    assert stats.kstest(block.obs.ravel(), "uniform").pvalue > 0.01
    assert stats.kstest(noise.ravel(), "norm").pvalue > 0.01
    columns = np.column_stack([block.obs, noise, np.roll(block.obs, 1, axis=0), other.obs])
    assert abs(np.corrcoef(columns.T) - np.eye(9)).max() < 0.02


@pytest.mark.parametrize("case", CASES)
def test_streams(case):
    env_id, parameters = CASES[case]
    assert stream_summary(make(env_id, **parameters)) == pytest.approx(
        GOLDEN["streams"][case], abs=1e-5
    )


@pytest.mark.slow
def test_raising_a_limit_changes_no_number_and_far_coordinates_share_no_slot():
    code = """
import json, numpy as np, covbandit_gym.arguments as limits
limits.MAX_DIM = limits.MAX_ARMS = 10_000
from helpers import make, stream_summary
from covbandit_gym.stream import draw
block = draw(make("ConstantBandit-v0", dim=8200).problem, 0, 0, 200)
shared = abs(np.corrcoef(block.obs[:, 8192], block.rewards[:, 0])[0, 1])
print(json.dumps([stream_summary(make()), shared]))
"""
    summary, shared = json.loads(python(code, cwd=ROOT / "tests"))
    assert summary == pytest.approx(GOLDEN["streams"]["NonparamBandit-v0"], abs=1e-5)
    assert shared < 0.25
