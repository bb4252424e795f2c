"""What the release saved, read as plain JSON and Arrow and without tablekin."""

import base64
import json
from pathlib import Path

import pandas as pd
import pyarrow as pa

FOLDER = Path(__file__).with_name("format_1")
MODELS = FOLDER / "models"


def plan(model):
    return json.loads((MODELS / model / "plan.json").read_bytes())


def vocabulary(model):
    return json.loads((MODELS / model / "vocabulary.json").read_bytes())


def arrow_schemas(model):
    saved = vocabulary(model).items()
    return {name: pa.ipc.read_schema(pa.py_buffer(base64.b64decode(table["types"]))) for name, table in saved}


def check_keys(model, tables):
    """The tables have the saved columns, and keep every key of the saved schema."""
    schema = plan(model)["database_schema"]["tables"]
    assert tables.keys() == schema.keys()
    for name, table in schema.items():
        rows = tables[name]
        assert len(rows), name
        assert set(rows) == set(table["columns"]), name
        assert rows[table["primary_key"]].notna().all(axis=None), name
        for key in filter(None, [table["primary_key"], *table["unique"]]):
            assert not rows[key].dropna().duplicated().any(), (name, key)
        for first, second in table["distinct"]:
            assert not (rows[first] == rows[second]).any(), (name, first, second)
        for key in table["foreign_keys"]:
            children = pd.MultiIndex.from_frame(rows[key["columns"]].dropna())
            parents = pd.MultiIndex.from_frame(tables[key["parent"]][key["parent_columns"]])
            assert len(children), (name, key)
            assert set(children) <= set(parents), (name, key)
