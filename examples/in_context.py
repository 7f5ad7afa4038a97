"""Train an in-context learner on 1,000 instances, and compare it with `auto` on unseen ones.

The network attends to the episode's earlier pulls, and is trained to name the best arm. It plays
its own guesses, so it learns on the kind of history that it will meet. Needs torch.
"""

import gymnasium as gym
import torch
from torch import nn

import agents
from covbandit_gym import LastPull, VectorLastPull

DIM, ARMS, ROUNDS, COPIES, HEADS = 1, 3, 200, 128, 6
PROBLEM = {"dim": DIM, "n_arms": ARMS, "length_scale": 0.15, "horizon": ROUNDS}


class Learner(nn.Module):
    def __init__(self):
        super().__init__()
        self.log_sharpness = nn.Parameter(torch.linspace(1, 7, HEADS))
        self.scorer = nn.Sequential(
            nn.Linear(3 * HEADS, 64), nn.GELU(), nn.Linear(64, 64), nn.GELU(), nn.Linear(64, 1)
        )

    def forward(self, seen, rounds):
        """Each arm's logit at these rounds, from observations (copies, time, LastPull's row)."""
        x, last_x, last_arm, last_reward = seen.split([DIM, DIM, ARMS, 1], dim=2)
        distances = (x[:, rounds, None] - last_x[:, None]).square().sum(-1)
        is_past = torch.arange(seen.shape[1]) <= torch.tensor(rounds)[:, None]
        scores = -self.log_sharpness.exp()[:, None, None] * distances[:, None]
        attention = scores.clamp(min=-20).exp() * is_past
        pulls = attention @ last_arm[:, None]
        wins = attention @ (last_arm * (2 * last_reward - 1))[:, None]
        evidence = torch.cat([pulls.log1p(), wins / (1 + pulls), wins / (1 + pulls).sqrt()], 1)
        return self.scorer(evidence.permute(0, 2, 3, 1))[..., 0]

    @torch.no_grad()
    def choose(self, seen, noise):
        """Sample from its belief, sharpened: plain sampling explores too much for so few rounds."""
        return (3 * self(seen, [seen.shape[1] - 1])[:, 0] + noise).argmax(dim=1).numpy()


def train(batches=40):
    torch.manual_seed(0)
    envs = VectorLastPull(gym.make_vec("FieldBandit-v0", COPIES, instances=range(1000), **PROBLEM))
    learner = Learner()
    optimiser = torch.optim.Adam(learner.parameters(), 0.005)
    for batch in range(batches):
        obs, _ = envs.reset(seed=batch * COPIES)
        seen, best = torch.zeros(COPIES, ROUNDS, obs.shape[1]), torch.zeros(COPIES, ROUNDS).long()
        for t in range(ROUNDS):
            seen[:, t] = torch.from_numpy(obs)
            gumbel = -torch.empty(COPIES, ARMS).exponential_().log()
            obs, _, _, _, info = envs.step(learner.choose(seen[:, : t + 1], gumbel))
            best[:, t] = torch.from_numpy(info["best_arm"])  # for training only
        for copies in torch.arange(COPIES).split(16) * 2:
            rounds = torch.randint(ROUNDS, (32,)).tolist()
            logits = learner(seen[copies], rounds).flatten(0, 1)
            optimiser.zero_grad()
            nn.functional.cross_entropy(logits, best[copies][:, rounds].flatten()).backward()
            optimiser.step()
        if batch % 10 == 0:
            print(f"batch {batch}: regret {info['episode_regret'].mean():.1f}")
    return learner


def on_unseen(learner, count=200):
    def policy(obs, seen, rng):
        row = torch.from_numpy(obs)[None, None]
        seen = row if seen is None else torch.cat([seen, row], dim=1)
        return learner.choose(seen, torch.from_numpy(rng.gumbel(size=ARMS)))[0], seen

    env = gym.make("FieldBandit-v0", instances=range(1000, 1000 + count), **PROBLEM)
    contestants = {"in-context": agents.trained(policy, wrap=LastPull)}
    contestants |= {name: name for name in ("auto", "binned-ucb", "uniform")}
    return agents.compare(env, contestants, seeds=count, n_jobs=1)


if __name__ == "__main__":
    results = on_unseen(train())
    print(results)
    print(results.differences("auto"))
    results.export("in_context.png")
