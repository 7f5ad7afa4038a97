"""Run the Python blocks of Markdown pages, each page as one script in an empty folder.

A block whose first line is like `# Needs the sb3 extra.` is left out under --plain.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

NEEDS_EXTRA = re.compile(r"# Needs the \w+ extra")


def script_of(page: Path, plain: bool) -> str:
    blocks = re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    return "\n".join(block for block in blocks if not (plain and NEEDS_EXTRA.match(block)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="+", type=Path)
    parser.add_argument("--plain", action="store_true", help="for an install without extras")
    args = parser.parse_args()
    for page in args.pages:
        print(f"== {page.name}", flush=True)
        if not (script := script_of(page, args.plain)):
            sys.exit(f"{page} has no code to run")
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "page.py").write_text(script, "utf-8")
            if subprocess.run([sys.executable, "page.py"], cwd=folder).returncode:
                sys.exit(f"the code of {page} failed")


if __name__ == "__main__":
    main()
