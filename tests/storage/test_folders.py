import datetime as dt
import errno
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from storage_steps import contents, load, save

from tablekin import storage
from tablekin.errors import TablekinError
from tablekin.storage.files import parquet
from tablekin.storage.read_settings import ReadSettings

TABLES = {"a": pa.table({"x": [1, 2]}), "b": pa.table({"y": ["p", "q"]})}


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def test_parquet_keeps_every_type(tmp_path):
    table = pa.table(
        {
            "money": pa.array([Decimal("1.50")], pa.decimal128(6, 2)),
            "when": pa.array([10**18 + 1], pa.timestamp("ns", "Asia/Tokyo")),
            "text date": ["23 Jun 2023"],
            "number date": [20230623],
            "nested": [{"a": [1]}],
            "uuid": pa.array([b"0" * 16], pa.uuid()),
        }
    )
    pq.write_table(table, tmp_path / "t.parquet")
    tables = load(tmp_path / "t.parquet")
    assert tables["t"]["text date"].to_pylist() == [dt.date(2023, 6, 23)]
    written = pq.read_table(save(tables, tmp_path / "out.parquet"))
    assert written.equals(pq.read_table(tmp_path / "t.parquet"), check_metadata=True)


def test_csv_gets_real_types_in_parquet(tmp_path):
    (tmp_path / "t.csv").write_text("n;day;ok\n1,5;23.06.2023;yes\n2;24.06.2023;no\n")
    written = pq.read_table(save(load(tmp_path / "t.csv"), tmp_path / "t.parquet"))
    assert written.schema.types == [pa.float64(), pa.date32(), pa.bool_()]


def test_partitions_come_back(tmp_path):
    table = pa.table({"x": [1, 2, 3], "year": [2022, 2023, 2023], "zip": ["00501", "00501", "a/b"]})
    pq.write_to_dataset(table, tmp_path / "in" / "sales", ["year", "zip"])
    (tmp_path / "in" / "sales" / "_SUCCESS").touch()
    assert contents(load(tmp_path / "in")) == contents(load(tmp_path / "in" / "sales")) == {"sales": table.to_pydict()}
    save(load(tmp_path / "in"), tmp_path / "out")
    assert "sales/year=2022/zip=00501" in listing(tmp_path / "out")
    assert contents(load(tmp_path / "out")) == {"sales": table.to_pydict()}


@pytest.mark.parametrize("format", ["csv", "parquet", "jsonl"])
def test_no_table_name_steers_a_path(tmp_path, format):
    names = ["../up", "/root", "a.b", "A.B", ".hidden", "con", "50%25", "顧客", "a\\b:c", "1", "_x", "k=v", "a.csv"]
    tables = {name: pa.table({"x y": [number]}) for number, name in enumerate(names)}
    save(tables, tmp_path / "out", format)
    assert len(listing(tmp_path)) == len({name.lower() for name in listing(tmp_path)}) == len(names) + 1
    assert contents(load(tmp_path / "out")) == contents(tables)


DOTTED = ["sales.order", "sales.order.item", "hr.order", "a", "a.csv", "x.json", "x.tab", "b.parquet", "aux.orders"]
DOTTED += [f"humanresources.employeedepartment{end}" for end in ("history", "plan")]


@pytest.mark.parametrize("format", ["csv", "tsv", "txt", "parquet", "jsonl", "json", "csv.gz", "csv.zip", "xlsx"])
def test_names_with_dots_stay_apart(tmp_path, format):
    tables = {name: pa.table({"x": [number, 1], "note": ["p", "q"]}) for number, name in enumerate(DOTTED)}
    for overwrite in (False, True):
        assert contents(load(save(tables, tmp_path / "out", format, overwrite=overwrite))) == contents(tables)
    assert not any(name.startswith("aux.") for name in listing(tmp_path / "out"))  # a device, on Windows


def partitioned(tmp_path):
    pq.write_to_dataset(pa.table({"x": [1, 2], "year": [2022, 2023]}), tmp_path / "in", ["year"])
    return load(tmp_path / "in")["in"]


def test_folders_with_dots_in_their_names_stay_apart(tmp_path):
    tables = dict.fromkeys(DOTTED, partitioned(tmp_path))
    for overwrite in (False, True):
        assert contents(load(save(tables, tmp_path / "out", overwrite=overwrite))) == contents(tables)


