"""This driver runs calvera without its Lightning trainer, which costs far more than an update."""

import numpy as np
import torch
from calvera.bandits import LinearTSBandit, NeuralTSBandit
from torch import nn

from benchmarks.peers.batches import in_batches
from benchmarks.peers.features import with_intercept


def _in_blocks(z, n_arms):
    """Return calvera's input, (rows, arms, arms · dim), with each row in its arm's block."""
    return torch.einsum("ab,nd->nabd", torch.eye(n_arms), torch.as_tensor(z)).flatten(2)


def lints(x, rewards, seed, *, width, standardise, batch_share):
    torch.manual_seed(seed)
    z, n_arms = with_intercept(x, standardise), rewards.shape[1]
    model = LinearTSBandit(n_arms * z.shape[1], lazy_uncertainty_update=True)

    def decide(z):
        return model(_in_blocks(z, n_arms))[0].argmax(1).numpy()

    def learn(z, arms, paid):
        chosen = _in_blocks(z, n_arms)[np.arange(len(z)), arms]
        model._perform_update(chosen[:, None], torch.as_tensor(paid).float()[:, None])

    return in_batches(z, (rewards - 0.5) / width, decide, learn, batch_share)  # it has no width


def neural_ts(x, rewards, seed, *, exploration, learning_rate, steps, batch_share, hidden):
    torch.manual_seed(seed)
    z, n_arms = with_intercept(x, standardise=True) * 4, rewards.shape[1]
    network = nn.Sequential(nn.Linear(n_arms * z.shape[1], hidden), nn.ReLU(), nn.Linear(hidden, 1))
    model = NeuralTSBandit(n_arms * z.shape[1], network, exploration_rate=exploration)
    optimiser = torch.optim.Adam(network.parameters(), learning_rate, fused=True)

    def decide(z):  # each gradient goes back through its whole batch, so those are kept small
        parts = _in_blocks(z, n_arms).split(4)
        return torch.cat([model(part)[0].argmax(1) for part in parts]).numpy()

    def learn(z, arms, paid):
        chosen = np.zeros((len(z), n_arms, z.shape[1]), np.float32)
        chosen[np.arange(len(z)), arms] = z
        chosen, paid = torch.as_tensor(chosen).flatten(1), torch.as_tensor(paid).float()
        for rows in torch.randint(len(z), (steps, 128)):
            optimiser.zero_grad()
            nn.functional.mse_loss(network(chosen[rows])[:, 0], paid[rows]).backward()
            optimiser.step()

    return in_batches(z, rewards, decide, learn, batch_share, refits=True)
