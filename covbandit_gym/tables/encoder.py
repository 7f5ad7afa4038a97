"""An encoder maps rows in real units to points of the unit cube, and can be saved."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from .. import arguments
from ..files import FilePath, expanded, write_atomically
from .cells import Cell, blocks, distinct_cells, name_key, normalised
from .columns import Categories, Numbers, finite, misfit
from .growing import EMPTY, Rules, inferred_column, within
from .identifiers import refuse_identifier
from .inference import Column, fitted_columns
from .lists import Tags, Vectors, is_blank
from .numerals import mark_of, marks_in_doubt
from .outcomes import classes_of
from .read import Names, Rows, Table, find_columns, listed, read_table
from .values import items_of

FORMAT, VERSION = "covbandit encoder", 2
KINDS = {"numbers": Numbers, "categories": Categories, "tags": Tags, "vectors": Vectors}
MAX_DIM = 1024  # the most that the default agent takes
TOO_LARGE = "Use fewer rows or columns."
ADVICE = "For codes, make the Policy with categorical="


@dataclass
class Encoder:
    """An encoder turns a table's rows into points of the unit cube.

    It is made by `Encoder.fit`, by `Encoder.load`, or by `DatasetBandit-v0` as `problem.encoder`.

    Attributes:
        classes: the label's classes, in the order of the arms; None if fitted without a label.
        left_out: for each column that `inferred` did not use, the reason.

    Examples:
        >>> env = gym.make("DatasetBandit-v0", name="vehicle")
        >>> encoder = env.unwrapped.problem.encoder
        >>> len(encoder.feature_names), encoder.classes
        (18, ['bus', 'opel', 'saab', 'van'])
    """

    columns: list[Column]
    classes: list[str] | None = None
    left_out: dict[str, str] = field(default_factory=dict)

    @classmethod
    def fit(
        cls,
        data: Table,
        label: str | None = None,
        drop: Names = (),
        categorical: Names = (),
        numeric: Names = (),
        decimal: str | None = None,
        encoding: str | None = None,
    ) -> "Encoder":
        """Fit an encoder to a table. The arguments are those of `DatasetBandit-v0`.

        Examples:
            >>> from covbandit_gym.tables import Encoder
            >>> table = pd.DataFrame({"age": [20, None, 60], "city": ["Lyon", "Oslo", "Lyon"]})
            >>> Encoder.fit(table).feature_names
            ['age', 'age is missing', 'city = Lyon', 'city = Oslo']
        """
        labels = [] if label is None else [label]
        text = [*labels, *listed("categorical", categorical)]
        frame = read_table(data, labels, text, decimal, encoding)
        labels = find_columns(frame, "label", labels)
        known = classes_of(frame[labels[0]]) if labels else (None, None)
        return cls.fitted_with_features(frame, labels, drop, categorical, numeric, *known)[0]

    @classmethod
    def fitted_with_features(
        cls,
        frame: pd.DataFrame,
        outcomes: list[str],
        drop: Names,
        categorical: Names,
        numeric: Names,
        labels: np.ndarray | None = None,
        classes: list[str] | None = None,
    ) -> tuple["Encoder", np.ndarray]:
        """Fit an encoder to a result of `read_table`, and return it with the encoded rows."""
        left_out = [*outcomes, *find_columns(frame, "drop", drop)]
        columns = [frame[name] for name in frame if name not in left_out]
        if not columns:
            raise ValueError("data has no column of features")
        kinds = find_columns(frame, "categorical", categorical)
        if both := set(kinds) & set(numbers := find_columns(frame, "numeric", numeric)):
            raise ValueError(f"column {min(both)!r} is in both categorical and numeric")
        fitted = list(fitted_columns(columns, kinds, numbers, frame.attrs["decimal"]))
        for column, values in fitted:
            is_number = isinstance(column, Numbers) and not column.time_form
            if is_number and column.name not in numbers:  # a lone column must be the feature meant
                refuse_identifier(column.name, values, labels if len(fitted) > 1 else None)
        encoder = cls([column for column, _ in fitted], classes)
        arguments.table_fits("data", len(frame) * encoder.dim // 8, TOO_LARGE)
        return encoder, encoder._encoded([values for _, values in fitted], len(frame))

    @classmethod
    def inferred(
        cls,
        frame: pd.DataFrame,
        categorical: Names = (),
        numeric: Names = (),
        previous: "Encoder | None" = None,
        strict: bool = False,
        max_dim: int = MAX_DIM,
    ) -> "Encoder":
        """Infer an encoder from data that are still growing, as a policy's are.

        A column whose kind the rows have not settled is read in the best way so far. One that looks
        like an identifier is left out, until further rows show otherwise.

        Args:
            frame: all the rows so far. It may have no rows or no columns.
            categorical, numeric: as for `fit`, but these columns need not have appeared yet.
            previous: the encoder of the earlier rows. The kinds that it had settled stay.
            strict: refuse flawed numbers and identifiers, as `fit` does.
            max_dim: the widest columns share coordinates, so that all fit in this many.

        Examples:
            >>> from covbandit_gym.tables import Encoder
            >>> rows = pd.DataFrame({"income": ["unknown", 900, 1200], "tags": [["a"], [], ["b"]]})
            >>> Encoder.inferred(rows).readings
            {'income': 'number so far', 'tags': '2 tags'}
        """
        frame, declared = frame.rename(columns=str), []
        for argument, names in ("categorical", categorical), ("numeric", numeric):
            names = find_columns(frame, argument, names) if strict else listed(argument, names)
            declared.append(set(map(normalised, names)))
        if both := declared[0] & declared[1]:
            raise ValueError(f"column {min(both)!r} is in both categorical and numeric")
        earlier = {column.name: column for column in previous.columns} if previous else {}
        decimal, found = frame.attrs.get("decimal"), {}
        shown = decimal or mark_of(column for _, column in frame.items())
        for name, column in frame.items():
            is_categorical, is_numeric = (normalised(name) in names for names in declared)
            rules = Rules(is_categorical, is_numeric, decimal, shown, strict)
            found[name] = inferred_column(column, earlier.get(name), rules)
        columns = [column for column in found.values() if not isinstance(column, str)]
        reasons = {name: reason for name, reason in found.items() if isinstance(reason, str)}
        return cls(within(columns, frame, max_dim), None, reasons)

    @property
    def feature_names(self) -> list[str]:
        """The feature names label the coordinates that `transform` gives."""
        return [name for column in self.columns for name in column.names] or ["constant"]

    @cached_property
    def dim(self) -> int:
        """The dimension is the number of coordinates. With no columns, there is one constant."""
        return max(self._edges[-1], 1)

    @property
    def readings(self) -> dict[str, str]:
        """The readings say how each column is read, such as "date" or "3 categories"."""
        return {column.name: column.reading for column in self.columns}

    @property
    def sources(self) -> np.ndarray:
        """The sources give each coordinate's column, as an index in `readings`, or -1 for none."""
        sources = np.repeat(np.arange(len(self.columns)), np.diff(self._edges))
        return sources if len(sources) else np.array([-1])

    @property
    def text_columns(self) -> list[str]:
        return [column.name for column in self.columns if isinstance(column, Categories | Tags)]

    def transform(
        self,
        rows: Table | Rows | Mapping[str, object] | pd.Series,
        decimal: str | None = None,
        encoding: str | None = None,
    ) -> np.ndarray:
        """Encode rows as float32 points of the unit cube.

        A DataFrame, a path or a list of dicts gives shape (rows, dim), and one dict gives (dim,).
        Other columns are ignored. A missing value, new category or value out of range is no error.
        A file's empty rows are skipped. `decimal` is needed only where neither these rows nor
        those that were fitted settle the mark.

        Examples:
            >>> from covbandit_gym.tables import Encoder
            >>> table = pd.DataFrame({"age": [20, 45, 60], "city": ["Lyon", "Oslo", "Lyon"]})
            >>> rows = [{"age": 30, "city": "Oslo"}, {"age": 99, "city": "Paris"}]
            >>> Encoder.fit(table).transform(rows).tolist()
            [[0.25, 0.0, 1.0], [1.0, 0.0, 0.0]]
        """
        if isinstance(rows, Mapping | pd.Series):
            return np.asarray(self.transform([dict(rows)], decimal)[0])
        names = [column.name for column in self.columns]
        frame = read_table(rows, names, self.text_columns, decimal, encoding, are_new=True)
        given = [frame[name] for name in find_columns(frame, "the encoder", names)]
        arguments.table_fits("data", len(frame) * self.dim // 8, TOO_LARGE)
        values = self._read(given, frame.attrs["decimal"], check=True)
        for column, cells, read in zip(self.columns, given, values, strict=True):
            if isinstance(column, Numbers):
                finite(cells, read)
        return self._encoded(values, len(frame))

    def point(self, row: Mapping[Any, Any], check: bool = True) -> np.ndarray:
        """Encode one row quickly. An absent column is missing, and infinity counts as the edge.

        Args:
            check: refuse a cell that does not suit its column's settled kind. Otherwise such a
                cell counts as missing.
        """
        point = np.zeros(self.dim, np.float32)
        for column, cell, start in zip(self.columns, self._cells(row), self._edges, strict=False):
            if not column.put(cell, point, start) and check and not column.is_open:
                raise misfit(Cell(column.name, str(cell), None), column.expected, ADVICE)
        return point

    def points(self, frame: pd.DataFrame, check: bool = True) -> np.ndarray:
        """Encode each row of a DataFrame as `point` does."""
        values = self._read(self._given(frame), frame.attrs.get("decimal"), check)
        return self._encoded(values, len(frame))

    def is_novel(self, row: Mapping[Any, Any]) -> bool:
        """Return whether the row has a cell that only a newly inferred encoder could represent."""
        for column, cell in zip(self.columns, self._cells(row), strict=True):
            if column.is_novel(cell):
                return True
        return any(_has_value(row[key]) for key in self._unknown(row))

    def count_novel(self, frame: pd.DataFrame) -> int:
        """Count the rows of a DataFrame that are novel."""
        are_novel = np.zeros(len(frame), bool)
        for column, given in zip(self.columns, self._given(frame), strict=True):
            are_novel |= (
                column.are_novel(given)
                if isinstance(column, Numbers)
                else _each(column.is_novel, given)
            )
        for key in self._unknown(frame):
            are_novel |= _each(_has_value, frame[key])
        return int(are_novel.sum())

    def differs(self, other: "Encoder") -> bool:
        """Return whether the other encoder's points differ enough to be worth learning anew."""
        ours, theirs = ([(c.name, type(c)) for c in each.columns] for each in (self, other))
        pairs: Any = zip(self.columns, other.columns, strict=True)
        return ours != theirs or any(old.differs(new) for old, new in pairs)

    def updated(self, new: "Encoder") -> "Encoder":
        """Return these coordinates, with what an encoder that does not differ has found out."""
        pairs: Any = zip(self.columns, new.columns, strict=True)
        return replace(new, columns=[old.updated(column) for old, column in pairs])

    def snapshot(self) -> dict[str, Any]:
        """Return the encoder as plain data, which `restored` takes."""
        columns = [{"kind": type(c).__name__.lower()} | asdict(c) for c in self.columns]
        return {"classes": self.classes, "columns": columns, "left_out": dict(self.left_out)}

    @classmethod
    def restored(cls, saved: Mapping[str, Any]) -> "Encoder":
        """Return the encoder that `snapshot` described."""
        columns = [KINDS[fields.pop("kind")](**fields) for fields in map(dict, saved["columns"])]
        return cls(columns, saved["classes"], saved.get("left_out", {}))

    def save(self, path: FilePath) -> None:
        """Write the encoder to a JSON file.

        Examples:
            >>> from covbandit_gym.tables import Encoder
            >>> Encoder.fit(pd.DataFrame({"age": [20, 45, 60]})).save("encoder.json")
            >>> Encoder.load("encoder.json").transform({"age": 30}).tolist()
            [0.25]
        """
        content = {"format": FORMAT, "version": VERSION} | self.snapshot()
        write_atomically(path, json.dumps(content, indent=1).encode())

    @classmethod
    def load(cls, path: FilePath) -> "Encoder":
        """Read an encoder from a file that `save` wrote."""
        text = expanded(path).read_bytes()
        try:
            content = json.loads(text)
            if content["format"] != FORMAT or content["version"] not in (1, VERSION):
                raise ValueError(f"it is version {content['version']} of {content['format']!r}")
            return cls.restored(content)
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is not an encoder that this release reads: {error}") from None

    @cached_property
    def _edges(self) -> list[int]:
        return [0, *accumulate(len(column.names) for column in self.columns)]

    @cached_property
    def _known(self) -> set[str]:
        """The known names are those of columns that had values, as they are and normalised."""
        names = {*self.readings, *(name for name, why in self.left_out.items() if why != EMPTY)}
        return names | set(map(normalised, names))

    def _unknown(self, keys: Iterable[Any]) -> list[Any]:
        known = self._known
        return [key for key in keys if key not in known and name_key(key) not in known]

    def _cells(self, row: Any) -> list[Any]:
        """Return each column's cell in a row, or its Series in a DataFrame; None if absent."""
        cells = [row.get(column.name, ...) for column in self.columns]
        for cell in cells:
            if cell is ...:
                loose = {name_key(key): value for key, value in row.items()}
                pairs = zip(self.columns, cells, strict=True)
                return [loose.get(name_key(c.name)) if v is ... else v for c, v in pairs]
        return cells

    def _given(self, frame: pd.DataFrame) -> list[pd.Series]:
        absent = pd.Series(np.nan, frame.index)
        return [absent if given is None else given for given in self._cells(frame)]

    def _read(self, given: list[pd.Series], decimal: str | None, check: bool) -> list[np.ndarray]:
        """Read the columns. Unless it is given, the decimal mark is the one that they show."""
        pairs = list(zip(self.columns, given, strict=True))
        amounts = [g for c, g in pairs if isinstance(c, Numbers) and not c.time_form]
        marks = {} if decimal else marks_in_doubt(amounts)
        return [c.read(g, marks.get(g.name, decimal), check and not c.is_open) for c, g in pairs]

    def _encoded(self, values: list[np.ndarray], rows: int) -> np.ndarray:
        features, edges = np.zeros((rows, self.dim), np.float32), self._edges
        for part in blocks(rows):
            for column, read, *ends in zip(self.columns, values, edges, edges[1:], strict=False):
                column.encode(read[part], features[part, slice(*ends)])
        return features


def _has_value(cell: object) -> bool:
    return not is_blank(cell, items_of(cell))


def _each(test: Callable[[object], bool], column: pd.Series) -> np.ndarray:
    codes, cells = distinct_cells(column)
    return np.asarray(np.array([test(cell) for cell in cells], bool)[codes])
