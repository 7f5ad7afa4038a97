"""A row store gives back the cells that it was given, and keys that a CSV file does not change."""

import copy
import datetime
import decimal
import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from agents.policies.rows import RowStore
from agents.saving.values import ValueReader, ValueWriter
from covbandit_gym.tables import Encoder
from covbandit_gym.tables.read import read_table

ALL = slice(None)
NOON = datetime.datetime(2024, 4, 1, 12, 0, 0, 1)
CELLS = [41, 0.1, 2**63 - 1, 2**70, True, "007", "", None, ("a", "b"), (1, 2), -np.inf]
CELLS += [NOON, NOON.date(), datetime.datetime.max, datetime.timedelta(-3, 5)]
CELLS += [NOON.replace(tzinfo=datetime.timezone(datetime.timedelta(hours=2)))]
FRAME = pd.DataFrame(
    {
        "count": pd.array([41, None, 2**60 + 1], "Int64"),
        "whole": [41.0, np.nan, -3.0],
        "share": np.float32([0.1, 1e-7, 2 / 3]),
        "flag": [True, False, True],
        "maybe": pd.array([True, None, False], "boolean"),
        "city": ["Lyon", None, "São Paulo"],
        "zip": pd.Categorical([10, 20, 10]),
        "seen": pd.to_datetime([NOON, None, NOON.replace(year=1960)]),
        "zoned": pd.to_datetime([NOON, NOON, None]).tz_localize("Europe/Oslo"),
        "wait": pd.to_timedelta([1.5, None, 90000], "s"),
        "tags": [["a", "b c"], [], None],
        "vector": [[0.001 / 3, 2.0], None, [1.5, 3.0]],
    }
)


def stored(rows):
    store = RowStore()
    if isinstance(rows, pd.DataFrame):
        store.extend(rows)
    for row in rows if isinstance(rows, list) else ():
        store.append(row)
    return store


def through_a_file(store):
    arrays = []
    written = json.dumps(ValueWriter(arrays).encode(store.snapshot(), "rows"))
    return RowStore.restored(ValueReader(arrays).decode(json.loads(written)))


def pickled(store):
    return pickle.loads(pickle.dumps(store))


@pytest.mark.parametrize("copied", [lambda store: store, copy.deepcopy, pickled, through_a_file])
def test_cells_come_back_as_given(copied):
    store = copied(stored([{"c": cell, "v": [index, 0.5]} for index, cell in enumerate(CELLS)]))
    for found in ([store.row(i)["c"] for i in range(store.size)], store.frame()["c"].tolist()):
        assert found == CELLS
        assert list(map(type, found)) == list(map(type, CELLS))
    store.append({"c": "007", "v": np.array([7.0, 8.0])})
    last = store.frame(np.array([len(CELLS), 2]), lists=True)
    assert last.to_dict("list") == {"c": ["007", 2**63 - 1], "v": [[7, 8], [2, 0.5]]}


def test_a_frame_is_stored_as_its_rows_are():
    at_once, one_by_one = stored(FRAME).frame(lists=True), stored(FRAME.to_dict("records"))
    pd.testing.assert_frame_equal(at_once.astype({"zip": int}), one_by_one.frame(lists=True))
    assert "".join(dtype.kind for dtype in at_once.dtypes) == "OffbOOOMMmOO"
    for name in FRAME:
        assert at_once[name].dropna().tolist() == FRAME[name].dropna().tolist()


