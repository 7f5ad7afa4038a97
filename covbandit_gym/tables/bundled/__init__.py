"""Eleven public classification tables are bundled. README.md beside them has the credits."""

from pathlib import Path

import pandas as pd

from ... import arguments

FOLDER = Path(__file__).parent
TABLE_NAMES = tuple(sorted(path.name.partition(".")[0] for path in FOLDER.glob("*.csv.xz")))
"""These are the bundled tables' names, in alphabetical order."""
LABEL = "label"


def path_of(name: str) -> Path:
    return FOLDER / f"{arguments.one_of('name', name, TABLE_NAMES)}.csv.xz"


def bundled_table(name: str) -> pd.DataFrame:
    """Read one of the tables in `TABLE_NAMES`, with the class in the column `label`.

    Examples:
        >>> from covbandit_gym.tables import bundled_table
        >>> table = bundled_table("adult")
        >>> table.shape, table["label"].value_counts().to_dict()
        ((32561, 15), {'<=50K': 24720, '>50K': 7841})
    """
    table = pd.read_csv(path_of(name), keep_default_na=False, na_values=[""])
    return table.replace({LABEL: {r"\s+$": ""}}, regex=True)  # as in vehicle's "bus "
