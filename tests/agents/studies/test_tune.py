import gymnasium as gym
import numpy as np
import optuna
import pytest
from helpers import CLASSES, Foreign, accepts, compare, each, env_for, make
from sklearn.linear_model import Ridge

import agents
from agents.running.specs import AgentSpec
from agents.studies.spaces import Space
from covbandit_gym import ENV_IDS, BanditEnv
from covbandit_gym.problems.field import Field

MET = []


class Cut(agents.Agent):
    """Pulls arm 1 above `cut`, and notes where it was run."""

    search_space = {"cut": (0.0, 1.0)}
    error, stop_after = 0.0, None

    def __init__(self, env, seed=None, cut=0.9, side=1):
        super().__init__(env, seed)
        self.cut, self.side, self.is_new = cut, side, True

    def act(self, obs):
        if self.is_new:
            if len(MET) == self.stop_after:
                raise KeyboardInterrupt
            self.is_new = MET.append((self.seed, getattr(self.env.unwrapped, "instance", None)))
        return self.task.first_arm + (np.ravel(obs)[0] > self.cut + self.error) * self.side

    def update(self, obs, action, reward):
        pass


@pytest.fixture(autouse=True)
def _nothing_met():
    MET.clear()


def line():
    return make("OneArmedBandit-v0", theta=0.3, horizon=100)


def tune(agent=Cut, env=None, trials=8, seeds=2, **options):
    options = {"n_jobs": 1, "progress": False} | options
    return agents.tune(agent, env or line(), trials, seeds, **options)


def test_it_finds_the_threshold_and_its_scores_are_those_of_compare():
    best = tune(trials=30)
    assert best.params["cut"] == pytest.approx(0.3, abs=0.04)
    assert (len(best.trials), best.trials["cut"][0]) == (30, 0.9)
    names = {"best": best.agent, "uniform": "uniform"}
    random = compare(line(), names, best.seeds[:2]).final_regret("uniform").mean()
    first = compare(line(), [Cut], best.seeds[:2]).final_regret(Cut).mean()
    assert best.trials["score"][0] == pytest.approx(100 * first / random)
    assert compare(line(), [best.agent]).final_regret(best.agent).mean() < 0.02 * random


def test_binned_ucb_comes_near_the_best_of_a_grid():
    env = make(horizon=4000, instances=100)
    grid = [f"binned-ucb:bins={b},width={w}" for b in (4, 8, 16, 32) for w in (0.1, 0.2, 0.4, 1)]
    best = tune("binned-ucb", env, 40, None)
    regret = compare(env, [*grid, best.agent], 60).table()["regret"]
    assert regret[best.agent.label] < 1.15 * regret[grid].min()


class Scaled(gym.RewardWrapper):
    def __init__(self, env, factor):
        super().__init__(env)
        self.factor = factor

    def reward(self, reward):
        return self.factor * reward


@pytest.mark.parametrize(
    "env",
    [
        make(horizon=20),
        make(horizon=20, instance=10**9 + 3),
        make(horizon=20, instances=range(2 * 10**9)),
        Scaled(make(horizon=20, instances=[5, 10**9 + 1, 7]), 2),
        BanditEnv(Field, horizon=20, instance=4),
    ],
)
def test_no_reported_seed_or_instance_is_touched(env):
    given = env.unwrapped.given
    reported = given["instances"] or [given.get("instance", 0)]
    best = tune(env=env)
    seeds, instances = map(set, zip(*MET, strict=True))
    assert seeds == set(best.seeds)
    assert min(seeds) > 10**7
    assert len(instances) == len(seeds)
    assert not any(instance in reported for instance in instances)


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_every_family_can_be_tuned_on(env_id):
    assert 0 < tune("ucb", make(env_id, horizon=60), 2, 1).score < 1000


def test_someone_elses_env_and_a_table_of_means():
    best = tune(env=Foreign(), trials=20, horizon=50, space={"cut": (-3.0, 7.0)})
    assert best.params["cut"] == pytest.approx(2, abs=0.7)
    table = make("DiscreteCovariateBandit-v0", means=[[0.1, 0.9], [0.9, 0.1]], horizon=200)
    assert tune("binned-ucb", table).score < 20


