"""Read dates and durations as seconds."""

import re
import warnings
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from .cells import MISSING, CellError, Cells

DURATION, ISO = "duration", "ISO8601"  # forms, beside those of `strptime`
CLOCK = r"-?(?:\d+ days?,? ?)?\+?\d+:\d\d(?::\d\d(?:\.\d+)?)?"
# pandas guesses none of these.
SHORT_DATES = "%d-%b-%y", "%d/%m/%y", "%m/%d/%y", "%d.%m.%y"
OTHER_FORMS = [
    *(date + time for date in SHORT_DATES for time in ("", " %H:%M", " %H:%M:%S")),
    *("%b-%y", "%b %Y", "%I:%M %p"),
]


def typed_seconds(column: pd.Series) -> tuple[np.ndarray, str] | None:
    """Return the seconds and the form of a column whose dtype is one of time."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    form = DURATION
    if column.dtype.kind == "M":
        column, form = pd.to_datetime(column, utc=True) - pd.Timestamp(0, unit="s", tz="UTC"), ISO
    if column.dtype.kind != "m":
        return None
    return column.dt.total_seconds().to_numpy(np.float64, na_value=np.nan), form


def seconds_in(texts: pd.Series, form: str) -> np.ndarray:
    """Return each text's seconds, or NaN where it does not have this form."""
    times: Any
    if form == DURATION:
        whole = texts.str.replace(r"^(\d+:\d\d)$", r"\1:00", regex=True)
        is_one = whole.str.fullmatch(rf"{CLOCK}|-?\d+ days?")
        times = pd.to_timedelta(whole.where(is_one), errors="coerce")
    else:
        times = pd.to_datetime(texts, format=form, utc=True, errors="coerce")
    return typed_seconds(times)[0]  # type: ignore[index]


def read_times(cells: Cells) -> tuple[np.ndarray, str] | None:
    """Return the seconds of each text and the form that all have, if they are times."""
    is_missing = cells.are_among(MISSING)
    texts, found = cells.texts[~is_missing], {}
    if texts.empty or not re.search(r"\d", texts.iloc[0]):
        return None
    for form in dict.fromkeys([ISO, DURATION, *_guesses(texts), *OTHER_FORMS]):
        if np.isnan(seconds_in(texts[:1], form)[0]):
            continue
        if not np.isnan((seconds := seconds_in(cells.texts, form))[~is_missing]).any():
            if form in (ISO, DURATION):
                return seconds, form
            found[form] = seconds
    for first, other in pairwise(found.values()):
        if (differs := (first != other) & ~is_missing).any():
            raise CellError(
                cells.first(differs),
                "where the day and the month could be either way round; "
                "write the dates as 2024-12-31",
                "Or name the column in categorical= or drop=",
            )
    return next(((seconds, form) for form, seconds in found.items()), None)


def _guesses(texts: pd.Series) -> list[str]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # on `dayfirst`, of which both are tried
        sample = texts[:: 1 + len(texts) // 4]
        forms = [guess_datetime_format(text, first) for text in sample for first in (False, True)]
    return [form for form in forms if form and "%Y" in form and form[:2] + form[3:5] != "%Y%d"]
