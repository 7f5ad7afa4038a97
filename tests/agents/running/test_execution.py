import functools
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import joblib
import numpy as np
import pytest
from helpers import (
    Threshold,
    by_hand,
    compare,
    make,
    python,
    run_files,
    total_regret,
)

import agents


@pytest.mark.slow
def test_results_do_not_depend_on_n_jobs():
    names, env = ["binned-ucb", "auto", Threshold], make(horizon=500)
    alone, shared = compare(env, names, 3), compare(env, names, 3, n_jobs=2)
    for name in names:
        assert np.array_equal(alone.curves(name), shared.curves(name))
    assert shared.final_regret(Threshold).tolist() == [
        total_regret(by_hand(env, Threshold, s)) for s in range(3)
    ]


@pytest.mark.parametrize("wrap", [lambda env: env, gym.Wrapper])
def test_a_failure_names_agent_seed_and_round_and_keeps_the_rest(wrap, tmp_path):
    class Fragile(agents.Agent):
        pulls = 0

        def act(self, obs):
            return 1 // (self.seed != 1 or self.pulls != 137)

        def update(self, obs, action, reward):
            self.pulls += 1

    with pytest.raises(
        agents.RunsFailed, match="Fragile failed at seed 1, round 137: ZeroDiv"
    ) as caught:
        compare(wrap(make(dim=300, horizon=200)), [Fragile, "uniform"], 3, out=tmp_path)
    for results in (caught.value.results, agents.load_results(tmp_path)):
        assert (results.seeds("Fragile"), results.seeds("uniform")) == ([0, 2], [0, 1, 2])


def test_a_parameter_changed_in_place_does_not_reach_the_next_run():
    class Hoarder(Threshold):
        def __init__(self, env, seed, store):
            super().__init__(env, seed, cut=len(store))
            store.append(seed)

    agent, env = {"mine": functools.partial(Hoarder, store=[])}, make(horizon=50)
    assert (
        compare(env, agent, 3).final_regret("mine")[2]
        == compare(env, agent, [2]).final_regret("mine")[0]
    )


@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
@pytest.mark.slow
def test_any_joblib_backend_gives_the_local_results(backend):
    names, env = ["binned-ucb", Threshold], gym.Wrapper(make(horizon=300))
    with joblib.parallel_config(backend=backend):
        shared = compare(env, names, 3, n_jobs=2)
    assert all(np.array_equal(shared.curves(n), compare(env, names, 3).curves(n)) for n in names)


@pytest.mark.slow
def test_libraries_found_through_pythonpath(tmp_path):
    """As on a cluster whose libraries lie in a shared folder, and not in site-packages."""
    (tmp_path / "shared").symlink_to(Path(np.__file__).parent.parent)
    (tmp_path / "mine.py").write_text(
        "import agents, sklearn.linear_model\n"
        "class Mine(agents.Agent):\n"
        "    def act(self, obs): return len(sklearn.linear_model.Ridge().get_params()) * 0\n"
        "    def update(self, obs, action, reward): pass\n"
    )
    printed = python(
        "import agents, mine\n"
        "assert 'shared' in mine.sklearn.__file__\n"
        "for _ in range(2):\n"
        "    results = agents.compare('ConstantBandit-v0', [mine.Mine], 2, 2, 'out', horizon=10)\n"
        "    print(results.final_regret('Mine').round(), results.reused)",
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "shared")},
    )
    assert printed == "[2. 2.] 0\n[2. 2.] 2\n"


MORTAL = """
import os, pathlib, agents, rule
class Mine(agents.Agent):
    def act(self, obs):
        if self.seed == 5 and not (mark := pathlib.Path({mark!r})).exists():
            mark.write_text(str(os.getpid()))
            os.kill(os.getpid(), {signal})
        return rule.side(obs[0] + self.rng.normal())
    def update(self, obs, action, reward): pass
"""


