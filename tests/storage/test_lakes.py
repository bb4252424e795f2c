"""Folders as Spark and the table formats leave them."""

import datetime as dt
import json
import shutil
import socket
import struct

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from storage_steps import contents, load, save

from tablekin import storage
from tablekin.errors import TablekinError
from tablekin.schema import Schema
from tablekin.storage.read_settings import ReadSettings

PEOPLE = pa.table({"id": [1, 2, 3], "zip": ["00501", "00501", "a/b"]})
ENDS = [dt.datetime(9999, 12, 31), dt.datetime(1, 1, 1), dt.datetime(2020, 1, 1, 0, 0, 0, 1)]
Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"


def part(path, table=PEOPLE, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path, **options)
    return path


def rows(location):
    [table] = load(location).values()
    return table.sort_by(table.column_names[0]).to_pydict()


def logged(folder, columns, features=(), settings=None, stored=PEOPLE, **file):
    """A Delta table of one file, with a log that is written by hand."""
    size = part(folder / "part-0.parquet", stored, use_deprecated_int96_timestamps=True, store_schema=False).stat()
    fields = [{"nullable": True, "metadata": {}} | column for column in columns]
    schema = json.dumps({"type": "struct", "fields": fields})
    about = {"id": "1", "format": {"provider": "parquet", "options": {}}, "partitionColumns": []}
    added = {"path": "part-0.parquet", "partitionValues": {}, "modificationTime": 1, "dataChange": True}
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": features, "writerFeatures": features}
    actions = [
        {"protocol": protocol},
        {"metaData": about | {"schemaString": schema, "configuration": settings or {}}},
        {"add": added | {"size": size.st_size, "stats": json.dumps({"numRecords": len(stored)})} | file},
    ]
    (folder / "_delta_log").mkdir()
    (folder / "_delta_log" / f"{0:020}.json").write_text("\n".join(map(json.dumps, actions)))
    return folder


@pytest.mark.parametrize("name", ["t.parquet", "t/part-0.parquet", "t/k=1/part-0.parquet"])
def test_sparks_timestamps_keep_their_years(tmp_path, name):
    table = pa.table({"end": ENDS, "ends": [[end] for end in ENDS]})
    part(tmp_path / name, table, use_deprecated_int96_timestamps=True, store_schema=False)
    assert load(tmp_path)["t"].select(["end", "ends"]).equals(table)


def test_sparks_timestamps_keep_their_years_in_delta(tmp_path):
    logged(tmp_path, [{"name": "end", "type": "timestamp"}], stored=pa.table({"end": ENDS}))
    assert [end.replace(tzinfo=None) for end in rows(tmp_path)["end"]] == sorted(ENDS)


def test_only_the_finished_parts_count(tmp_path, caplog):
    for name in ("part-0.parquet", "part-1.parquet", "_temporary/0/part-2.parquet", ".part-0.parquet.crc"):
        part(tmp_path / name)
    (tmp_path / "_committed_7").write_text(json.dumps({"added": ["part-0.parquet"], "removed": ["part-1.parquet"]}))
    assert rows(tmp_path) == PEOPLE.to_pydict()
    assert "has not finished" in caplog.text


def test_other_files_among_partitions_are_named(tmp_path, caplog):
    part(tmp_path / "k=1" / "part-0.parquet")
    (tmp_path / "k=1" / "late.csv").write_text("id\n4\n")
    (tmp_path / "README.md").touch()
    assert rows(tmp_path)["k"] == [1, 1, 1]
    assert "late.csv" in caplog.text


@pytest.mark.parametrize("partitions", [None, ["zip"]])
def test_a_delta_table_has_the_rows_of_its_latest_version(tmp_path, partitions):
    folder = tmp_path / "in" / "people"
    write_deltalake(folder, PEOPLE, partition_by=partitions)
    before = storage.open_source(folder, ReadSettings()).fingerprint()
    DeltaTable(folder).delete("zip = 'a/b'")  # of a whole partition, which changes only the log
    assert storage.open_source(folder, ReadSettings()).fingerprint() != before
    DeltaTable(folder).create_checkpoint()
    write_deltalake(folder, pa.table({"id": [4], "zip": ["x"], "age": [30]}), mode="append", schema_mode="merge")
    (folder / "_delta_log" / f"{0:020}.json").unlink()
    expected = {"id": [1, 2, 4], "zip": ["00501", "00501", "x"], "age": [None, None, 30]}
    assert rows(folder) == rows(folder.parent) == expected

    for overwrite in (False, True):
        save(load(folder), tmp_path / "out", overwrite=overwrite)
    written = DeltaTable(tmp_path / "out" / "people")
    assert (written.version(), written.metadata().partition_columns) == (0, partitions or [])
    assert rows(tmp_path / "out") == expected
    assert not (save(load(folder), tmp_path / "plain", "parquet") / "people" / "_delta_log").exists()
    assert pq.read_table(tmp_path / "plain" / "people").num_rows == 3


