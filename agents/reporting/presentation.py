"""Every kind of result has a table and a figure, and can write both to files."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import pandas as pd

from covbandit_gym import arguments
from covbandit_gym.files import FilePath, expanded, write_atomically

from . import tables

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.typing import ColorType

    from .canvas import Canvas

FIGURE_FORMATS = (".png", ".svg", ".pdf")
REFERENCE_MARK = " (reference)"


class Presentable(ABC):
    """Results derive from this class, for a table and a figure. Printing shows the `summary`."""

    @abstractmethod
    def table(self) -> pd.DataFrame:
        """Return the results as a table of numbers."""

    @abstractmethod
    def summary(self) -> pd.DataFrame:
        """Return the table as text, rounded for reading."""

    @abstractmethod
    def draw(self, canvas: "Canvas") -> None: ...

    def notes(self) -> list[str]:
        """Return the notes that are printed under the table."""
        return []

    def plot(
        self,
        path: FilePath | None = None,
        *,
        ax: "Axes | Iterable[Axes] | Mapping[str, Axes] | None" = None,
        log: bool | Literal["x", "y"] = False,
        colors: "ColorType | Iterable[ColorType] | Mapping[str, ColorType] | None" = None,
        size: tuple[float, float] | None = None,
    ) -> "Figure":
        """Write the figure to a PNG, SVG or PDF file; with no path, open it in pyplot.

        Args:
            ax: your axes, or an array with one for each panel. Their colours and style are kept.
            log: True for logarithmic scales, or "x" or "y" for one.
            colors: a dict from agents to colours, or a list.
            size: of a new figure, in inches.

        Examples:
            >>> results = agents.compare(agents=["binned-ucb"], seeds=2, horizon=200, n_jobs=1)
            >>> figure = results.plot("regret.pdf", log=True)
            >>> figure.axes[0].get_yscale()
            'log'
        """
        from covbandit_gym.drawing.fonts import fit_fonts

        from .canvas import SIZE, Canvas, axes_in, new_figure, save_figure

        if path is not None:
            arguments.one_of("the figure's suffix", Path(path).suffix.lower(), FIGURE_FORMATS)
        if ax is None:
            figure = new_figure(*size or SIZE, path is None)
        elif size is None:
            figure = axes_in(ax)[0].figure.figure  # through any subfigure
        else:
            raise ValueError("size is for a new figure; with ax, size your own")
        self.draw(Canvas(figure, ax, log, colors, is_fixed=size is not None))
        if path is None:
            fit_fonts(figure)
        else:
            save_figure(figure, Path(path))
        return figure

    def export(self, path: FilePath) -> Path:
        """Write the table (.csv, .md, .tex) or the figure (.png, .svg, .pdf).

        Examples:
            >>> results = agents.compare(agents=["binned-ucb"], seeds=3, horizon=2000, n_jobs=1)
            >>> pd.read_csv(results.export("regret.csv"))[["agent", "regret"]].round()
                    agent  regret
            0  binned-ucb   121.0
        """
        path = expanded(path)
        formats = (".csv", ".md", ".tex", *FIGURE_FORMATS)
        suffix = arguments.one_of("the file's suffix", path.suffix.lower(), formats)
        if suffix in FIGURE_FORMATS:
            self.plot(path)
            return path
        writer = {".csv": tables.csv, ".md": tables.markdown, ".tex": tables.latex}[suffix]
        text = writer(self.table() if suffix == ".csv" else self.summary())
        return write_atomically(path, text.encode())

    def __str__(self) -> str:
        return "\n\n".join([tables.plain(self.summary()), *self.notes()])

    __repr__ = __str__
