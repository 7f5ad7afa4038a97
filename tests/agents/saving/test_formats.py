"""Files that earlier code wrote open whole. Never regenerate them, or their values, to pass."""

import json

import numpy as np
import own_agents
import own_models
import pytest
from helpers import DATA, GOLDEN, Halves, actions, env_for, make, play

import agents

FORMATS = ["format1", "format2"]
REBUILT = ["auto", "adaptive-partition"]  # their methods have changed since


def continued(agent, env):
    return "".join(map(str, actions(play(env, agent, env.reset(seed=1)[0], 24)[0])))


@pytest.mark.parametrize("version", FORMATS)
@pytest.mark.parametrize("name", [name for name in GOLDEN["continued"] if name not in REBUILT])
def test_built_in_agents_go_on_as_they_did_and_again_after_a_save(version, name, tmp_path):
    agent = agents.load(DATA / version / f"{name}.npz")
    agent.save(tmp_path / "again")
    for twin in (agent, agents.load(tmp_path / "again")):
        assert continued(twin, twin.env) == GOLDEN["continued"][name]


@pytest.mark.parametrize("version", FORMATS)
@pytest.mark.parametrize("cls", [own_agents.Plain, own_agents.Compiled])
def test_users_agents_go_on_as_they_did(version, cls):
    agent = cls.load(DATA / version / f"own-{cls.__name__}.npz")
    assert continued(agent, make()) == GOLDEN["own"][cls.__name__]


@pytest.mark.parametrize("version", FORMATS)
def test_a_network_saved_in_the_middle_of_a_rollout(version):
    agent = agents.load(DATA / version / "ppo.npz")
    before = agent.model.policy.parameters_to_vector()
    assert abs(before).sum() == pytest.approx(GOLDEN["own"]["ppo weights"])
    assert np.array_equal(agent.learn(7).model.policy.parameters_to_vector(), before)
    assert not np.array_equal(agent.learn(1).model.policy.parameters_to_vector(), before)
    assert agent.model.num_timesteps == 48


def test_a_format_1_agent_with_no_horizon_keeps_its_pulls_and_stops_restarting():
    agent, env = agents.load(DATA / "format1" / "no-horizon.npz"), Halves()
    obs, held = env.reset(seed=0)[0], []
    for _ in range(6):
        held.append(agent.state.pulls.sum())
        obs = play(env, agent, obs, 100)[1]
    # The file has no history, so a finer grid holds the pulls made since: more than it had.
    assert (held, agent.bins) == ([73, 173, 273, 300, 400, 500], 4)


def test_a_format_2_agent_keeps_its_scale_history_and_log():
    env = Halves((-np.inf, np.inf), (-30, 500))
    agent = agents.load(DATA / "format2" / "unbounded.npz")
    assert continued(agent, env) == GOLDEN["own"]["unbounded"]
    assert agent.state.pulls.sum() == 60 + 5 + 24


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_format_2_holds_estimators_and_networks():
    refitter = own_models.Refitter.load(DATA / "format2" / "own-Refitter.npz")
    assert refitter.model.alpha == 0.5
    assert [fit.coef_[0] for fit in refitter.fits] == pytest.approx(GOLDEN["own"]["slopes"])
    neural = own_models.Neural.load(DATA / "format2" / "own-Neural.npz")
    assert neural.net.layers[3].bias.tolist() == pytest.approx(GOLDEN["own"]["biases"])
    assert neural.optimiser.state[neural.net.layers[3].bias]["step"] == 30


@pytest.mark.parametrize("name", ["binned-ucb", "epsilon-greedy", "bse"])
def test_a_format_1_agent_keeps_its_pulls_over_many_short_episodes(name):
    agent = agents.load(DATA / "format1" / f"{name}.npz")
    before = agent.updates
    assert agent.learn(1000).updates == before + 1000


def stored_arrays(path):
    with np.load(path) as file:
        return list(file.values())


@pytest.mark.parametrize("version", FORMATS)
@pytest.mark.parametrize("name", REBUILT)
def test_a_changed_method_takes_over_all_that_the_file_holds(version, name, tmp_path):
    agent, stored = agents.load(path := DATA / version / f"{name}.npz"), stored_arrays(path)
    pulls, state = agent.updates, agent.state
    kept = state.history.select()[:3] if name == "auto" else state.forest[:5]
    for ours in kept:
        assert any(np.array_equal(array.ravel()[: ours.size], ours.ravel()) for array in stored)
    agent.save(tmp_path / "again")
    twin = agents.load(tmp_path / "again")
    assert (pulls > 0, agent.learn(300).updates) == (True, pulls + 300)
    assert continued(twin.learn(300), twin.env) == continued(agent, agent.env)


MID_RUN = {
    folder / f"{stem}.npz": arms
    for folder in (DATA / "format2" / "0.2.0", DATA / "format3")
    for stem, arms in json.loads((folder / "continued.json").read_text()).items()
}


def served(policy):
    rng, arms = np.random.default_rng(1), ""
    for _ in range(60):
        row = {"age": float(rng.normal(40, 10)), "city": "xyz"[rng.integers(3)]}
        arms += (arm := policy.decide(row).arm)
        policy.update(row, arm, float((arm == "a") == (row["age"] > 40)))
    return arms


@pytest.mark.parametrize("file", MID_RUN, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_what_was_saved_in_mid_run_goes_on_as_it_did(file, tmp_path):
    """The files hold a history, a waiting log and, for some, pending decisions."""
    stem = file.stem

    def goes_on(path):
        if stem.startswith("policy"):
            return served(agents.load(path))
        is_cube = stem.endswith("-cube")
        env = env_for(stem[:-5], 300) if is_cube else Halves((-np.inf, np.inf), (-30, 500))
        history, _ = play(env, agents.load(path, env), env.reset(seed=1)[0], 60)
        return "".join(map(str, actions(history)))

    agents.load(file).save(tmp_path / "again")
    assert goes_on(file) == goes_on(tmp_path / "again") == MID_RUN[file]
