"""An error names the cell at fault, and gives the advice that suits where it was read."""

import pickle

import pandas as pd
import pytest

import agents
from covbandit_gym.tables import Encoder
from covbandit_gym.tables.cells import CellError

FLAWED = [*map(str, range(40)), "4O.5.1"]
LOG = pd.DataFrame({"age": range(41), "arm": ["a", "b"] * 20 + ["a"], "reward": 1.0})


def test_a_flawed_feature_comes_with_advice_and_survives_pickling():
    with pytest.raises(CellError) as caught:
        Encoder.fit(pd.DataFrame({"age": FLAWED}))
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.cell == ("age", "4O.5.1", "row 40")
    assert str(error) == (
        "column 'age', row 40 holds '4O.5.1', which is not a plain number. "
        "Correct it, or name the column in categorical= or drop="
    )


@pytest.mark.parametrize("rewards", [FLAWED, ["01/02/2024"] * 41])
def test_a_flawed_reward_gets_no_advice_that_is_for_features(rewards):
    with pytest.raises(CellError, match="column 'reward', row") as caught:
        agents.Policy(["a", "b"], "ucb").fit(LOG.assign(reward=rewards), arm="arm", reward="reward")
    assert "categorical" not in str(caught.value)


def test_a_single_row_has_no_number_and_its_cell_is_quoted_as_given():
    policy = agents.Policy(["a", "b"], "ucb").fit(LOG, arm="arm", reward="reward")
    with pytest.raises(CellError) as caught:
        policy.decide({"age": "seat, row 0 left"})
    assert str(caught.value) == (
        "column 'age' holds 'seat, row 0 left', but the encoder was fitted to numbers there. "
        "For codes, make the Policy with categorical="
    )