def mortal_agent(folder, stop):
    """It sends its own process the signal, once, at seed 5."""
    rule = f"rule_{folder.name}"
    (folder / f"{rule}.py").write_text("def side(x):\n    return int(x > 0.5)\n")
    text = MORTAL.format(mark=str(folder / "stopped"), signal=int(stop))
    (folder / "mine.py").write_text(text.replace("rule", rule))
    return f"{folder}/mine.py:Mine"


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_command_keeps_its_runs_and_the_next_finishes_the_rest(tmp_path, stop):
    agent, out = mortal_agent(tmp_path, stop), tmp_path / "out"
    options = ["--agent", agent, "--out", out, "--horizon", "50", "--seeds", "12", "--jobs", "1"]
    ended = subprocess.run(
        [sys.executable, "-m", "agents", "compare", *options],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert (ended.returncode != 0, len(run_files(out))) == (True, 5)
    resumed = compare(make(horizon=50), [agent], 12, out=out)
    assert resumed.reused == 5
    assert np.array_equal(
        resumed.curves("Mine"), compare(make(horizon=50), [agent], 12).curves("Mine")
    )


@pytest.mark.slow
def test_tune_and_the_suite_on_threaded_dask_workers_give_the_local_numbers():
    from distributed import LocalCluster

    def numbers(**how):
        tuned = agents.tune("forest", make(horizon=300), 8, 2, progress=False, **how)
        problems = ["margin", "shuttle"]
        scores = agents.suite(["linucb", "auto"], seeds=2, problems=problems, progress=False, **how)
        return tuned.table(), scores.regrets["linucb"], scores.regrets["auto"]

    places = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    places["worker_dashboard_address"] = "127.0.0.1:0"
    with LocalCluster(n_workers=2, threads_per_worker=2, **places) as cluster:
        trials, *remote = numbers(scheduler=cluster.scheduler_address)
    local_trials, *local = numbers(n_jobs=1)
    assert trials.equals(local_trials)
    assert np.array_equal(remote, local)


@pytest.mark.slow
def test_threaded_dask_workers_of_which_one_is_lost_give_the_local_results(tmp_path):
    from distributed import Client, LocalCluster

    env = gym.Wrapper(make(horizon=300))  # stepped, so that threads would share its state
    names = [mortal_agent(tmp_path, signal.SIGKILL), "binned-ucb", "ppo"]
    (tmp_path / "elsewhere").mkdir()  # the workers can import neither of the agent's files
    with LocalCluster(
        n_workers=0, host="127.0.0.1", scheduler_port=0, dashboard_address="127.0.0.1:0"
    ) as cluster:
        address = cluster.scheduler_address
        command = [sys.executable, "-m", "dask", "worker", address, "--host", "127.0.0.1"]
        command += ["--nthreads", "2", "--no-nanny", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0"]
        workers = [subprocess.Popen(command, cwd=tmp_path / "elsewhere") for _ in range(2)]
        try:
            with Client(address) as client:
                client.wait_for_workers(2)
            remote = agents.compare(env, names, 6, out=tmp_path / "out", scheduler=address)
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert int((tmp_path / "stopped").read_text()) in [worker.pid for worker in workers]
    local = compare(env, names, 6)
    assert all(np.array_equal(remote.curves(name), local.curves(name)) for name in names)


WAITING = """
import os, socket, time, agents
class Mine(agents.Agent):
    def act(self, obs):
        (line := socket.socket(socket.AF_UNIX)).connect("line")
        line.send(b"%9d" % os.getpid())
        time.sleep(60)
    def update(self, obs, action, reward): pass
"""


@pytest.mark.slow
def test_workers_end_when_their_parent_is_killed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(WAITING)
    command = "-m agents compare --agent mine.py:Mine --seeds 2 --jobs 2"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("line")
        listener.listen()
        listener.settimeout(120)
        with subprocess.Popen([sys.executable, *command.split()]) as parent:
            try:
                lines = [listener.accept()[0] for _ in range(2)]
                workers = {int(line.recv(9)) for line in lines}
            finally:
                parent.kill()
    assert len(workers - {parent.pid}) == 2
    for line in lines:
        with line:
            line.settimeout(30)
            assert line.recv(1) == b""  # the worker's end has closed
