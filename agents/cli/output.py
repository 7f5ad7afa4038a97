"""Where a subcommand's results go."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any


def default_folder(command: str, *options: Any) -> Path:
    """The same command finds its folder again."""
    return Path("runs") / f"{command}-{hashlib.sha256(repr(options).encode()).hexdigest()[:8]}"


def conduct(
    study: Callable[..., Any],
    figure: str,
    out: Path | None,
    usual: Path,
    jobs: int,
    replace: bool,
    scheduler: str | None,
) -> None:
    from ..studies.conduct import RunsFailed

    # Nobody chose the default folder, so outdated runs in it are moved aside unasked.
    out, replace = out or usual, replace or out is None
    try:
        results = study(out=out, n_jobs=jobs, replace=replace, scheduler=scheduler)
    except RunsFailed as failed:
        (out / "failures.txt").write_text("\n".join(map("\n".join, failed.failures)), "utf-8")
        if failed.results.agents:
            publish(failed.results, out, figure)
        raise
    (out / "failures.txt").unlink(missing_ok=True)
    publish(results, out, figure)


def publish(results: Any, out: Path, figure: str) -> None:
    print(f"\n{results}\n")
    for name in (
        f"{figure}.png",
        f"{figure}.svg",
        f"{figure}.pdf",
        "table.csv",
        "table.md",
        "table.tex",
    ):
        results.export(out / name)
    print(f"Figure: {out / figure}.png (and .svg, .pdf)")
    print(f"Table:  {out / 'table.csv'} (and .md, .tex)")
    if hasattr(results, "report"):
        print(f"Report: {results.report(out / 'report.html')}")