def test_a_delta_table_is_read_in_the_same_order_each_time(tmp_path):
    for start in range(0, 200_000, 50_000):
        write_deltalake(tmp_path, pa.table({"id": pa.arange(start, start + 50_000)}), mode="append")
    first, *others = (contents(load(tmp_path)) for _ in range(4))
    assert all(first == other for other in others)


def test_a_deletion_vector_deletes_its_rows(tmp_path):
    bitmap = struct.pack("<IQI", 1681511377, 1, 0) + struct.pack("<IIHHIH", 12346, 1, 0, 0, 16, 1)  # of row 1
    words = struct.unpack(">9I", bitmap + b"\0\0")
    text = "".join(Z85[word // 85**place % 85] for word in words for place in range(4, -1, -1))
    vector = {"storageType": "i", "pathOrInlineDv": text, "sizeInBytes": len(bitmap), "cardinality": 1}
    logged(tmp_path, [{"name": "id", "type": "long"}], ["deletionVectors"], deletionVector=vector)
    assert rows(tmp_path) == {"id": [1, 3]}


def test_a_renamed_column_is_found_and_a_dropped_one_is_not(tmp_path):
    mapping = {"delta.columnMapping.id": 1, "delta.columnMapping.physicalName": "id"}
    column = {"name": "person id", "type": "long", "metadata": mapping}
    logged(tmp_path, [column], ["columnMapping"], {"delta.columnMapping.mode": "name"})
    assert rows(tmp_path) == {"person id": [1, 2, 3]}


def test_a_delta_log_leads_to_no_server(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/part-0.parquet"
        vector = {"storageType": "p", "pathOrInlineDv": address, "offset": 1, "sizeInBytes": 34, "cardinality": 1}
        for name, file in {"a": {"path": address}, "b": {"deletionVector": vector}}.items():
            with pytest.raises(TablekinError, match="on a server"):
                load(logged(tmp_path / name, [{"name": "id", "type": "long"}], ["deletionVectors"], **file))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_delta_table_that_cannot_be_read_right_is_refused(tmp_path):
    columns = [{"name": "id", "type": "long"}]
    with pytest.raises(TablekinError, match="feature fromTheFuture"):
        load(logged(tmp_path / "a", columns, ["fromTheFuture"]))
    with pytest.raises(TablekinError, match="missing or damaged"):
        load(logged(tmp_path / "b", columns, path="vacuumed.parquet"))
    write_deltalake(tmp_path / "c" / "k=1", PEOPLE, partition_by=["id"])
    for part_of_it in ("c", "c/k=1/id=1"):
        with pytest.raises(TablekinError, match="only its log tells"):
            load(tmp_path / part_of_it)


@pytest.mark.parametrize(
    ("format", "log", "data"),
    [("Iceberg", "metadata/v1.metadata.json", "data"), ("Hudi", ".hoodie/hoodie.properties", "k=1")],
)
def test_other_table_formats_are_refused_by_name(tmp_path, format, log, data):
    part(tmp_path / "t" / data / "part-0.parquet")
    part(tmp_path / "t" / log)
    for location in (tmp_path, tmp_path / "t", tmp_path / "t" / data):
        with pytest.raises(TablekinError, match=format):
            load(location)


def test_a_path_is_never_taken_for_another(tmp_path):
    write_deltalake(tmp_path / "a b", PEOPLE)
    shutil.copytree(tmp_path / "a b", tmp_path / "a%20b")
    with pytest.raises(TablekinError, match="%20 in its path"):
        load(tmp_path / "a%20b")
    with pytest.raises(TablekinError, match="%20 in its path"):
        save(load(tmp_path / "a b"), tmp_path / "new%20data")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a b", "a%20b"]


def test_a_type_that_delta_lacks_is_a_problem_before_training(tmp_path):
    write_deltalake(tmp_path / "t", PEOPLE)
    table = load(tmp_path)["t"].append_column("wait", pa.array([1, 2, 3], pa.duration("s")))
    for format, count in ((None, 1), ("parquet", 0)):
        destination = storage.open_destination(tmp_path / "out", format, "parquet", overwrite=False)
        assert len(destination.problems({"t": table}, {"t": 3}, Schema())) == count
