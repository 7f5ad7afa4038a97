"""Where a subcommand's results go."""

import hashlib
import sys
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any

from covbandit_gym import __version__
from covbandit_gym.files import expanded, write_atomically

SPELLINGS = {"±": "+/-", "µ": "u", "×": "x", "·": "*", "√": "sqrt", "≤": "<=", "≥": ">="}


def spelt_out(error: Any) -> tuple[str, int]:
    """Replace a character that the output's encoding lacks, as a codec's error handler."""
    character = error.object[error.start]
    name = unicodedata.name(character, "")
    spelling = name.split()[-1].lower() if name.startswith("GREEK") else ascii(character)[1:-1]
    return SPELLINGS.get(character, spelling), error.start + 1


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
    from ..running.execution import dismiss_workers
    from ..studies.runs import RunsFailed

    # Nobody chose the default folder, so outdated runs in it are moved aside unasked.
    out, replace = expanded(out or usual), replace or out is None
    try:
        results = study(out=out, n_jobs=jobs, replace=replace, scheduler=scheduler)
    except RunsFailed as failed:
        write_atomically(out / "failures.txt", "\n".join(map("\n".join, failed.failures)).encode())
        if failed.results.agents:
            publish(failed.results, out, figure)
        raise
    dismiss_workers()
    (out / "failures.txt").unlink(missing_ok=True)
    publish(results, out, figure, may_keep=True)


def publish(results: Any, out: Path, figure: str, may_keep: bool = False) -> None:
    """With `may_keep`, files that this command drew from these very results are not drawn again."""
    print(f"\n{results}\n")
    out = expanded(out)
    has_report, mark = hasattr(results, "report"), out / ".published"
    files = [out / f"{figure}.{kind}" for kind in ("png", "svg", "pdf")]
    files += [out / f"table.{kind}" for kind in ("csv", "md", "tex")]
    files += [out / "report.html"] * has_report

    def digest() -> bytes:
        shown = [f"{__version__} {sys.argv[1:]} {results} {results.table().to_csv()}".encode()]
        return hashlib.sha256(b"".join(shown + [path.read_bytes() for path in files])).digest()

    are_there = may_keep and all(path.exists() for path in (mark, *files))
    if not (are_there and mark.read_bytes() == digest()):
        for path in files:
            (results.report if path.suffix == ".html" else results.export)(path)
        write_atomically(mark, digest())
    print(f"Figure: {out / figure}.png (and .svg, .pdf)")
    print(f"Table:  {out / 'table.csv'} (and .md, .tex)")
    if has_report:
        print(f"Report: {files[-1]}")
