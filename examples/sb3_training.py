"""Train Stable-Baselines3's PPO in its own loop, on the native vector env."""

import numpy as np
from stable_baselines3 import PPO

from covbandit_gym.sb3 import BanditVecEnv

envs = BanditVecEnv("covbandit_gym:OneArmedBandit-v0", num_envs=16)
# gamma=0, because a pull never changes the next covariate.
model = PPO("MlpPolicy", envs, gamma=0, n_steps=16, batch_size=256, learning_rate=3e-3, seed=0)
model.learn(10_000)

x = np.linspace(0, 1, 1000, dtype=np.float32)[:, None]
[problem] = envs.get_attr("problem", 0)
arms, _ = model.predict(x, deterministic=True)
print(f"best arm chosen: {np.mean(arms == problem.means(x).argmax(axis=1)):.0%}")
