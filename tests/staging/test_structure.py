"""Stored trees and polymorphic keys are found, and computed again from the links alone."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
import yaml
from ingest.detect import detected, prepared

from tablekin.errors import TablekinError
from tablekin.ingest import read_schema, schema_yaml
from tablekin.rewriting import find_rewrites


def forest(seed, size=40):
    """Each node's ancestors from the top, ending with itself, and its left and right number within its tree."""
    rng, lines, ends = np.random.default_rng(seed), {}, {}
    for node in range(1, size + 1):
        lines[node] = [*(lines[int(rng.integers(1, node))] if node > 3 else ()), node]

    def visit(node, left):
        right = left + 1
        for child in (each for each, line in lines.items() if line[-2:-1] == [node]):
            right = visit(child, right) + 1
        ends[node] = left, right
        return right

    for root in (1, 2, 3):
        visit(root, 1)
    return lines, ends


def encodings(seed):
    lines, ends = forest(seed)
    parents = {node: (line[-2:-1] or [None])[0] for node, line in lines.items()}
    place = {node: sum(parents[each] == parents[node] for each in range(1, node + 1)) for node in lines}
    before = {1: 0, 2: ends[1][1], 3: ends[1][1] + ends[2][1]}
    made = {
        "parent_id": lambda node: parents[node],
        "slug": lambda node: f"page-{'abcdefgh'[node % 8]}{'stuvwxyz'[node // 8]}",
        "path": lambda node: "".join(np.base_repr(place[each], 36).zfill(4) for each in lines[node]),
        "ancestry": lambda node: "/".join(map(str, lines[node][:-1])) or None,
        "id_path": lambda node: "/" + "".join(f"{each}/" for each in lines[node]),
        "lineage": lambda node: ".".join(f"{each:05}" for each in lines[node]),
        "url": lambda node: "/" + "".join(f"{made['slug'](each)}/" for each in lines[node][1:]),
        "depth": lambda node: len(lines[node]),
        "level": lambda node: len(lines[node]) - 1,
        "numchild": lambda node: Counter(parents.values())[node],
        "tree_id": lambda node: lines[node][0],
        "lft": lambda node: ends[node][0],
        "rght": lambda node: ends[node][1],
        "left": lambda node: ends[node][0] + before[lines[node][0]],
        "right": lambda node: ends[node][1] + before[lines[node][0]],
    }
    pairs = [(above, node, len(line) - 1 - at) for node, line in lines.items() for at, above in enumerate(line)]
    closure = dict(zip(("ancestor_id", "descendant_id", "generations"), zip(*pairs, strict=True), strict=True))
    return {"id": list(lines)} | {name: list(map(make, lines)) for name, make in made.items()}, closure


def rows(table):
    return sorted(table.to_pylist(), key=repr)


@pytest.mark.parametrize(
    "names",
    [
        "path depth numchild slug url",
        "ancestry level",
        "id_path",
        "lineage depth",
        "parent_id tree_id lft rght level",
        "tree_id lft rght",
        "left right",
        "parent_id left right id_path closure",
        "closure",
    ],
)
def test_a_tree_is_computed_for_other_links_than_the_real_ones(names):
    def database(seed):
        columns, closure = encodings(seed)
        nodes = {name: columns[name] for name in ("id", *names.split()) if name != "closure"}
        return {"nodes": nodes} | ({"node_paths": closure} if "closure" in names else {})

    typed, schema, _ = prepared(database(0))
    learned, _, rewrites = find_rewrites(typed, schema, 5)
    assert set(learned["nodes"].column_names) <= {"id", "parent_id", "(parent)", "slug"}
    other = {name: pa.table(columns) for name, columns in database(1).items()}
    links = rewrites.apply(other)
    assert not len(links.get("node_paths", ()))
    assert {name: rows(table) for name, table in rewrites.undo(links).items()} == {
        name: rows(table) for name, table in other.items()
    }


