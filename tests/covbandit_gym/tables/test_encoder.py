import datetime
import json

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from helpers import DATA

import agents
from covbandit_gym.tables import Encoder
from covbandit_gym.tables.read import read_table

RNG = np.random.default_rng(0)
COUNTS = np.r_[0, 400, RNG.integers(0, 400, 118)]
DAYS = pd.Series(pd.Timestamp("2024-04-01") + pd.to_timedelta(COUNTS, "D"))


def encoded(values, name="c", **options):
    frame = pd.DataFrame({name: values, "other": 1})
    encoder = Encoder.fit(frame, drop="other", **options)
    features = encoder.transform(frame)
    fitted = Encoder.fitted_with_features(
        read_table(frame), ["other"], (), (), options.get("numeric", ())
    )
    assert np.array_equal(features, fitted[1])
    return features, encoder.feature_names


def written(form):
    return [form.format(count) for count in COUNTS]


@pytest.mark.parametrize(
    "values",
    [
        *map(written, ["{} kg", "{}KG", "₹{}", "{}%", "€ {},50", "USD {}.00", "{} m²", "Rs. {}"]),
        [f"{count} year{'s' * int(count != 1)}" for count in COUNTS],
        *(DAYS.dt.strftime(form) for form in ("%Y-%m-%d", "%d-%b-%Y", "%b %d, %Y", "%d/%m/%Y")),
        *(
            DAYS.dt.strftime(form)
            for form in ("%m/%d/%y", "%d %B %Y", "%m/%d/%y %H:%M", "%Y-%m-%dT%H:%M:%S+02:00")
        ),
        DAYS.dt.date,
        DAYS.dt.tz_localize("UTC"),
        DAYS.dt.to_period("D"),
        pd.to_timedelta(COUNTS, "h"),
        pd.to_timedelta(COUNTS, "h").astype(str),
        pd.to_timedelta(COUNTS - 200, "h").astype(str),
        [str(datetime.timedelta(hours=int(count) - 200)) for count in COUNTS],
        [f"{count // 60}:{count % 60:02}" for count in COUNTS],
        pd.array(COUNTS, "Int64"),
        pd.Series(1 + COUNTS / 1000, dtype=object),
    ],
    ids=lambda values: str(list(values)[1]),
)
def test_numbers_however_they_are_written(values):
    features, names = encoded(values)
    assert names == ["c"]
    assert features[:, 0] == pytest.approx(COUNTS / 400, abs=1e-6)


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA, "", "NA", "None", "unknown", "?", "#N/A"])
@pytest.mark.parametrize("values", [COUNTS.tolist(), written("{} kg"), [*DAYS.astype(str)]])
def test_a_missing_value_among_numbers_is_filled_and_flagged(values, missing):
    features, names = encoded(pd.Series([*values, *[missing] * 200], dtype=object))
    assert names == ["c", "c is missing"]
    assert features[:120] == pytest.approx(np.c_[COUNTS / 400, 0 * COUNTS])
    assert features[-1] == pytest.approx([np.median(COUNTS) / 400, 1])


