"""The plain Gymnasium loop."""

import gymnasium as gym

import agents

env = gym.make("covbandit_gym:NonparamBandit-v0", dim=2, n_arms=3, beta=0.5)
agent = agents.make("adaptive-partition", env, seed=0)

obs, _ = env.reset(seed=0)
regret, truncated = 0.0, False
while not truncated:
    action = agent.act(obs)
    next_obs, reward, _, truncated, info = env.step(action)
    agent.update(obs, action, reward)
    regret += info["regret"]
    obs = next_obs
print(f"regret: {regret:.1f}")
