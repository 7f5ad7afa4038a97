"""An encoder maps rows in real units to points of the unit cube, and can be saved."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from .. import arguments
from ..files import FilePath, expanded, write_atomically
from .cells import Cells
from .columns import Categories, Numbers
from .identifiers import refuse_identifier
from .inference import fitted_columns
from .numerals import shown_mark
from .outcomes import classes_of
from .read import Names, Rows, Table, find_columns, listed, read_table

FORMAT, VERSION = "covbandit encoder", 1
KINDS = {"numbers": Numbers, "categories": Categories}
BLOCK = 8192  # rows encoded at once, so that they stay in the processor's cache


@dataclass
class Encoder:
    """An encoder turns a table's rows into points of the unit cube.

    It is made by `Encoder.fit`, by `Encoder.load`, or by `DatasetBandit-v0` as `problem.encoder`.

    Attributes:
        classes: the label's classes, in the order of the arms; None if fitted without a label.

    Examples:
        >>> env = gym.make("DatasetBandit-v0", name="vehicle")
        >>> encoder = env.unwrapped.problem.encoder
        >>> len(encoder.feature_names), encoder.classes
        (18, ['bus', 'opel', 'saab', 'van'])
    """

    columns: list[Numbers | Categories]
    classes: list[str] | None = None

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
        return encoder, encoder._encoded((values for _, values in fitted), len(frame))

    @property
    def feature_names(self) -> list[str]:
        """The feature names label the coordinates that `transform` gives."""
        return [name for column in self.columns for name in column.names]

    @property
    def text_columns(self) -> list[str]:
        return [column.name for column in self.columns if isinstance(column, Categories)]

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
        pairs = list(zip(self.columns, given, strict=True))
        written = [g for c, g in pairs if isinstance(c, Numbers) and g.dtype.kind in "OU"]
        decimal = frame.attrs["decimal"] or shown_mark(map(Cells.of, written))
        return self._encoded((column.read(g, decimal) for column, g in pairs), len(frame))

    def save(self, path: FilePath) -> None:
        """Write the encoder to a JSON file.

        Examples:
            >>> from covbandit_gym.tables import Encoder
            >>> Encoder.fit(pd.DataFrame({"age": [20, 45, 60]})).save("encoder.json")
            >>> Encoder.load("encoder.json").transform({"age": 30}).tolist()
            [0.25]
        """
        columns = [{"kind": type(c).__name__.lower()} | asdict(c) for c in self.columns]
        content = {"format": FORMAT, "version": VERSION, "classes": self.classes}
        write_atomically(path, json.dumps(content | {"columns": columns}, indent=1).encode())

    @classmethod
    def load(cls, path: FilePath) -> "Encoder":
        """Read an encoder from a file that `save` wrote."""
        text = expanded(path).read_bytes()
        try:
            content = json.loads(text)
            if (content["format"], content["version"]) != (FORMAT, VERSION):
                raise ValueError(f"it is version {content['version']} of {content['format']!r}")
            return cls([KINDS[c.pop("kind")](**c) for c in content["columns"]], content["classes"])
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is not an encoder that this release reads: {error}") from None

    def _encoded(self, values: Iterable[np.ndarray], rows: int) -> np.ndarray:
        edges = np.cumsum([0, *(len(column.names) for column in self.columns)])
        arguments.table_fits("data", rows * edges[-1] // 8, "Use fewer rows or columns.")
        features, parts = np.empty((rows, edges[-1]), np.float32), list(values)
        for start in range(0, rows, BLOCK):
            block = np.empty((edges[-1], min(BLOCK, rows - start)), np.float32)
            for column, read, *ends in zip(self.columns, parts, edges, edges[1:], strict=False):
                column.encode(read[start : start + BLOCK], block[slice(*ends)])
            features[start : start + BLOCK] = block.T
        return features
