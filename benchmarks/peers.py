"""Any agent or peer on a reference problem, on the same draws."""

import numpy as np
from peer_agents import PEERS, MaternPeer

import agents
from agents.studies.suites.v1 import REFERENCE_PROBLEMS
from covbandit_gym.stream import draw
from covbandit_gym.stream.draws import seed_key


def regret(name, problem, horizon, seed):
    env, agent = REFERENCE_PROBLEMS[problem].make("test", horizon), PEERS.get(name, name)
    if not (name in PEERS and issubclass(agent, MaternPeer)):
        results = agents.compare(env, {name: agent}, [seed], n_jobs=1, progress=False)
        return results.final_regret(name)[0]
    # The draws that `compare` would make, decided a batch at a time: a hundred times sooner.
    x, means, rewards, _ = draw(env.problem, seed_key(seed), 0, horizon)
    peer, arms = agent(env, seed), []
    while len(arms) < horizon:
        for arm in peer.act_on_many(x[len(arms) : len(arms) + peer.batch_size()]).tolist():
            peer.update(x[len(arms)], arm, rewards[len(arms), arm])
            arms.append(arm)
    return (means.max(axis=1) - means[np.arange(horizon), arms]).sum()
