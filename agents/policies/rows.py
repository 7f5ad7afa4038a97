"""Many rows to decide on, in any form."""

from typing import Any

import pandas as pd

from covbandit_gym.tables.read import read_table

from .columns import Columns


def table_of(rows: Any, columns: Columns) -> pd.DataFrame:
    """From a DataFrame, a list of dicts or a path."""
    names = [column.name for column in columns.each]
    if isinstance(rows, list):
        for row in rows:
            columns.check_keys(list(row))
        rows = pd.DataFrame(rows, columns=None if rows else names)
    return read_table(rows, names, columns.text, are_new=True)
