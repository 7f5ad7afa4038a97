import gymnasium as gym
import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import (
    DATA,
    by_hand,
    make,
)
from sklearn import datasets

from covbandit_gym.stream import draw
from covbandit_gym.tables import TABLE_NAMES, bundled_table
from covbandit_gym.tables.bundled import FOLDER
from covbandit_gym.tables.read import is_table, read_table

CLEAN = (DATA / "plants.csv").read_text()
LINES = CLEAN.splitlines()


def load(tmp_path, content, **options):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return make("DatasetBandit-v0", data=path, **options).problem


def test_encoding_by_hand():
    frame = pd.DataFrame({"n": [2, 4, 10], "c": ["b", "a", "b"], "same": 7, "y": ["10", "9", "10"]})
    problem = make("DatasetBandit-v0", data=frame, label="y").problem
    assert problem.features.tolist() == [[0, 0, 1, 0], [0.25, 1, 0, 0], [1, 0, 1, 0]]
    assert problem.feature_names == ["n", "c = a", "c = b", "same"]
    assert (problem.arm_names, problem.labels.tolist(), problem.horizon) == (
        ["9", "10"],
        [1, 0, 1],
        3,
    )
    assert (
        make("DatasetBandit-v0", data=frame, label="y", categorical="n", drop=["c"]).problem.dim
        == 4
    )


def test_each_pass_is_a_fresh_uniform_shuffle():
    frame = pd.DataFrame({"row": range(11), "kind": [0, 1] * 5 + [0]})
    problem = make("DatasetBandit-v0", data=frame, horizon=11 * 3000).problem
    passes = (10 * draw(problem, 1, 0, problem.horizon).obs).round().astype(int).reshape(-1, 11)
    assert (np.sort(passes) == np.arange(11)).all()
    assert all(np.bincount(position).min() > 0.75 * 3000 / 11 for position in passes.T)
    assert not np.array_equal(draw(problem, 2, 0, 11).obs, draw(problem, 1, 0, 11).obs)


@pytest.mark.parametrize(
    "table", [datasets.load_iris, datasets.load_wine, datasets.load_breast_cancer]
)
def test_regret_counts_mistakes_from_a_file_or_a_frame(table, tmp_path):
    frame = table(as_frame=True).frame
    env = make("DatasetBandit-v0", data=frame, label="target")
    history = by_hand(env, "linucb")
    assert [regret for *_, regret in history] == [1 - reward for _, _, reward, _ in history]
    assert np.array_equal(
        load(tmp_path, frame.to_csv(), label="target").features, env.problem.features
    )


