"""The fixture holds a policy's columns from release 0.2.0, with the points that it gave."""

import json

import numpy as np
from helpers import DATA

from agents.policies.rows import RowStore
from agents.saving.policy_columns import upgraded_columns
from covbandit_gym.tables import Encoder


def test_upgraded_columns_give_the_points_that_the_release_gave():
    saved, store = json.loads((DATA / "policy-columns.json").read_text()), RowStore()
    for column in saved["columns"]["each"]:
        column["codes"] = column["codes"] and dict(column["codes"])
    embedding = tuple(map(np.array, saved["embedding"]))
    rows, encoder = upgraded_columns(saved["columns"], embedding, np.array(saved["values"]))
    store.extend(rows)
    assert encoder.points(store.frame()).tolist() == saved["points"]
    assert [encoder.point(row).tolist() for row in saved["new_rows"]] == saved["new_points"]

    # A row that comes again must look like its decoded self to every later encoder too.
    for row in saved["new_rows"][: len(rows)]:
        store.append(row)
    later = Encoder.inferred(store.frame(), "zip", previous=encoder)
    decoded, again = np.split(later.points(store.frame()), 2)
    assert sorted(decoded.tolist()) == sorted(again.tolist())  # the release shuffled its rows
    assert len(later.readings) == 6
