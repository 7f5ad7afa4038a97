"""An `rgb_array` frame shows the problem's means with the recent pulls on top."""

from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from ..problem import Problem
from ..stream import draw
from .fonts import fit_fonts
from .portrait import Portrait, arm_colours


class FramePainter:
    """A canvas draws the static background once, and each frame adds only what moves."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        figure = Figure((6.4, 4.0), dpi=100, layout="constrained")
        self.canvas: Any = FigureCanvasAgg(figure)
        self.axes = figure.add_subplot()
        self.portrait = Portrait.of(problem)
        self.colours = arm_colours(problem.n_arms)
        self.artists = self.portrait.draw(self.axes)
        self.dots = self.axes.scatter([], [], s=20, edgecolors="black", linewidths=0.4, zorder=3)
        self.caption = self.axes.set_title(" ", loc="left", fontsize=10)
        if problem.time_varying and self.portrait.kind != "regions":
            times = np.linspace(0, problem.horizon - 1, 17).astype(int)
            values = np.array([Portrait.of(problem, t).values for t in times])
            self.axes.set_ylim(values.min() - 0.05, values.max() + 0.05)
        self.moving = [*(self.artists if problem.time_varying else []), self.dots]
        for artist in self.moving:
            artist.set_animated(True)
        fit_fonts(figure)
        self.canvas.draw()
        self.background = self.canvas.copy_from_bbox(figure.bbox)

    def frame(self, episode: int, t: int, actions: np.ndarray) -> np.ndarray:
        """Draw the picture after `t` pulls of an episode, of which `actions` are the latest."""
        if self.problem.time_varying:
            self._move_means(min(t, self.problem.horizon - 1))
        block = draw(self.problem, episode, t - len(actions), len(actions) + 1)
        obs = self.problem.layout.inner(block.obs[:-1])
        if self.portrait.kind == "levels":
            obs = (obs[:, None] + 0.5) / self.problem.observation_space().n  # type: ignore[attr-defined]
        heights = obs[:, 1] if obs.shape[1] > 1 else block.means[np.arange(len(obs)), actions]
        self.dots.set_offsets(np.column_stack([obs[:, 0], heights]))
        self.dots.set_facecolor(self.colours[actions])
        self.caption.set_text(f"round {t:,}")
        self.canvas.restore_region(self.background)
        for artist in (*self.moving, self.caption):
            self.axes.draw_artist(artist)
        return np.array(self.canvas.buffer_rgba())[..., :3].copy()

    def _move_means(self, t: int) -> None:
        regions = self.portrait.kind == "regions"
        values = Portrait.of(self.problem, t, 64 if regions else 128).values
        if regions:
            self.artists[0].set_data(0.55 + 0.45 * self.colours[values])
        else:
            for line, means in zip(self.artists, values.T, strict=True):
                line.set_ydata(means)


canvas_of = lru_cache(maxsize=4)(FramePainter)
