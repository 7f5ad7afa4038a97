"""An inferred encoder reads data that are still growing, and refuses no row that may be valid."""

import datetime
import json

import numpy as np
import pandas as pd
import pytest

from covbandit_gym.tables import Encoder
from covbandit_gym.tables.cells import CellError
from covbandit_gym.tables.read import matching_keys

RNG = np.random.default_rng(0)
COUNTS = [0, 400, *RNG.integers(0, 400, 118).tolist()]
DAYS = [datetime.datetime(2024, 4, 1) + datetime.timedelta(count) for count in COUNTS]


def table(cells, name="c"):
    return pd.DataFrame({name: pd.Series(cells, dtype=object)}).infer_objects()


def grown(cells, name="c", **options):
    """Infer again as a policy does, checking each row against the encoder of the earlier ones."""
    encoder = Encoder.inferred(pd.DataFrame())
    for size, cell in enumerate(cells, 1):
        encoder.point({name: cell})
        if size in (1, 2, 3, 5, 10, 25, 60, len(cells)):
            encoder = Encoder.inferred(table(cells[:size], name), previous=encoder, **options)
    return encoder


def points(encoder, cells, check=True):
    """Return the points of these cells, which must be the same row by row as all at once."""
    found = encoder.points(table(cells), check)
    assert np.array_equal(found, [encoder.point({"C": cell}, check) for cell in cells])
    return found


def test_no_rows_and_no_columns_give_one_constant():
    for frame in (pd.DataFrame(), pd.DataFrame(index=range(3)), table([]), table([None, "n/a"])):
        encoder = Encoder.inferred(frame)
        assert (encoder.dim, encoder.point({"c": 1}).tolist()) == (1, [0])
        assert encoder.points(frame).shape == (len(frame), 1)
        assert encoder.is_novel({"c": 1})
        assert not encoder.is_novel({"c": None})


@pytest.mark.parametrize("first", [None, "unknown", "pending", "n/a", "90+"])
@pytest.mark.parametrize(
    ("cells", "reading"),
    [
        (COUNTS, "number"),
        ([f"{count},5 kg" for count in COUNTS], "number in kg"),
        (DAYS, "date"),
        ([f"{day:%d/%m/%Y}" for day in DAYS], "date"),
        ([datetime.timedelta(hours=count) for count in COUNTS], "duration"),
    ],
    ids=["plain", "amounts", "dates", "written dates", "durations"],
)
def test_a_first_cell_does_not_settle_the_kind(first, cells, reading):
    encoder = grown([first, *cells])
    assert encoder.readings["c"].startswith(reading)
    expected = np.c_[np.divide([*COUNTS, np.median(COUNTS)], 400), [0] * len(cells) + [1]]
    assert np.allclose(points(encoder, [*cells, first]), expected)


@pytest.mark.parametrize(
    "levels",
    [
        ["18-24", "25-34", "90+"],
        ["2.1", "2.10", "2.1.0"],
        [1, 2, 3, "more"],
        [f"2.1.{patch}" for patch in range(30)],
    ],
)
def test_texts_with_digits_become_categories(levels):
    found = points(grown(levels * 8), levels)
    assert np.array_equal(found @ found.T, np.eye(len(levels)))


def test_a_settled_kind_refuses_other_cells_and_stays():
    encoder = grown(COUNTS)
    with pytest.raises(CellError, match=r"'c' holds 'old', but .* fitted to numbers"):
        encoder.point({"c": "old"})
    with pytest.raises(CellError, match="'c', row 1 holds 'old'"):
        encoder.points(table([1, "old"]))
    assert points(encoder, ["old"], check=False).tolist() == points(encoder, [None]).tolist()
    later = Encoder.inferred(table([*COUNTS, *"abc" * 100]), previous=encoder)
    assert later.feature_names == ["c", "c is missing"]


def test_outliers_and_infinity_count_as_the_edge():
    odd = [99999999, np.inf, 10**400, "inf", -np.inf]
    encoder = Encoder.inferred(table([*COUNTS, 99999999, np.inf]), strict=True)
    found = [encoder.point({"c": cell}).item() for cell in [*odd, 100]]
    assert found == [1, 1, 1, 1, 0, 0.25]


@pytest.mark.parametrize(
    "fitted", [["no", "yes"], [False, True], ["N", "Y"], [0, 1], ["off", "on"]]
)
def test_every_spelling_of_a_truth_value_means_the_same(fitted):
    encoder = Encoder.inferred(table(fitted * 30))
    asked = [False, True, "No", "YES", "false", "True", 0, 1.0, *fitted]
    assert points(encoder, asked)[:, 0].tolist() == [0, 1] * 5
    assert not encoder.differs(Encoder.inferred(table(fitted * 30), previous=encoder))


def test_two_categories_share_a_coordinate_and_a_rare_one_has_none():
    encoder = Encoder.inferred(table(["a", "b"] * 1500 + ["c"]))
    assert points(encoder, ["A", "b", "c", None]).tolist() == [[0], [1], [0.5], [0.5]]