def test_rows_that_disagree_share_their_means():
    frame = pd.DataFrame({"x": [0, 0, 0, 0, 1], "kind": list("aaabb")})
    assert make("DatasetBandit-v0", data=frame).problem.means([[0], [1]]).tolist() == [
        [0.75, 0.25],
        [0, 1],
    ]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n,,,\n\n"),
        "\ufeff" + CLEAN,
        CLEAN.replace("clay", "ｃｌａｙ", 1).replace("1", "１", 1),
        "Plants, by kind\n\n" + CLEAN,
        "kind,,,\n" + CLEAN,
        ("Plants\n\n" + CLEAN).replace("\n", "\r"),
        CLEAN + "\n" * 60 + ",,,,,,\n",
        "\n".join([LINES[0].upper(), *LINES[1:]]),
        "\n".join([*LINES[:9], LINES[0], *LINES[9:]]),
        '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    ],
    ids=lambda content: repr(content[:30]),
)
def test_files_as_people_save_them(content, tmp_path):
    ours, clean = load(tmp_path, content), make("DatasetBandit-v0").problem
    assert np.array_equal(ours.features, clean.features)
    assert (ours.labels.tolist(), ours.arm_names) == (
        clean.labels.tolist(),
        ["fern", "moss", "reed"],
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("kind", "sort"), "no column 'kind'.*'sort'"),
        (CLEAN + "1.0,1.0,clay,\n", "'kind', line 38 is empty"),
        (CLEAN + "1.0,1.0,clay,<NA>\n", "'kind', line 38 holds '<NA>'.*missing"),
        (CLEAN + "1.0,1.0,clay,None\n", "'kind', line 38 holds 'None'.*missing"),
        (CLEAN + "500,150,,Total\n", "line 38 holds 'Total'.*footer"),
        (CLEAN + "Grand total,150,,\n", "line 38 holds 'Grand total'.*footer"),
        (CLEAN + '1.0,1.0,clay,"fern', "unclosed quote"),
        (CLEAN.replace("clay", '"clay', 1).replace("peat", 'peat"', 1), "line 2: an unclosed"),
        (CLEAN + "1.0,1.0,clay,fern,9\n", "line 38"),
        (CLEAN + '1,1,"clay,fern\n1,1,clay,fern\n1,1,clay,"fern\n', "line 38.*quote"),
        (CLEAN.replace("\n", "\n1,1,clay,Overall\n", 1), "line 2 holds 'Overall'.*footer"),
        (CLEAN + "1.0,inf,clay,fern\n", "'width', line 38 holds 'inf'"),
        (CLEAN + "12 cm,1.0,clay,fern\n", "'height', line 38 holds '12 cm'"),
        (CLEAN + "1.0,1.0,clay,Fern\n", "letter case"),
        (CLEAN + "1.0,1.0,clay,NA\n", "'kind', line 38 holds 'NA'"),
        (CLEAN + "1.0,1.0,clay.,fern\n", "full stop"),
        ('x,kind\n1,a\n2,"b\n3,a\n4,b', "unclosed quote"),
        ("x,kind\n1,1.1\n2,1.10\n", "the same number"),
        (CLEAN + "Total: 36\n", "line 38: found 1 cells"),
        (CLEAN.replace("width", "height"), "more than one column named 'height'"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("x;kind\n1,234;a\n987;b\n", "decimal or a thousands"),
        ("x,kind\n1,a\n2,a\n", "classes"),
        ("name,kind\n" + "".join(f"n{i},{i % 2}\n" for i in range(30)), "identifier"),
        (LINES[0], "no rows"),
        ("", "empty"),
    ],
    ids=lambda value: repr(value[-14:]),
)
def test_doubtful_files_name_the_cause(content, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        load(tmp_path, content)


@pytest.mark.parametrize("rows", [40, 2500])  # a long file takes another way through the reader
@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ","), ("\t", ".")])
def test_a_file_equals_its_frame_whatever_comes_late_in_it(rows, separator, decimal, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)).round(4), columns=["a", "b", "c"])
    frame["rooms"], frame["zip"] = rng.integers(1, 4, rows).astype(object), "007"
    frame["note"], frame["kind"] = "plain", rng.choice(["01", "02"], rows)
    frame.loc[rows - 1, ["a", "b", "rooms", "note"]] = np.nan, np.nan, "more", 'a, "b";\nc'
    written = frame.assign(b=frame["b"].map(lambda v: str(v).replace(".", decimal)))
    text = written.replace("nan", "Unknown").to_csv(sep=separator, decimal=decimal)
    ours = load(tmp_path, "A title\n\n" + text + "\n", categorical="zip")
    theirs = make("DatasetBandit-v0", data=frame, categorical="zip").problem
    assert np.array_equal(ours.features, theirs.features)
    assert ours.feature_names[:4] == ["a", "a is missing", "b", "b is missing"]
    assert {"rooms = more", "zip = 007", 'note = a, "b"; c'} < set(ours.feature_names)
    assert ours.arm_names == ["01", "02"]
    with pytest.raises(ValueError, match=f"line {rows + 3}: found 2 cells"):
        load(tmp_path, text + f"7{separator}1\n")


@pytest.mark.parametrize(
    ("name", "writer", "options"),
    [
        ("t.csv.gz", "to_csv", {}),
        ("t.CSV.zip", "to_csv", {}),
        ("t.xlsx", "to_excel", {"startrow": 2}),
        ("t.parquet", "to_parquet", {}),
        ("t.jsonl", "to_json", {"orient": "records", "lines": True, "date_format": "iso"}),
        ("t.ndjson.gz", "to_json", {"orient": "records", "lines": True, "date_format": "iso"}),
        ("t.csv", "to_csv", {"encoding": "cp1252"}),
        ("t.tsv", "to_csv", {"encoding": "utf-16", "sep": "\t"}),
    ],
)
def test_the_suffix_picks_the_reader(name, writer, options, tmp_path):
    frame = pd.read_csv(DATA / "plants.csv").replace("clay", "argilé")
    frame["sown"] = pd.date_range("2024-01-01", periods=len(frame))
    frame.loc[3, "height"] = np.nan
    getattr(frame, writer)(tmp_path / name, **options)
    ours = make("DatasetBandit-v0", data=tmp_path / name, encoding=options.get("encoding")).problem
    theirs = make("DatasetBandit-v0", data=frame).problem
    assert np.array_equal(ours.features, theirs.features)
    assert ours.feature_names == theirs.feature_names


