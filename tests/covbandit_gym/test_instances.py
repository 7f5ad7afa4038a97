import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from helpers import assert_same, by_hand, compare, make, rollout, total_regret

import agents
from covbandit_gym import LastPull, VectorLastPull

FAMILIES = ["Field", "Nonparam", "Ad", "DiscreteCovariate", "LowerBound", "Drifting"]
families = pytest.mark.parametrize("env_id", [f"{family}Bandit-v0" for family in FAMILIES])


@families
def test_an_episode_is_that_of_the_instance_alone(env_id):
    env = make(env_id, instances=[3, 9, 4], horizon=300)
    for seed, options, instance in [(1, None, 9), (5, None, 4), (0, {"instance": 77}, 77)]:
        alone = make(env_id, instance=instance, horizon=300)
        assert_same(env.reset(seed=seed, options=options)[0], alone.reset(seed=seed)[0])
        twin = pickle.loads(pickle.dumps(env))
        assert rollout(env, [1] * 300) == rollout(alone, [1] * 300) == rollout(twin, [1] * 300)
        assert env.reset(seed=seed, options=options)[1] == {"instance": instance}


def test_unseeded_resets_draw_evenly_and_independently():
    env = make("FieldBandit-v0", instances=4)
    env.reset(seed=0)
    drawn = np.array([env.reset()[1]["instance"] for _ in range(3200)])
    assert np.bincount(4 * drawn[1:] + drawn[:-1]) == pytest.approx([200] * 16, rel=0.25)


@pytest.mark.parametrize("options", [{}, {"relevant": 1}, {"covariates": "clustered"}])
def test_a_quickly_made_field_equals_a_built_one(options):
    ours = make("FieldBandit-v0", instances=9, **options)
    theirs = make("FieldBandit-v0", instance=5, **options)
    ours.reset(seed=5), theirs.reset(seed=5)
    assert rollout(ours, [0] * 50) == rollout(theirs, [0] * 50)


@families
@pytest.mark.parametrize("mode", list(AutoresetMode))
@pytest.mark.parametrize("has_last_pull", [False, True])
def test_the_vector_env_equals_a_loop(env_id, mode, has_last_pull):
    settings = {"num_envs": 4, "instances": range(50), "horizon": 6}
    native = gym.make_vec(env_id, autoreset_mode=mode, **settings)
    native = VectorLastPull(native) if has_last_pull else native
    looped = gym.make_vec(
        env_id,
        vectorization_mode="sync",
        vector_kwargs={"autoreset_mode": mode},
        wrappers=[LastPull] * has_last_pull,
        **settings,
    )

    def both(method, *given, **named):
        ours, theirs = (
            getattr(e, method)(*given, **copy.deepcopy(named)) for e in (native, looped)
        )
        assert_same(ours, theirs)
        return ours

    assert both("reset", seed=48)[1]["instance"].tolist() == [48, 49, 0, 1]
    for t, arms in enumerate(np.random.default_rng(0).integers(2, size=(30, 4))):
        obs, _, _, truncated, _ = both("step", arms)
        assert obs in native.observation_space
        if mode == AutoresetMode.DISABLED and truncated.any():
            both("reset", options={"reset_mask": truncated})
        if t == 7:
            both("reset", options={"reset_mask": np.arange(4) == 1, "instance": 99})
    assert native.unwrapped.get_attr("instance") == looped.get_attr("instance")


