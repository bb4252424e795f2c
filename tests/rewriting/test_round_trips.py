"""A rewritten database gives the source back, and holds no key that few subjects have."""

import datetime as dt
import json
import logging
import random
from decimal import Decimal

import pyarrow as pa
import pytest
from in_pieces import both_ways

from tablekin import ingest
from tablekin.errors import TablekinError
from tablekin.kinds import Kind
from tablekin.rewriting import Rewrites, find_rewrites
from tablekin.schema import Schema
from tablekin.storage.read_settings import ReadSettings

ROWS = 120


def rewritten(tables, schema=None, min_subjects=5):
    typed, found, _ = ingest.prepare(
        tables, ingest.read_schema(schema), Schema(), ingest.IngestSettings(), ReadSettings()
    )
    return typed, find_rewrites(typed, found, min_subjects)


def of_documents(documents, schema=None, min_subjects=5, **style):
    texts = [json.dumps(each, **style) for each in documents]
    return rewritten({"t": pa.table({"id": range(len(texts)), "doc": texts})}, schema, min_subjects)


def given_back(result):
    stored = Rewrites.model_validate_json(result.rewrites.model_dump_json())
    return stored.undo(result.tables)


def random_maker(rng, depth):
    """A function that makes values of one random shape."""
    leaves = [
        lambda: rng.randrange(-5, 10**12),
        lambda: round(rng.uniform(-9, 9), 2),
        lambda: rng.random() < 0.5,
        lambda: rng.choice(["a", 'say "b"', "c\\d\n\x01", "é😀", ""]),
        lambda: rng.choice(["2021-03-04", "2022-11-30", "2020-01-15", ""]),
        lambda: None,
    ]
    sort = rng.choice(["leaf", "object", "object", "list", "pair", "either"]) if depth else "leaf"
    if sort == "leaf":
        return rng.choice(leaves)
    inner = {key: (random_maker(rng, depth - 1), rng.choice([1, 0.6])) for key in rng.sample(["a", 'b."c', "", "*"], 2)}
    first, second = (make for make, _ in inner.values())
    return {
        "object": lambda: {key: make() for key, (make, share) in inner.items() if rng.random() < share},
        "list": lambda: [first() for _ in range(rng.randrange(3))],
        "pair": lambda: [rng.randrange(9), rng.randrange(9)],
        "either": lambda: rng.choice([first, second])(),
    }[sort]


@pytest.mark.parametrize("seed", range(8))
def test_random_documents_come_back(seed):
    make = random_maker(random.Random(seed), 3)
    documents = [{"n": row, "value": make()} for row in range(ROWS)]
    _, result = of_documents(documents, min_subjects=1)
    assert not any(kind == Kind.JSON for table in result.schema.tables.values() for kind in table.columns.values())
    assert list(map(json.loads, given_back(result)["t"]["doc"].to_pylist())) == documents


@pytest.mark.parametrize("separators", [(",", ":"), (", ", ": ")])
def test_spacing_and_the_order_of_keys_are_kept(separators):
    documents = [{"z": "a, b: c", **({"m": [1.0]} if row % 2 else {}), "a": {"k": row}} for row in range(ROWS)]
    typed, result = of_documents(documents, separators=separators)
    assert given_back(result)["t"].equals(typed["t"])


def nested_table():
    rows = range(ROWS)
    line = pa.struct({"at": pa.timestamp("ms"), "price": pa.decimal128(6, 2), "sizes": pa.large_list(pa.int8())})
    lines = [
        [
            {"at": dt.datetime(2020, 1, 1 + at), "price": Decimal(row), "sizes": [1] * at or None}
            for at in range(row % 4)
        ]
        for row in rows
    ]
    columns = {
        "id": rows,
        "lines": pa.array([each if row % 7 else None for row, each in enumerate(lines)], pa.list_(line)),
        "point": pa.array([[row, -row] if row % 5 else None for row in rows], pa.list_(pa.float32(), 2)),
        "counts": pa.array([dict.fromkeys("abc"[: row % 4], row) for row in rows], pa.map_(pa.string(), pa.int32())),
        "owner": pa.array([{"since": f"2020-01-{row % 28 + 1:02}", "rank": None} if row % 3 else None for row in rows]),
    }
    return pa.table(columns)


def test_nested_arrow_types_come_back_whole_and_in_pieces():
    def there_and_back():
        typed, result = rewritten({"t": nested_table()})
        assert list(result.tables) == ["t", "t.lines[]", "t.lines[].sizes[]", "t.counts[]"]
        assert result.schema.tables["t"].columns["owner.since"] == Kind.DATETIME
        return given_back(result)["t"].equals(typed["t"], check_metadata=True)

    assert both_ways(there_and_back) == (True, True)