@pytest.mark.parametrize("categorical", [(), "c"])
@pytest.mark.parametrize(
    "cell_of",
    [
        lambda n: np.float32(n / 10),
        lambda n: decimal.Decimal(n) / 10,
        lambda n: datetime.date(2024, 4, 1 + n),
        lambda n: pd.Timestamp(2024, 4, 1 + n, tz="Asia/Tokyo"),
        lambda n: np.datetime64(n, "D"),
        lambda n: np.timedelta64(n, "s"),
        lambda n: pd.Period(year=2000 + n, freq="Y"),
        lambda n: datetime.time(n),
        lambda n: {"a", str(n + 5)},
        lambda n: [[0.5, n], [1.5, -n]],
        lambda n: {"depth": n},
    ],
    ids=lambda cell_of: type(cell_of(1)).__name__,
)
def test_a_stored_row_has_the_point_of_the_row_as_given(cell_of, categorical):
    rows = [{"c": cell_of(n % 3)} for n in range(9)] + [{"c": None}]
    frame = stored(rows).frame()
    encoder = Encoder.inferred(frame, categorical)
    assert np.array_equal(encoder.points(frame), [encoder.point(row) for row in rows])
    assert len(np.unique(encoder.points(frame), axis=0)) == 4


def test_names_match_loosely_and_late_columns_are_missing_before():
    tags = ["a"]
    store = stored([{"Age": 1, 0: tags}, {"age": 2, "city": "Lyon"}])
    tags.append("b")
    store.append({"AGE": 3, "other": 1}, names=["age"])
    assert [store.row(index) for index in range(3)] == [
        {"Age": 1, "0": ("a",), "city": None},
        {"Age": 2, "0": None, "city": "Lyon"},
        {"Age": 3, "0": None, "city": None},
    ]


def test_truncating_leaves_no_trace():
    store = stored([{"city": "Lyon", "zip": 10}])
    before = pickle.dumps(store)
    store.extend(FRAME.assign(price="1,5"))
    store.append({"city": "Oslo", "new": 1})
    store.truncate(1)
    assert pickle.dumps(store) == before


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}])
def test_keys_survive_a_csv_file(options, tmp_path):
    store, names = stored(FRAME), list(FRAME)
    keys = store.keys(ALL, names).tolist()
    assert [store.key(row, names[::-1]) for row in FRAME.to_dict("records")] == keys
    FRAME.rename(columns=str.upper).to_csv(tmp_path / "rows.csv", **options)
    assert stored(read_table(tmp_path / "rows.csv")).keys(ALL, names).tolist() == keys


def test_keys_tell_cells_and_columns_apart_in_any_process():
    cells = [
        0,
        1,
        2**60,
        2**60 + 1,
        2**70,
        0.5,
        "a",
        None,
        NOON,
        NOON.replace(microsecond=2),
        ["a"],
    ]
    store = stored([{"x": x, "y": y} for x in cells for y in cells])
    assert len(set(store.keys(ALL, ["x", "y"]).tolist())) == len(cells) ** 2
    assert store.key({"age": 41, "city": "Lyon"}, ["age", "city"]) == 10474556293476086453


def test_decimal_commas_mean_the_same_as_later_floats_and_points(tmp_path):
    (tmp_path / "commas.csv").write_text("x;version\n1.500;2.1\n0,0;2.1\n")
    store = stored(read_table(tmp_path / "commas.csv", decimal=","))
    store.append({"x": 3000.0})
    store.extend(read_table(pd.DataFrame({"x": ["1,500", "750.0"], "version": "2.1"})))
    frame = store.frame()
    assert Encoder.inferred(frame).points(frame)[:, 0].tolist() == [0.5, 0, 1, 0.5, 0.25]
    assert set(frame["version"]) == {"2.1", None}


def test_earlier_rows_can_be_read_while_another_thread_appends():
    store = stored([{"n": 0, "text": "0"}])
    with ThreadPoolExecutor(1) as pool:
        rows = ({"n": n, "text": str(n), f"c{n // 2000}": 1} for n in range(1, 10000))
        appending = pool.submit(lambda: [store.append(row) for row in rows])
        while not appending.done():
            frame = store.frame()
            assert frame["n"].tolist() == [*map(int, frame["text"])] == [*range(len(frame))]
    assert len(appending.result()) + 1 == store.size