@pytest.mark.slow
@pytest.mark.parametrize("env_id", ["FieldBandit-v0", "DiscreteCovariateBandit-v0"])
def test_sb3s_vector_env_equals_a_loop_and_logs_regret(env_id):
    from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor

    from covbandit_gym.sb3 import BanditVecEnv, VecLastPull

    settings = {"instances": range(50), "horizon": 5, "render_mode": "rgb_array"}
    native = VecLastPull(BanditVecEnv(env_id, 3, **settings))
    looped = DummyVecEnv([lambda: LastPull(make(env_id, **settings))] * 3)
    for envs in (native, looped):
        envs.seed(7)
        envs.set_options([{}, {"instance": 70}, {}])
    assert_same(native.reset(), looped.reset())
    for arms in np.random.default_rng(0).integers(2, size=(12, 3)):
        assert_same(native.unwrapped.reset_infos, looped.reset_infos)
        assert_same(native.step(arms), looped.step(arms))

    monitor = VecMonitor(native, info_keywords=("episode_regret",))
    monitor.reset()
    infos = [monitor.step(np.zeros(3, int))[3][2] for _ in range(5)]
    assert infos[-1]["episode"]["episode_regret"] == sum(info["regret"] for info in infos)


def test_last_pull_and_the_time_by_hand():
    plain = make(n_arms=3, horizon=10)
    env = gym.wrappers.TimeAwareObservation(
        LastPull(make(n_arms=3, max_episode_steps=10, horizon=10))
    )
    [first], _ = plain.reset(seed=0)
    assert env.reset(seed=0)[0].tolist() == [first, 0, 0, 0, 0, 0, 0]
    [second], reward, *_ = plain.step(2)
    assert env.step(2)[0].tolist() == [second, first, 0, 0, 1, reward, 1]
    gym.utils.env_checker.check_env(make("FieldBandit-v0", instances=5))


@pytest.mark.parametrize("name", ["binned-ucb", "abse", "oracle", "binned-oracle"])
@pytest.mark.parametrize("is_wrapped", [False, True])
def test_compare_pools_runs_that_equal_the_loop(name, is_wrapped):
    env = make("AdBandit-v0", instances=[5, 6], horizon=300)
    results = compare(gym.Wrapper(env) if is_wrapped else env, [name], 3)
    assert results.instances(name) == [5, 6, 5]
    alone = [make("AdBandit-v0", instance=i, horizon=300) for i in (5, 6, 5)]
    expected = [total_regret(by_hand(each, name, seed)) for seed, each in enumerate(alone)]
    assert results.final_regret(name).tolist() == expected


def test_a_folder_knows_its_instances(tmp_path):
    def run(instances):
        return compare("FieldBandit-v0", ["ucb"], out=tmp_path, horizon=50, instances=instances)

    run(range(9))
    assert run("range(9)").reused == 2
    assert agents.load_results(tmp_path).instances("ucb") == [0, 1]
    with pytest.raises(ValueError, match="another configuration"):
        run(range(0, 18, 2))


def test_the_binned_oracle_follows_a_reset():
    env = make(instances=9)
    agent, x = agents.make("binned-oracle", env), np.linspace(0, 1, 200, dtype="f")[:, None]
    env.reset(seed=4)
    assert np.mean(agent.predict(x)[0] == env.problem.means(x).argmax(axis=1)) > 0.8


def test_a_saved_agent_goes_on_with_its_instance(tmp_path):
    agent = agents.make("binned-ucb", make(instances=range(10**9), horizon=100), 3).learn(150)
    agent.save(tmp_path / "agent.npz")
    twin = agents.load(tmp_path / "agent.npz").learn(30)
    assert twin.env.place == agent.learn(30).env.place


@pytest.mark.parametrize(
    ("env_id", "options", "message"),
    [
        ("WheelBandit-v0", {"instances": 3}, "instance parameter"),
        ("FieldBandit-v0", {"instances": 3, "instance": 1}, "not both"),
        ("FieldBandit-v0", {"instances": []}, "at least one"),
        ("FieldBandit-v0", {"instances": [1, -1]}, "an instance must be"),
        ("FieldBandit-v0", {"instances": "many"}, "count, range or list"),
    ],
)
def test_mistakes_are_named(env_id, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make(env_id, **options)
    with pytest.raises(ValueError, match="unless the env has instances="):
        make(env_id).reset(options={"instance": 1})
