"""Which columns of a policy's rows are features, and how it has read them."""

import difflib
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field

from covbandit_gym.tables.cells import name_key
from covbandit_gym.tables.read import matching_keys

NOT_FITTED = "not among the features when its log was fitted"


class Columns(list[str]):
    """The columns are a list of the features' names. Printed, it shows how each is read.

    Attributes:
        readings: for each feature, how it is read, such as "date" or "3 categories".
        left_out: for each other column that the policy has seen, why it is no feature.
    """

    def __init__(self, readings: Mapping[str, str], left_out: Mapping[str, str]) -> None:
        super().__init__(readings)
        self.readings, self.left_out = dict(readings), dict(left_out)

    def __repr__(self) -> str:
        lines = {"columns": self.readings, "left out": self.left_out}
        return "\n".join(
            f"{title}: {', '.join(f'{name} ({how})' for name, how in parts.items()) or 'none'}"
            for title, parts in lines.items()
            if parts or title == "columns"
        )


@dataclass
class Schema:
    """A schema records what the user has said about the columns.

    Attributes:
        required: the columns that every row needs: those of the first log, or else those that
            all rows had up to the first reward.
        excluded: the columns that a `fit` named as no features, each with the reason.
        ignored: other columns that were seen and not kept, each with the reason.
        source: "log" or "rows", after the policy first learnt from one; until then "".
        takes_new: whether a column that first appears in a later decision becomes a feature.
    """

    categorical: list[str]
    numeric: list[str] = field(default_factory=list)
    required: list[str] | None = None
    excluded: dict[str, str] = field(default_factory=dict)
    ignored: dict[str, str] = field(default_factory=dict)
    source: str = ""
    takes_new: bool = True

    def check(self, keys: Iterable[Hashable]) -> None:
        """Refuse a row or a table that lacks a required column."""
        if self.source:
            matching_keys(self.required or (), keys)

    def features_among(self, keys: Iterable[Hashable], known: list[str], kind: str) -> list[str]:
        """Return the names of the columns to keep of a "decision", a "pull" or a "log".

        After a log has set the features, only a decision adds to them. What is seen there was known
        beforehand, while a pull or a log may also hold outcomes.
        """
        self.check(keys := list(keys))
        names = {name_key(key): str(key) for key in keys}
        excluded, old = ({*map(name_key, part)} for part in (self.excluded, known))
        is_open = kind == "decision" or (kind == "pull" and self.source != "log")
        is_open = not self.source or (is_open and self.takes_new)
        for name in self.categorical if not self.source else ():
            if name_key(name) not in names and difflib.get_close_matches(name_key(name), names):
                matching_keys([name], keys)  # it is misspelt rather than still to come
        excluded |= {"probability"} - old
        new = [name for key, name in names.items() if key not in old and key not in excluded]
        if not is_open:
            self.ignored = self.ignored | dict.fromkeys(new, NOT_FITTED)
        return [name for key, name in names.items() if key in old or (is_open and name in new)]

    def note(self, names: list[str]) -> None:
        """Note the features of a row that came before the first reward."""
        if not self.source:
            given = {*map(name_key, names)}
            required = names if self.required is None else self.required
            self.required = [name for name in required if name_key(name) in given]
