import numpy as np
import pyarrow as pa
import pytest
import yaml
from ingest.detect import detected, links, prepared

from tablekin.errors import TablekinError
from tablekin.ingest import schema_yaml

DIRTY = {
    "a": {"k": ["k-one", "k-two", "k-two", None, "k-five"], "u": ["same", None, None, "other", "same"]},
    "b": {"id": [1, 2, 3, 4, 5], "k": ["k-one", "k-lost", None, "k-five", "k-two"], "x": [1, 2, None, 4, 5]},
    "c": {"b": [1, 2, 3, 4, 5], "other": [2, 1, None, 1, 5]},
}
KEYS = {
    "a": {"primary_key": "k", "unique": "u"},
    "b": {"primary_key": "id", "foreign_keys": {"columns": "k", "parent": "a"}},
    "c": {"foreign_keys": {"columns": "b", "parent": "b"}, "distinct": ["b", "other"]},
}


def test_every_fault_is_reported_by_table_count_and_row_without_values():
    with pytest.raises(TablekinError) as raised:
        prepared(DIRTY, KEYS)
    assert [line.strip() for line in str(raised.value).splitlines()[1:-1]] == [
        "table 'a': 1 row with a missing value in the primary key ['k'] (row 4)",
        "table 'a': 1 row with a repeat of the primary key ['k'] (row 3)",
        "table 'a': 1 row with a repeat of the unique key ['u'] (row 5)",
        "table 'b': 1 row with a foreign key ['k'] that matches no row of 'a' (row 2)",
        "table 'c': 1 row with equal values in the distinct columns ['b', 'other'] (row 5)",
    ]
    assert "drop_invalid_rows" in str(raised.value)


def test_dropping_cascades_and_names_the_sources_row_numbers(caplog):
    tables, _, _ = prepared(DIRTY, KEYS, drop_invalid_rows=True)
    assert [table.column(0).to_pylist() for table in tables.values()] == [["k-one", "k-two"], [1, 3, 5], [1, 3]]
    assert "table 'c': 2 rows with a foreign key ['b'] that matches no row of 'b' (rows 2, 4)" in caplog.text


def test_a_composite_key_with_a_missing_part_refers_to_nothing():
    tables = {"a": {"x": [1], "y": [1]}, "b": {"x": [1, 9, 9], "y": [1, None, None]}}
    keys = {"a": {"primary_key": ["x", "y"]}, "b": {"foreign_keys": {"columns": ["x", "y"], "parent": "a"}}}
    keys["b"]["unique"] = [["x", "y"]]
    assert len(prepared(tables, keys)[0]["b"]) == 3


def test_dropping_keeps_the_arrow_schema():
    table = pa.table({"id": [1, 1], "note": pa.array(["a", "b"], pa.string_view())}, metadata={"origin": "kept"})
    kept = prepared({"t": table}, {"t": {"primary_key": "id"}}, drop_invalid_rows=True)[0]["t"]
    assert kept.equals(table.slice(0, 1), check_metadata=True)


def with_orphans(count):
    return {"users": {"id": np.arange(50)}, "posts": {"user_id": np.r_[np.arange(200 - count) % 50, [77] * count]}}


@pytest.mark.parametrize("count", [2, 40])
def test_orphans_under_a_guessed_key_stay_with_one_warning(count, caplog):
    tables, schema, _ = prepared(with_orphans(count))
    assert (links(schema.tables["posts"]), len(tables["posts"])) == ([("user_id", "users")], 200)
    assert not schema.tables["posts"].foreign_keys[0].enforced
    assert [f"{count} rows with a foreign key" in message for message in caplog.messages] == [True]


@pytest.mark.parametrize(("count", "left"), [(2, 198), (40, 200)])
def test_a_few_orphans_under_a_guessed_key_are_dropped_on_request(count, left):
    assert len(prepared(with_orphans(count), drop_invalid_rows=True)[0]["posts"]) == left


def test_the_printed_schema_keeps_the_same_rows_and_excuses_no_other_table():
    source = with_orphans(2)
    source["posts"]["id"] = [None, *range(198), 3]
    _, schema, profile = prepared(source)
    printed = yaml.safe_load(schema_yaml(schema, profile))["tables"]
    tables, again, _ = prepared(source, printed)
    assert (again, len(tables["posts"])) == (schema, 200)
    with pytest.raises(TablekinError, match="table 'users': 1 row with a repeat"):
        prepared(source | {"users": {"id": np.r_[0, np.arange(50)]}}, printed)


def test_a_column_that_is_not_named_as_a_key_needs_nearly_all_its_parents(caplog):
    source = with_orphans(40)
    assert links(detected(source | {"posts": {"user": source["posts"]["user_id"]}})["posts"]) == []
    assert "only 80% of its rows match" in caplog.text


def test_a_declared_key_stops_the_run_though_the_source_has_it_too():
    keys = {"users": {"primary_key": "id"}, "posts": {"foreign_keys": {"columns": "user_id", "parent": "users"}}}
    with pytest.raises(TablekinError, match=r"(?s)rows 199, 200.*enforced: false"):
        prepared(with_orphans(2), keys, keys)


def test_a_tree_whose_root_has_parent_zero_keeps_its_rows():
    tables, _, _ = prepared({"nodes": {"id": np.arange(1, 101), "node_id": np.arange(100)}})
    assert len(tables["nodes"]) == 100


def test_a_repeated_row_does_not_hide_a_key():
    tables = with_orphans(0)
    tables["users"]["id"] = np.r_[np.arange(100), 3]
    assert links(detected(tables)["posts"]) == [("user_id", "users")]