def test_leaves_get_the_kinds_of_columns():
    documents = [
        {
            "user": {"name": f"Real{row} Person", "email": f"u{row}@x.test"},
            "address": {"line1": f"Zq{row} Lodge", "country": "NO" if row % 2 else "SE"},
            "api_key": "same for all",
            "price": f"{row}.50",
            "at": f"2020-01-{row % 28 + 1:02}T10:00:00Z",
        }
        for row in range(ROWS)
    ]
    assert of_documents(documents)[1].schema.tables["t"].columns == {
        "id": "id",
        "doc.user.name": "pii",
        "doc.user.email": "pii",
        "doc.address.line1": "pii",
        "doc.address.country": "categorical",
        "doc.api_key": "pii",
        "doc.price": "numerical",
        "doc.at": "datetime",
    }


def test_the_schema_gives_a_leaf_its_kind():
    documents = [{"page": "ab"[row % 2], "items": [{"n": row % 9}] * (row % 3)} for row in range(ROWS)]

    def leaves(**said):
        return of_documents(documents, {"tables": {"t": {"columns": said}}})[1].rewrites.leaves["t"]

    assert leaves() == {"doc.page": "categorical", "doc.items[].n": "numerical"}
    said = {"doc.page": "pii", "doc.items[].n": "categorical"}
    assert leaves(**said) == said
    for wrong, message in (({"doc.pgae": "pii"}, "Did you mean 'doc.page'"), ({"doc.page": "numerical"}, "cannot be")):
        with pytest.raises(TablekinError, match=message):
            leaves(**wrong)


def test_a_key_of_few_subjects_is_not_stored(caplog):
    documents = [{"n": row} | ({"zebulon": 1} if row < 4 else {}) for row in range(ROWS)]
    with caplog.at_level(logging.WARNING):
        _, result = of_documents(documents)
    assert "zebulon" not in result.rewrites.model_dump_json() + result.schema.model_dump_json() + caplog.text
    assert "JSON keys that are left out" in caplog.text


def test_keys_that_are_data_become_rows():
    documents = [{f"zebulon{row}_{at}": at for at in range(1 + row % 3)} for row in range(ROWS)]
    _, result = of_documents(documents)
    assert "zebulon" not in result.rewrites.model_dump_json() + result.schema.model_dump_json()
    assert list(map(json.loads, given_back(result)["t"]["doc"].to_pylist())) == documents


@pytest.mark.parametrize(
    ("documents", "schema"),
    [
        ([{"vector": [0.5] * 300}] * ROWS, None),
        ([json.loads('{"a":' * 50 + "1" + "}" * 50)] * ROWS, None),
        ([{"n": row} for row in range(ROWS)], {"tables": {"t": {"unique": ["doc"]}}}),
        ([{"n": row} for row in range(ROWS)], {"tables": {"t": {"rules": ["LENGTH(doc) < 99"]}}}),
    ],
)
def test_what_is_too_large_or_is_read_whole_stays_a_document(documents, schema):
    _, result = of_documents(documents, schema)
    assert list(result.tables) == ["t"] and Kind.JSON in result.schema.tables["t"].columns.values()
    assert list(map(json.loads, given_back(result)["t"]["doc"].to_pylist())) == documents


def test_a_broken_document_gives_a_valid_one():
    texts = [json.dumps({"n": row}) for row in range(ROWS)]
    _, result = rewritten({"t": pa.table({"doc": ['{"n": 1, "cut sh', *texts]})})
    assert given_back(result)["t"]["doc"].to_pylist() == ["{}", *texts]


def test_a_database_without_documents_is_left_alone(shop_frames):
    typed, result = rewritten({name: pa.Table.from_pandas(frame) for name, frame in shop_frames.items()})
    assert result.tables is typed and not result.rewrites.steps


@pytest.mark.parametrize(("declared", "keys"), [({}, (("doc.user.id",),)), ({"subject_keys": []}, ())])
def test_a_document_says_whom_its_row_is_about(declared, keys):
    """Ten rows of one user are one subject, so a key that only that user has is not kept."""
    documents = [{"user": {"id": 7000 + row % 12}, "n": row} | ({} if row % 12 else {"own": 1}) for row in range(ROWS)]
    typed, result = of_documents(documents, {"tables": {"t": declared}})
    about = result.schema.tables["t"]
    assert about.subject_keys == keys and ("doc.own" in about.columns) == (not keys)
    for tables in (result.tables, result.rewrites.apply(typed)):
        assert len(set(ingest.subject_rows(result.schema, tables, "t"))) == (12 if keys else ROWS)