def test_what_only_looks_like_a_tree_is_left_alone():
    columns, _ = encodings(0)
    boxes = {"id": range(40), "left": range(40), "right": range(100, 140), "path": [f"/docs/{n}/a" for n in range(40)]}
    staff = {"id": columns["id"], "parent_id": columns["parent_id"], "level": [1, 2, 3, 4] * 10, "grade": [0] * 40}
    assert [table.tree for table in detected({"boxes": boxes, "nodes": staff}).values()] == [None, None]


PARENTS = {"shop_order": {"id": range(1, 31)}, "shop_lineitem": {"id": range(11, 51)}}
TYPES = {"id": [1, 2, 3], "app_label": ["shop"] * 3, "model": ["order", "lineitem", "coupon"]}
IDS = [*range(1, 31), *range(21, 51)]


@pytest.mark.parametrize(
    ("columns", "types"),
    [
        ({"about_type": ["Shop::Order"] * 30 + ["Shop::LineItem"] * 30, "about_id": IDS}, None),
        ({"model_type": ["App\\Models\\Order"] * 30 + ["App\\Models\\LineItem"] * 30, "model_id": IDS}, None),
        ({"content_type_id": [1] * 30 + [2] * 30, "object_id": IDS}, TYPES),
        ({"content_type_id": [1] * 30 + [2] * 30, "object_pk": list(map(str, IDS))}, TYPES),
    ],
)
def test_a_polymorphic_key_is_found_printed_and_read_back(columns, types):
    tables = PARENTS | {"notes": {"id": range(60), **columns}} | ({"content_types": types} if types else {})
    typed, schema, profile = prepared(tables)
    [key] = schema.tables["notes"].polymorphic_keys
    assert (key.by, key.column, list(key.parents.values())) == (*columns, list(PARENTS))
    printed = yaml.safe_load(schema_yaml(schema, profile))
    assert detected(tables, printed["tables"]) == schema.tables
    learned, described, rewrites = find_rewrites(typed, schema, 5)
    assert {key.parent for key in described.tables["notes"].foreign_keys} >= set(PARENTS)
    assert rewrites.undo(learned)["notes"] == typed["notes"]


def test_a_type_and_an_id_that_name_no_table_are_no_key():
    events = {"id": range(60), "device_type": ["phone", "tablet"] * 30, "device_id": IDS}
    assert not detected(PARENTS | {"events": events})["events"].polymorphic_keys


def test_a_declared_type_may_go_by_its_name():
    tables = PARENTS | {"content_types": TYPES, "notes": {"id": range(60), "ct": [1] * 30 + [2] * 30, "n": IDS}}
    keys = [{"columns": "ct", "parent": "content_types"}, {"columns": "n", "by": "ct"}]
    keys[1]["parents"] = {"shop.order": "shop_order", "lineitem": "shop_lineitem"}
    [key] = detected(tables, {"notes": {"foreign_keys": keys}})["notes"].polymorphic_keys
    assert key.parents == {"1": "shop_order", "2": "shop_lineitem"}
    keys[1]["parents"] = {"Invoice": "shop_order"}
    with pytest.raises(TablekinError, match="No row has any of the types"):
        detected(tables, {"notes": {"foreign_keys": keys}})
    with pytest.raises(TablekinError, match="one column, `by` and `parents`"):
        read_schema({"tables": {"notes": {"foreign_keys": {"columns": "n", "by": "ct"}}}})


def test_a_key_may_be_named_for_a_class_and_a_bare_value_is_no_key():
    choices = pa.table({"id": range(1, 7), "type": ["TaskPriority"] * 3 + ["WorkActivity"] * 3})
    tasks = pa.table({"id": range(1, 61), "priority_id": [1, 2, 3] * 20, "activity_id": [1, 2, 4] * 20})
    changes = pa.table({"id": range(1001, 1121), "value": [str(n % 60 + 1) for n in range(120)]})
    found = detected({"choices": choices, "tasks": tasks, "changes": changes})
    assert [(key.columns, key.parent) for key in found["tasks"].foreign_keys] == [(("priority_id",), "choices")]
    assert not found["changes"].foreign_keys
