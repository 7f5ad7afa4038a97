import numpy as np
import pytest
from helpers import NUMPY_NAMES, env_for, make, python

import agents
from agents.registry import agent_class
from covbandit_gym import ENV_IDS
from covbandit_gym.arguments import keywords

NEVER_RIGHT = [float("nan"), float("inf"), "nonsense", {"a": 1}, -1e9]


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_every_env_argument_is_checked_by_name(env_id):
    for name in [*keywords(type(make(env_id).problem)), "horizn"]:
        for value in NEVER_RIGHT:
            with pytest.raises((ValueError, TypeError, OSError)) as caught:
                make(env_id, **{name: value})
            message = str(caught.value).split(" was raised")[0]
            assert name in message or (name, value) == ("data", "nonsense"), message


@pytest.mark.parametrize("name", NUMPY_NAMES)
def test_every_agent_argument_is_checked_by_name(name):
    env = env_for(name)
    for parameter in [*keywords(agent_class(name).__init__)][2:]:
        zero_is_right = parameter in ("seed", "epsilon", "known_arm")
        for value in NEVER_RIGHT + [0] * (not zero_is_right):
            with pytest.raises((ValueError, TypeError), match=f"{parameter} must be"):
                agents.make(name, env, **{parameter: value})
    with pytest.raises(TypeError, match="env must be"):
        agents.make(name, "NonparamBandit-v0")


@pytest.mark.parametrize(
    ("means", "message"),
    [
        (lambda x: np.hstack([x, 1 + x]), r"\[0, 1\] under Bernoulli"),
        (lambda x: np.hstack([x, x * np.nan]), "finite"),
        (lambda x: x[:, [0, 1]], "means raised IndexError"),
        (lambda x: x[:, 0], "must return shape"),
        (lambda x: np.hstack([x, x]).T, "must return shape"),
    ],
)
def test_custom_means_are_checked_at_once(means, message):
    with pytest.raises(ValueError, match=message):
        make("CustomBandit-v0", means=means, n_arms=2)


def test_custom_means_are_checked_wherever_they_go_wrong():
    env = make("CustomBandit-v0", means=lambda x, t: np.hstack([x, (t[:, None] > 5000) * 2.0]))
    with pytest.raises(ValueError, match="Bernoulli"):
        agents.make("uniform", env).learn(6000)


def test_problem_means_checks_its_input():
    for env_id, x in [
        ("NonparamBandit-v0", [0.5]),
        ("NonparamBandit-v0", [[np.nan]]),
        ("DiscreteCovariateBandit-v0", [8]),
    ]:
        with pytest.raises(ValueError, match="x must"):
            make(env_id).problem.means(x)


def test_the_kl_bound_refuses_rewards_outside_its_range():
    with pytest.raises(ValueError, match="Gaussian"):
        agents.make("binned-ucb", make(noise="gaussian"), bound="kl")
    agent = agents.make("binned-ucb", make(), bound="kl")
    with pytest.raises(ValueError, match=r"reward must be a number in \[0, 1\]"):
        agent.update([0.5], 0, 1.5)
    assert agent.updates == 0


def test_requests_past_the_limits_are_refused_under_a_memory_cap():
    messages = python(
        """
import os; os.environ["OPENBLAS_NUM_THREADS"] = "1"
import resource, gymnasium as gym, agents
resource.setrlimit(resource.RLIMIT_AS, (2 * 2**30, 2 * 2**30))
N = "NonparamBandit-v0"
for request in [
    lambda: gym.make(N, dim=10**9),
    lambda: gym.make(N, n_arms=10**9),
    lambda: gym.make(N, horizon=10**15),
    lambda: gym.make_vec(N, 10**9),
    lambda: gym.make_vec(N, 10**6, dim=1000),
    lambda: gym.make("LowerBoundBandit-v0", dim=20, cells=10),
    lambda: gym.make("DiscreteCovariateBandit-v0", n_covariates=10**6, n_arms=1000),
    lambda: agents.make("binned-ucb", gym.make(N, dim=20), bins=10),
    lambda: agents.make("bse", gym.make(N, dim=4000), bins=10**6),
    lambda: agents.make("kernel-ucb", gym.make(N, dim=64)),
    lambda: agents.make("linucb", gym.make(N, dim=4000, n_arms=100)),
    lambda: agents.make("auto", gym.make(N, dim=1000, n_arms=1000)),
    lambda: agents.make("sliding-window-ucb", gym.make(N), window=10**11),
    lambda: agents.compare(N, seeds=10**12),
]:
    try:
        request()
    except ValueError as error:
        print(error)
"""
    ).splitlines()
    assert len(messages) == 14
    assert all(
        "limit is" in m or "must be an integer from" in m or "at most" in m for m in messages
    )
