"""Open a folder that `compare` wrote."""

import os
from pathlib import Path
from typing import Any

from ..running.store import EXPERIMENT, Store
from .panels import Panels
from .results import Results


def load_results(folder: str | os.PathLike[str]) -> Any:
    """Every run that `compare(..., out=folder)` has stored: `Results`, or else `Panels`."""
    if not (Path(folder) / EXPERIMENT).exists():
        found = [_results(path.parent) for path in Path(folder).glob(f"*/{EXPERIMENT}")]
        panels = {tuple(r.config["panel"]): r for r in found if r.config.get("panel") and r.agents}
        if panels:
            return Panels({name: panels[place, name] for place, name in sorted(panels)})
    return _results(Path(folder))


def _results(folder: Path) -> Results:
    store = Store(folder)
    config, records = store.experiment(), store.agents()
    return Results(config, records, {r["label"]: store.runs(r["label"]) for r in records})
