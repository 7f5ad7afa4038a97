"""Open a folder that `compare` wrote."""

from pathlib import Path

from covbandit_gym.files import FilePath, expanded

from ..running.store import EXPERIMENT, Store
from .panels import Panels
from .results import Results


def load_results(folder: FilePath) -> Results | Panels:
    """Every run that `compare(..., out=folder)` has stored: `Results`, or else `Panels`.

    Examples:
        >>> _ = agents.compare(agents=["binned-ucb"], seeds=3, horizon=500, n_jobs=1, out="first")
        >>> agents.load_results("first").seeds("binned-ucb")
        [0, 1, 2]
    """
    if not ((folder := expanded(folder)) / EXPERIMENT).exists():
        found = [_results(path.parent) for path in folder.glob(f"*/{EXPERIMENT}")]
        panels = {tuple(r.config["panel"]): r for r in found if r.config.get("panel") and r.agents}
        if panels:
            return Panels({name: panels[place, name] for place, name in sorted(panels)})
    return _results(folder)


def _results(folder: Path) -> Results:
    store = Store(folder)
    config, records = store.experiment(), store.agents()
    return Results(config, records, {r["label"]: store.runs(r["label"]) for r in records})