def test_overwrite_replaces_only_files_of_the_same_name(tmp_path, caplog):
    mine = ["a.csv.gz", "a.parquet", "a.txt", "a.xlsx", "other.csv"]
    for name in (*mine, "b.csv"):
        (tmp_path / name).write_text("mine")
    with pytest.raises(TablekinError, match="--overwrite"):
        save(TABLES, tmp_path, "csv")
    save(TABLES, tmp_path, "csv", overwrite=True)
    assert [path.name for path in sorted(tmp_path.iterdir()) if path.read_text() == "mine"] == mine
    assert "a.csv.gz, a.parquet, a.txt" in caplog.text


@pytest.mark.parametrize("format", [None, "csv"])
def test_a_tables_folder_is_replaced_only_if_tablekin_wrote_all_of_it(tmp_path, format):
    tables, out = {"sales": partitioned(tmp_path)}, tmp_path / "out"
    save(tables, out)
    for name in ("year=2022/part-1.parquet", "year=2022/part-0.parquet", ".notes"):
        path = out / "sales" / name
        before = path.read_bytes() if path.exists() else None
        path.write_text("mine")
        with pytest.raises(TablekinError, match=f"did not write: {name}"):
            save(tables, out, format, overwrite=True)
        assert path.read_text() == "mine"
        path.write_bytes(before) if before else path.unlink()
    assert contents(load(save(tables, out, format, overwrite=True))) == contents(tables)


@pytest.mark.parametrize("folder", ["a", "a.parquet"])
def test_another_programs_folder_of_parts_is_refused_before_training(tmp_path, folder):
    (tmp_path / folder).mkdir()
    pq.write_table(TABLES["a"], tmp_path / folder / "part-0.parquet")
    with pytest.raises(TablekinError, match=r"did not write: part-0\.parquet"):
        storage.open_destination(tmp_path, None, "parquet", overwrite=True).check(["a"])


def test_a_full_disk_leaves_everything_as_it_was(tmp_path, monkeypatch):
    save({"a": TABLES["b"]}, tmp_path / "old")
    write = parquet.write

    def fill_up(table, path):
        write(table, path)
        if path.stem == "b":
            raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr(parquet, "write", fill_up)
    for folder in ("old", "new/deep"):
        with pytest.raises(TablekinError, match="No space left"):
            save(TABLES, tmp_path / folder, overwrite=True)
    assert listing(tmp_path) == ["old", "old/a.parquet"]
    assert contents(load(tmp_path / "old")) == {"a": TABLES["b"].to_pydict()}


@pytest.mark.parametrize(
    ("location", "format", "source_format", "written"),
    [
        ("out", None, "tsv", "out/a.tsv"),
        ("out", None, "postgresql", "out/a.parquet"),
        ("out/", None, "sqlite", "out/synthetic.sqlite"),
        ("out", "xlsx", "csv", "out/synthetic.xlsx"),
        ("out.db", None, "csv", "out.db"),
        ("out.csv/", None, "jsonl", "out.csv/a.jsonl"),
    ],
)
def test_the_format_is_the_sources_unless_told(tmp_path, location, format, source_format, written):
    save(TABLES, f"{tmp_path}/{location}", format, source_format=source_format)
    assert written in listing(tmp_path)
    assert contents(load(tmp_path / location)) == contents(TABLES)


@pytest.mark.parametrize(
    ("location", "format", "message"),
    [
        ("x.csv", None, "one table"),
        ("x", "parqet", "'parquet'"),
        ("x.sqlite", "csv", "does not go"),
        ("x", "mysql", "URL"),
    ],
)
def test_an_impossible_destination_is_refused_before_training(tmp_path, location, format, message):
    with pytest.raises(TablekinError, match=message):
        storage.open_destination(tmp_path / location, format, "csv", overwrite=False).check(list(TABLES))


def test_a_folder_source(tmp_path):
    for location, message in ((tmp_path / "absent", "does not exist"), (tmp_path, "no tables")):
        with pytest.raises(TablekinError, match=message):
            load(location)
    save(TABLES, tmp_path, "csv")
    for name in ("schema.yml", "README.txt", "._a.csv"):
        (tmp_path / name).write_text("x")
    source = storage.open_source(tmp_path, ReadSettings())
    assert (source.format, source.table_names(), source.schema_file) == ("csv", ["a", "b"], tmp_path / "schema.yml")
    before = source.fingerprint()
    (tmp_path / "a.csv").write_text("x\n3\n")
    assert source.fingerprint() != before
    (tmp_path / "a.tsv").write_text("x\n3\n")
    with pytest.raises(TablekinError, match=r"a\.csv and a\.tsv"):
        load(tmp_path)
