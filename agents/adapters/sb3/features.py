"""Random Fourier features: a small network learns wiggly means far sooner from them."""

import math

import torch
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor


class FourierFeatures(BaseFeaturesExtractor):
    """The features of x are [2x - 1, sin(xW), cos(xW)], with W drawn from N(0, scale²)."""

    frequencies: torch.Tensor

    def __init__(self, space: spaces.Box, columns: int = 16, scale: float | None = None) -> None:
        dim = space.shape[0]
        super().__init__(space, dim + 2 * columns)
        if scale is None:  # beyond two dimensions, keep the phases' spread from growing
            scale = 2 * math.pi * min(1, 2 / dim)
        self.register_buffer("frequencies", scale * torch.randn(dim, columns))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        phases = x @ self.frequencies
        return torch.cat([2 * x - 1, phases.sin(), phases.cos()], dim=1)