def test_an_interrupted_search_goes_on_and_equals_an_unbroken_one(tmp_path, monkeypatch):
    unbroken, runs = tune(trials=12), len(MET)
    MET.clear()
    monkeypatch.setattr(Cut, "stop_after", 19)
    with pytest.raises(KeyboardInterrupt):
        tune(trials=12, out=tmp_path)
    monkeypatch.undo()
    MET.clear()
    assert tune(trials=12, out=tmp_path).trials.equals(unbroken.trials)
    assert len(MET) == runs - 8  # eight trials of two runs were kept, and one of each is checked
    assert tune(trials=16, out=tmp_path).trials.equals(tune(trials=16).trials)


def test_it_does_not_depend_on_the_cores():
    assert tune("ucb", n_jobs=2).trials.equals(tune("ucb").trials)


def test_stale_trials_are_refused_or_moved_aside(tmp_path, monkeypatch):
    tune(out=tmp_path)
    with pytest.raises(ValueError, match="differs in: envs"):
        tune(env=make("OneArmedBandit-v0", horizon=100), out=tmp_path)
    monkeypatch.setattr(Cut, "error", 0.2)
    with pytest.raises(ValueError, match="no longer repeat"):
        tune(out=tmp_path)
    assert tune(out=tmp_path, replace=True).trials.equals(tune().trials)
    assert len(list(tmp_path.glob("replaced-*"))) == 1


def test_a_failing_trial_is_passed_over_unless_all_fail(caplog):
    best = tune(space={"side": [7, 1], "cut": (0.0, 0.5)})
    assert best.params["side"] == 1
    assert best.trials["score"].isna().tolist() == (best.trials["side"] == 7).tolist()
    assert "action must be" in caplog.text
    with pytest.raises(RuntimeError, match="action must be"):
        tune(space={"side": [7, 8]}, start={"side": 7})
    with pytest.raises(ValueError, match="at most 12"):
        tune("kernel-ucb", [line(), make(dim=13, horizon=20)])


def test_the_forms_of_a_space():
    laws = optuna.distributions
    forms = {
        (0.01, 1): laws.FloatDistribution(0.01, 1, log=True),
        (0.01, 1, "linear"): laws.FloatDistribution(0.01, 1),
        (2, 8): laws.IntDistribution(2, 8),
        (2, 8, "log"): laws.IntDistribution(2, 8, log=True),
        range(0, 25, 10): laws.IntDistribution(0, 20, step=10),
    }
    for form, law in forms.items():
        assert Space(AgentSpec.of(Cut), {"cut": form}).distributions == {"cut": law}
    for bad in [(1, 0), (0, 1, "log"), ("a", "b"), [], 3, (0, np.inf), (1, 2, 3)]:
        with pytest.raises(ValueError, match="the space of cut must be"):
            tune(space={"cut": bad})
    with pytest.raises(TypeError, match="no parameter 'cuts'"):
        tune(space={"cuts": (0, 1)})
    with pytest.raises(ValueError, match="declares no search space"):
        tune(lambda env, seed: Cut(env, seed))
    assert len(set(tune(space={"cut": (0.30001, 0.30002)}).trials["cut"])) > 6


def test_fixed_parameters_stay_and_choices_may_be_objects():
    assert tune("binned-ucb:width=0.5").params.keys() == {"width", "resolution"}
    models = [Ridge(1e6), Ridge(0.01)]
    assert tune("squarecb:gamma=9", space={"model": models}).params["model"] is models[1]


@each(CLASSES)
def test_every_agent_takes_both_ends_of_its_space(name):
    space = CLASSES[name].search_space
    for end in (0, -1):
        assert accepts(
            AgentSpec.of(name).with_parameters({k: v[end] for k, v in space.items()}), env_for(name)
        )
    assert space or name in ("auto", "adaptive-partition", "uniform") or CLASSES[name].reference


def test_an_edit_that_touches_one_setting_outdates_the_trials(tmp_path):
    cuts = {"a": 0.9, "b": 0.6, "c": 0.8}

    def by_rule(env, seed, rule):
        return Cut(env, seed, cuts[rule])

    options = {"space": {"rule": list(cuts)}, "out": tmp_path, "replace": True}
    assert tune(by_rule, **options).params == {"rule": "b"}
    cuts["c"] = 0.3
    assert tune(by_rule, **options).params == {"rule": "c"}


def test_the_winner_lies_in_the_callers_space():
    assert tune(space={"cut": [0.95, 0.99]}).params == {"cut": 0.95}


def test_a_wrapper_keeps_what_was_set_on_it():
    class Turned(gym.RewardWrapper):
        factor = 1

        def reward(self, reward):
            return self.factor * reward

    env = Turned(make(horizon=500))
    env.factor = -1
    assert tune("binned-ucb", env).trials["score"][0] > 100
