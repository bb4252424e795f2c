"""A parent that must have a child gets none of another type."""

import numpy as np
import pandas as pd

import tablekin
from tablekin.sampling.foreign_keys.repair import ForeignKeyRepair


def test_a_repair_leaves_each_row_with_the_link_of_its_type_alone(monkeypatch):
    rng = np.random.default_rng(0)
    notes = {"id": np.arange(200), "about_type": ["Post"] * 100 + ["Photo"] * 100}
    notes["about_id"] = np.r_[np.arange(100) % 90, rng.integers(30, size=100)]
    tables = {"posts": {"id": np.arange(90)}, "photos": {"id": np.arange(30)}, "notes": notes}
    key = {"columns": "about_id", "by": "about_type", "parents": {"Post": "posts", "Photo": "photos"}}
    schema = {name: {"primary_key": "id", "synthesize": True} for name in tables}
    schema["notes"]["foreign_keys"] = [key]
    frames = {name: pd.DataFrame(columns) for name, columns in tables.items()}
    model = tablekin.fit(frames, schema={"tables": schema}, params={"training.steps": 5})
    search, links = ForeignKeyRepair.search, []

    def watched(repair):
        search(repair)
        links.append(sum(~np.isnan(repair.view[link.name]) for link in repair.part.links).max())

    monkeypatch.setattr(ForeignKeyRepair, "search", watched)
    model.sample(rows={"posts": 90, "notes": 120})
    assert set(links) == {1}