@pytest.mark.parametrize("codes", [["2.1", "2.10", "3"], ["007", "7", "07"]])
def test_declared_codes_stay_apart(codes):
    encoder = grown(codes * 2, categorical=["C", "yet to come"])
    assert np.array_equal(points(encoder, codes) @ points(encoder, codes).T, np.eye(3))
    assert grown(codes[:1], categorical="c").is_novel({"c": codes[1]})


def test_stores_come_back_once_they_repeat_and_identifiers_do_not():
    stores = [f"S{store:03}" for store in RNG.integers(200, size=3000)]
    assert "identifier" in grown(stores[:30]).left_out["c"]
    assert grown(stores).readings == Encoder.inferred(table(stores), strict=True).readings
    assert grown(stores).readings == {"c": "200 categories"}
    for name, cells in ("c", [f"u{i}" for i in range(300)]), ("user_id", list(range(300))):
        encoder = grown(cells, name)
        assert (encoder.readings, list(encoder.left_out)) == ({}, [name])
        assert not encoder.is_novel({name: cells[0]})
        with pytest.raises(ValueError, match="identifier"):
            Encoder.inferred(table(cells, name), strict=True)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*COUNTS, "4O.5"], "row 120 holds '4O.5'"),
        ([f"{count} {'kg' if count % 3 else 'lb'}" for count in COUNTS] * 9, "another unit"),
        (["1,234", "987"], "decimal or a thousands"),
        (["01/02/2024", "03/04/2024"], "day and the month"),
        ([[0.5, 1], [0.5, 2], [0.5]], "row 2 holds .*vectors of 2"),
    ],
)
def test_only_strict_inference_refuses(cells, message):
    assert Encoder.inferred(table(cells)).readings
    with pytest.raises(CellError, match=message):
        Encoder.inferred(table(cells), strict=True)


@pytest.mark.parametrize(("columns", "count"), [(20, 64), (1, 1500)])
def test_many_categories_fit_the_dimension_and_stay_apart(columns, count):
    cells = [f"v{index}" for index in range(count)]
    frame = pd.DataFrame({"c": cells * 4} | {f"c{i}": cells * 4 for i in range(1, columns)})
    encoder = Encoder.inferred(frame, strict=True)
    own = points(encoder, [*cells, "new"])[:, encoder.sources == 0]
    assert encoder.dim <= 1024
    assert len({row.tobytes() for row in own}) == count + 1


def test_tags_and_vectors():
    tags = grown([[], ["b", "a"], {"c"}, "a", None] * 6)
    assert tags.readings == {"c": "3 tags"}
    asked = [("C", "a", "new"), "['b']", np.array(["a"]), "c", None]
    assert points(tags, asked).tolist() == [[1, 0, 1], [0, 1, 0], [1, 0, 0], [0, 0, 1], [0, 0, 0]]
    vectors = grown([None, *([count / 8, -count] for count in COUNTS)])
    assert vectors.readings == {"c": "vector of 2"}
    asked = [np.array([12.5, -100]), "[12.5, -100]", (1e9, 0)]
    assert points(vectors, asked).tolist() == [[0.25, 0.75, 0], [0.25, 0.75, 0], [1, 1, 0]]
    assert points(vectors, [None])[0, 2] == 1
    long = list(RNG.random((30, 50)))
    assert points(Encoder.inferred(table(long), max_dim=16), long).shape == (30, 15)


def customers(rows):
    rng = np.random.default_rng(rows)
    columns = {"age": rng.integers(18, 90, rows), "city": rng.choice(["Lyon", "Oslo", "Rom"], rows)}
    return pd.DataFrame(columns | {"tags": [["a"], ["a", "b"]] * (rows // 2), "kids": 0})


def test_a_row_is_novel_if_a_new_encoder_could_say_more_about_it():
    encoder = Encoder.inferred(customers(100))
    row = {"age": 500, "city": "LYON", "tags": ["b"], "kids": 0, "other": None}
    changes = [{"age": None}, {"city": "Nice"}, {"tags": ["c"]}, {"kids": 2}, {"other": 1}]
    rows = [row, *(row | change for change in changes)]
    assert [encoder.is_novel(row) for row in rows] == [False] + [True] * 5
    assert encoder.count_novel(pd.DataFrame(rows)) == 5


def test_an_encoder_is_kept_unless_its_points_would_change():
    frame = customers(1000)
    old, new = Encoder.inferred(frame), Encoder.inferred(customers(2000).assign(id=range(2000)))
    assert old == Encoder.inferred(frame.sample(frac=1, random_state=0))
    assert not old.differs(new)
    assert np.array_equal(old.updated(new).points(frame), old.points(frame))
    assert list(old.updated(new).left_out) == ["id"]
    for changed in (frame.assign(age=2 * frame["age"]), frame.replace({"city": {"Rom": "Nice"}})):
        assert old.differs(Encoder.inferred(changed))
    assert Encoder.restored(json.loads(json.dumps(new.snapshot()))) == new
    assert new.sources.tolist() == [0, 1, 1, 1, 2, 2, 3]


def test_an_absent_key_comes_with_a_hint():
    assert matching_keys(["age", "0"], [0, "AGE", "city"]) == ["AGE", 0]
    with pytest.raises(ValueError, match="'income' is missing; is 'incme' meant"):
        matching_keys(["age", "income"], ["age", "incme"])