@pytest.mark.parametrize(
    "levels",
    [["1", "2", "3", "more"], ["10-19", "20-29"], ["1st", "2nd"], ["1", "2", "none"], ["A1", "A2"]],
)
def test_a_few_values_are_categories(levels):
    features, names = encoded(levels * 10)
    assert names == [f"c = {level}" for level in levels]
    assert np.array_equal(features[: len(levels)], np.eye(len(levels)))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([*written("{} kg"), "160 lb"], "row 120 holds '160 lb', which has another unit"),
        ([*written("{}"), "about 5"], "row 120 holds 'about 5'"),
        ([*written("{}"), "<5"], "row 120 holds '<5'"),
        ([*DAYS.astype(str), "1 April"], "row 120 holds '1 April'.*dates of one form"),
        *((written(form), "neither numbers") for form in ("{}h 20m", "SEK {}", "{} l/100km")),
        (["01/02/2024", "03/04/2024"], "day and the month"),
        ([1.0, np.inf], "row 1 holds 'inf'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_doubtful_column_names_the_cause(values, message):
    with pytest.raises(ValueError, match=message):
        encoded(values)


@pytest.mark.parametrize(
    "numbers",
    [range(1, 301), np.arange(300, 0, -1) * 10.0, [f"{i:05}" for i in range(0, 900, 3)]],
)
def test_row_numbers_must_not_give_the_class_away(numbers):
    frame = pd.DataFrame({"No": numbers, "noise": RNG.random(300), "y": np.arange(300) // 100})
    with pytest.raises(ValueError, match=r"'No' looks like an identifier.*drop="):
        gym.make("DatasetBandit-v0", data=frame, label="y")
    assert Encoder.fit(frame, "y", numeric="no").feature_names == ["No", "noise"]
    unsorted = frame.assign(y=RNG.permutation(frame["y"]))
    assert Encoder.fit(unsorted, "y").feature_names == ["No", "noise"]
    with pytest.raises(ValueError, match="'customerID' looks like an identifier"):
        Encoder.fit(unsorted.rename(columns={"No": "customerID"}).sample(frac=1), "y")


@pytest.mark.parametrize(
    "column",
    [{"Id": [f"{i}A" for i in range(200)]}, {"Id": np.arange(200) // 2}, {"n": range(200)}],
)
def test_identifiers_are_found_beside_rewards_too(column):
    frame = pd.DataFrame(column | {"x": 1, "a": np.arange(200) // 100, "b": 0.5})
    with pytest.raises(ValueError, match="identifier"):
        gym.make("DatasetBandit-v0", data=frame, rewards=["a", "b"])


def test_seats_are_categories():
    assert len(encoded([f"{row}{seat}" for row in range(8) for seat in "ABCD"] * 10)[1]) == 32


def test_new_rows_may_have_another_decimal_mark(tmp_path):
    encoder = Encoder.fit(pd.DataFrame({"x": [0, 3000], "z": [0, 5], "ok": [True, False]}))
    (tmp_path / "new.csv").write_text("x;z;ok\n1.500;2,5;TRUE\n")
    assert encoder.transform(tmp_path / "new.csv").tolist() == [[0.5, 0.5, 1]]
    assert encoder.transform({"x": "1.500", "z": 0, "ok": 0}, ",").tolist() == [0.5, 0, 0]
    assert encoder.transform([]).shape == (0, 3)


def test_shuffling_the_rows_does_not_hide_their_numbers():
    frame = pd.DataFrame({"row": range(300), "noise": 1, "y": np.arange(300) // 100})
    with pytest.raises(ValueError, match="identifier"):
        Encoder.fit(frame.sample(250, random_state=0), "y")


@pytest.mark.parametrize("label", [RNG.normal(size=300).round(2), RNG.integers(500, size=300)])
def test_a_continuous_label_is_refused(label):
    with pytest.raises(ValueError, match=r"looks continuous.*rewards="):
        gym.make("DatasetBandit-v0", data=pd.DataFrame({"x": 1, "y": label}), label="y")


def customers():
    columns = {"age": [20, 40, 60, None], "city": ["Lyon", "Oslo", None, "Lyon"], "zip": [1, 2] * 2}
    return pd.DataFrame(columns | {"since": [f"{day}-Apr-2024" for day in (11, 13, 15, 15)]})


@pytest.mark.parametrize("version", [1, 2])
def test_new_rows_by_hand(version, tmp_path):
    Encoder.fit(customers(), categorical="zip").save(tmp_path / "encoder.json")
    pinned = json.loads((DATA / "encoder2.json").read_text())
    assert json.loads((tmp_path / "encoder.json").read_text()) == pinned
    encoder = Encoder.load(DATA / f"encoder{version}.json")
    rows = [
        {"age": "30", "city": "OSLO", "zip": 2.0, "since": "2024-04-12", "other": 1},
        {"age": 99, "city": "Paris", "zip": 3, "since": "01-May-2024"},
        {"age": None, "city": None, "zip": None, "since": None},
    ]
    expected = [
        [0.25, 0, 0, 1, 0, 0, 1, 0.25],
        [1, 0, 0, 0, 0, 0, 0, 1],
        [0.5, 1, 0, 0, 1, 0, 0, 0.75],
    ]
    assert encoder.transform(rows).tolist() == expected
    assert [encoder.transform(row).tolist() for row in rows] == expected
    pd.DataFrame(rows[:2]).to_csv(tmp_path / "new.csv", sep=";", decimal=",")
    assert encoder.transform(tmp_path / "new.csv").tolist() == expected[:2]
    with pytest.raises(ValueError, match=r"no column 'city'.*'town'"):
        encoder.transform({"age": 1, "town": "Lyon"})
    with pytest.raises(ValueError, match=r"'age', row 0 holds '30 kg'.*fitted to numbers"):
        encoder.transform(rows[0] | {"age": "30 kg"})
    with pytest.raises(ValueError, match="not an encoder"):
        Encoder.load(tmp_path / "new.csv")


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        (COUNTS, [99999999]),
        (COUNTS, [-9999, 99999, 99999999]),
        (COUNTS, [99999999] * 60),
        (COUNTS % 2 * 400, [99999999]),
        (np.tile(COUNTS, 600), [99999999]),
    ],
    ids=["one", "both sides", "common", "among flags", "long table"],
)
def test_a_placeholder_counts_as_the_edge(usual, odd):
    features = encoded([*usual, *odd])[0][:, 0]
    assert np.allclose(features, [*usual / 400, *np.greater(odd, 0)])


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y"])
def test_the_last_date_of_the_calendar_counts_as_the_edge(form):
    features = encoded([*DAYS.dt.strftime(form), datetime.date.max.strftime(form)])[0]
    assert features[:, 0] == pytest.approx([*COUNTS / 400, 1])


@pytest.mark.parametrize("values", [[5, 10, 20, 500] * 30, 2.0 ** np.arange(30), [0] * 99 + [7]])
def test_common_levels_long_tails_and_rare_flags_keep_their_range(values):
    assert encoded(values)[0][:, 0] == pytest.approx((values - np.min(values)) / np.ptp(values))


def test_declared_codes_that_are_equal_as_numbers_stay_apart():
    encoder = Encoder.fit(pd.DataFrame({"c": ["2.1", "2.10", "007"]}), categorical="c")
    rows = [{"c": code} for code in ("2.1", "2.10", "007", "7")]
    assert encoder.transform(rows).tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 0]]
    assert encoder.transform({"c": 7}).tolist() == [0, 0, 1]  # as pandas reads 007 from a file


@pytest.mark.parametrize("writer", ["to_csv", "to_parquet"])
def test_tags_are_flags_and_a_vector_is_its_numbers(writer, tmp_path):
    frame = pd.DataFrame({"t": [["a", "b c"], [], ["b c"]], "v": [[0.5, 4], [1.5, 0], [1.0, 1]]})
    getattr(frame, writer)(path := tmp_path / f"table.{writer[3:]}")
    Encoder.fit(path).save(tmp_path / "encoder.json")
    encoder = Encoder.load(tmp_path / "encoder.json")
    assert encoder.feature_names == ["t has a", "t has b c", "v[0]", "v[1]"]
    expected = [[1, 1, 0, 1], [0, 0, 1, 0], [0, 1, 0.5, 0.25]]
    assert encoder.transform(frame).tolist() == encoder.transform(path).tolist() == expected
    with pytest.raises(ValueError, match=r"'v', row 0 holds '\[1.0\]'.*vectors of 2"):
        encoder.transform({"t": None, "v": [1.0]})


def test_one_encoding_serves_two_tables():
    def table(low, high):
        x = np.random.default_rng(low).uniform(low, high, 2000)
        return pd.DataFrame({"x": x, "y": np.array(["a", "b", "c"])[np.digitize(x, [20, 60])]})

    first, second = gym.make("DatasetBandit-v0", data=table(0, 100), label="y"), table(50, 130)
    agent = agents.make("binned-ucb:bins=20", first, 0).learn(6000)
    other = gym.make("DatasetBandit-v0", data=second, label="y", encoder=first.problem.encoder)
    assert other.problem.arm_names == ["a", "b", "c"]
    arms = agent.predict(other.problem.features, deterministic=True)[0]
    assert np.mean(arms == other.problem.labels) > 0.99
    with pytest.raises(ValueError, match="'d', which is not among the encoder's classes"):
        gym.make(other.spec, data=second.replace("c", "d"))