@pytest.mark.parametrize(
    ("line", "message"), [('{"x": 1,', "line 3 is not JSON"), ("[1]", "line 3 must be an object")]
)
def test_a_flawed_json_line_is_named(line, message, tmp_path):
    (tmp_path / "t.jsonl").write_text(f'{{"x": 1}}\n\n{line}\n')
    with pytest.raises(ValueError, match=message):
        read_table(tmp_path / "t.jsonl")


@pytest.mark.parametrize("converted", [pl.DataFrame, pl.DataFrame.lazy, pl.DataFrame.to_arrow])
def test_a_polars_frame_equals_its_file(converted):
    table = converted(pl.read_csv(DATA / "plants.csv"))
    ours, theirs = (make("DatasetBandit-v0", **data).problem for data in ({"data": table}, {}))
    assert np.array_equal(ours.features, theirs.features)
    assert [is_table(x) for x in (table, pl.Series([1]), {"x": 1})] == [True, False, False]


def test_total_is_a_category_of_a_frame_unless_its_row_adds_up():
    frame = pd.DataFrame({"brand": ["Esso", "Shell"] * 5 + ["Total"], "litres": range(11)})
    assert len(read_table(frame)) == 11
    with pytest.raises(ValueError, match="footer"):
        read_table(frame.replace(10, 45))


def test_a_mark_that_shows_only_late_in_a_long_file_is_not_guessed(tmp_path):
    content = "a;b;kind\n" + "900;1;u\n100;2;v\n" * 750
    assert load(tmp_path, content + "1.700;2,5;u\n").features[-3:, 0].tolist() == [0.5, 0, 1]
    with pytest.raises(ValueError, match="decimal or a thousands"):
        load(tmp_path, content + "1.700;2;u\n")


def test_a_name_that_begins_with_a_tilde_need_not_be_a_home_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "~draft.csv").write_text(CLEAN)
    assert make("DatasetBandit-v0", data="~draft.csv").problem.horizon == len(LINES) - 1


def test_an_address_is_no_unclosed_quote(tmp_path):
    content = 'a,b,c,kind\n1,"Flat 1, 12 High St,\nLyon, 69001",2,u\n2,home,3,v\n'
    assert load(tmp_path, content).horizon == 2


def test_each_reward_column_is_an_arm():
    frame = pd.DataFrame({"x": [0, 0, 1], "a": [2.0, 4.0, -1.0], "b": ["$1", "$1", "$1,200.50"]})
    env = gym.make("DatasetBandit-v0", data=frame, rewards=["A", "b"])
    block = draw(env.problem, 0, 0, 3)
    assert sorted(block.rewards.tolist()) == [[-1, 1200.5], [2, 1], [4, 1]]
    assert env.problem.means([[0], [1]]).tolist() == [[3, 1], [-1, 1200.5]]
    assert (env.problem.arm_names, env.problem.feature_names) == (["a", "b"], ["x"])
    with pytest.raises(ValueError, match=r"'a', row 1 is empty, but every arm needs a number"):
        gym.make("DatasetBandit-v0", data=frame.assign(a=[1, None, 2]), rewards=["a", "b"])
    with pytest.raises(TypeError, match="'label', or else 'rewards'"):
        gym.make("DatasetBandit-v0", data=frame, rewards=["a", "b"], label="x")


@pytest.mark.parametrize("name", TABLE_NAMES)
def test_bundled_tables_are_as_their_credits_say(name):
    credits = (FOLDER / "README.md").read_text()
    problem, frame = gym.make("DatasetBandit-v0", name=name).problem, bundled_table(name)
    assert f"| `{name}` | {problem.horizon:,} | {problem.n_arms} |" in credits
    theirs = gym.make("DatasetBandit-v0", data=frame, label="label").problem
    assert np.array_equal(problem.features, theirs.features)
    assert np.array(problem.arm_names)[problem.labels].tolist() == [
        str(label).strip() for label in frame["label"]
    ]


def test_mushrooms_empty_cells_are_a_category():
    problem = gym.make("DatasetBandit-v0", name="mushroom").problem
    [missing] = [i for i, name in enumerate(problem.feature_names) if name.endswith("is missing")]
    assert (problem.dim, problem.features[:, missing].sum()) == (117, 2480)


def test_decimal_settles_a_doubt(tmp_path):
    content = "x;kind\n1,234;a\n987;b\n"
    assert load(tmp_path, content, decimal=",").features.tolist() == [[0], [1]]
    assert load(tmp_path, content, decimal=".").features.tolist() == [[1], [0]]
