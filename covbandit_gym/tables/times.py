"""Read dates and durations as seconds."""

import math
import re
import warnings
from datetime import date, datetime, timedelta, timezone
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from .cells import MISSING, CellError, Cells, blocks

DURATION, ISO = "duration", "ISO8601"  # forms, beside those of `strptime`
SPAN = re.compile(r"(-?)(?=.)(?:(\d+) days?,? ?)?(?:\+?(\d+):(\d\d)(?::(\d\d(?:\.\d+)?))?)?")
EPOCH = datetime(1970, 1, 1)
UTC_EPOCH = EPOCH.replace(tzinfo=timezone.utc)
# pandas guesses none of these.
SHORT_DATES = "%d-%b-%y", "%d/%m/%y", "%m/%d/%y", "%d.%m.%y"
OTHER_FORMS = [
    *(day + time for day in SHORT_DATES for time in ("", " %H:%M", " %H:%M:%S")),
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


def since_epoch(moment: date) -> timedelta:
    """Return the time from 1970 to a moment, which is in UTC unless it has a zone."""
    if isinstance(moment, pd.Timestamp):
        moment = moment.to_pydatetime(warn=False)
    if not isinstance(moment, datetime):
        return moment - EPOCH.date()
    return moment - (UTC_EPOCH if moment.tzinfo else EPOCH)


def time_in(text: str, form: str) -> timedelta | None:
    """Return one text's duration or its time since 1970, or None if it lacks this form."""
    try:
        if form == DURATION:
            return _duration(text)
        if form != ISO:
            return since_epoch(datetime.strptime(text, form))
        return since_epoch(datetime.fromisoformat(text.replace("Z", "+00:00")))
    except (ValueError, OverflowError):
        return None


def seconds_in(texts: pd.Series, form: str) -> np.ndarray:
    """Return each text's seconds, or NaN where it does not have this form."""
    seconds = np.full(len(texts), np.nan)
    for block in blocks(len(texts)) if form != DURATION else ():
        times: Any = pd.to_datetime(
            texts[block], format=form, utc=True, errors="coerce", cache=False
        )
        seconds[block] = typed_seconds(times)[0]  # type: ignore[index]
    unread = np.flatnonzero(np.isnan(seconds))  # pandas 2 reads no date after the year 2262
    for index, text in zip(unread, texts.iloc[unread].tolist(), strict=True):
        span = time_in(text, form)
        seconds[index] = math.nan if span is None else span.total_seconds()
    return seconds


def forms_of(texts: pd.Series) -> list[str]:
    """Return the forms that these texts may have, if they are times."""
    return list(dict.fromkeys([ISO, DURATION, *_guesses(texts), *OTHER_FORMS]))


def read_times(cells: Cells) -> tuple[np.ndarray, str] | None:
    """Return the seconds of each text and the form that all have, if they are times."""
    is_missing = cells.are_among(MISSING)
    texts, found = cells.texts[~is_missing], {}
    if texts.empty or not re.search(r"\d", texts.iloc[0]):
        return None
    for form in forms_of(texts):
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


def _duration(text: str) -> timedelta | None:
    """Read 1:30 or -1 days +23:00:00. The sign belongs to the days, if there are any."""
    if not (match := SPAN.fullmatch(text)):
        return None
    sign, days, hours, minutes, seconds = match.groups("")
    clock = 3600 * int(hours or 0) + 60 * int(minutes or 0) + float(seconds or 0)
    return timedelta(int(sign + days), clock) if days else timedelta(0, -clock if sign else clock)


def _guesses(texts: pd.Series) -> list[str]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # on `dayfirst`, of which both are tried
        sample = texts[:: 1 + len(texts) // 4]
        forms = [guess_datetime_format(text, first) for text in sample for first in (False, True)]
    return [form for form in forms if form and "%Y" in form and form[:2] + form[3:5] != "%Y%d"]
