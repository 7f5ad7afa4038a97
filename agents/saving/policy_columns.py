"""Migrate the columns of a policy that kept each cell as one number: a value, or a code."""

from typing import Any

import numpy as np
import pandas as pd

from covbandit_gym.tables.cells import FEW, normalised
from covbandit_gym.tables.columns import Categories, Numbers
from covbandit_gym.tables.encoder import Encoder
from covbandit_gym.tables.inference import Column
from covbandit_gym.tables.ranges import count_distinct
from covbandit_gym.tables.times import DURATION

NUMBER, MISSING, CATEGORY, PAIR = range(4)  # the kinds of the stored embedding's coordinates


def upgraded_columns(
    columns: dict[str, Any], embedding: tuple[np.ndarray, ...], values: np.ndarray
) -> tuple[pd.DataFrame, Encoder]:
    """Return the rows that `values` stood for, and an encoder that gives the embedding's points."""
    cells, kinds = {}, list[Column]()
    declared = set(map(normalised, columns["categorical"]))
    for index, saved in enumerate(columns["each"] if len(values) else ()):
        name, column, known = saved["name"], values[:, index], saved["codes"] or {}
        forms, codes, lows, widths = (part[embedding[0] == index] for part in embedding[1:])
        texts = [_text(key) for key in sorted(known, key=known.__getitem__)]
        cells[name] = _categories(column, texts) if texts else _numbers(column, saved["numbers"])
        if forms[0] == NUMBER:  # also for a column that was empty when the embedding was made
            low, high, median = map(float, (lows[0], lows[0] + widths[0], codes[0]))
            fields = {"name": name, "low": low, "high": high, "median": median}
            fields |= {"flags_gaps": len(forms) > 1}
            kind = Numbers(**(saved["numbers"] or {}) | fields)
            # Decoded amounts have lost their unit, so they could not serve as categories.
            kind.is_open = bool(texts) or (count_distinct(column) <= FEW and not kind.unit)
            kinds.append(kind)
        else:
            is_pair = forms[0] == PAIR
            categories = texts[:2] if is_pair else [texts[int(code)] for code in codes]
            # A code such as 007 was kept as the number 7, so its later rows must match that.
            are_words = [isinstance(key, str) for key in known if key != ""]
            is_open = normalised(name) not in declared and any(are_words)
            kinds.append(
                Categories(name, categories, all(are_words), 1 if is_pair else None, is_open)
            )
    return pd.DataFrame(cells, pd.RangeIndex(len(values))), Encoder(kinds)


def _text(key: str | float) -> str:
    return key if isinstance(key, str) else str(int(key) if key.is_integer() else key)


def _categories(codes: np.ndarray, texts: list[str]) -> pd.Series:
    cells = np.array([*(text or None for text in texts), None], object)
    return pd.Series(cells[np.nan_to_num(codes, nan=-1).astype(int)], dtype=object)


def _numbers(values: np.ndarray, saved: dict[str, Any] | None) -> np.ndarray:
    if not (form := saved and saved["time_form"]):
        return values
    return np.round(values * 1e6).astype("m8[us]" if form == DURATION else "M8[us]")
