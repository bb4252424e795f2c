import gzip
import json

import pytest
from storage_steps import contents, load, save

from tablekin.errors import TablekinError

ROWS = {"id": [1, 2], "note": ["p", "q"]}
CSV = "id,note\n1,p\n2,q\n"
RECORDS = [{"id": 1, "note": "p"}, {"id": 2, "note": "q"}]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


def folder(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return root


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("orders.json", json.dumps(RECORDS, indent=2)),
        ("orders.JSON", LINES),
        ("orders.json.gz", gzip.compress(LINES.encode(), mtime=0)),
        ("orders.txt", CSV),
        ("orders.txt", CSV.replace(",", "\t").encode("utf-16")),
        ("orders.txt", "Orders of the week\n\n" + CSV.replace(",", "|")),
    ],
    ids=range(6),
)
def test_a_table_beside_others_is_read_and_comes_back_in_its_format(tmp_path, caplog, name, data):
    tables = load(folder(tmp_path / "in", {"customers.csv": CSV, name: data}))
    assert contents(tables) == {"customers": ROWS, "orders": ROWS}
    assert "skipped" not in caplog.text
    assert contents(load(save(tables, tmp_path / "out", source_format="csv") / name)) == {"orders": ROWS}


@pytest.mark.parametrize("table", ["t.csv", "t.json", "t.txt"])
def test_notes_and_settings_are_no_tables(tmp_path, table):
    notes = {
        "README.txt": "a,b\nc,d\n",
        "requirements.txt": "numpy>=1,<3\npandas>=1,<3\n",
        "about.txt": "Exported from the till, in May.\nAsk the office, if in doubt.\n",
        "package.json": json.dumps({"name": "x", "files": RECORDS}, indent=2),
        "report.json": json.dumps({"score": 1}),
        "t_schema.json": json.dumps([{"name": "id", "type": "INTEGER"}]),
        "settings.json": "// with a comment\n{}",
        "empty.txt": "",
        "binary.txt": b"\x89\0\0\xff\0\n\0",
    }
    assert list(load(folder(tmp_path, notes | {table: json.dumps(RECORDS) if "json" in table else CSV}))) == ["t"]


def test_whatever_may_hold_data_and_is_not_read_is_named(tmp_path, caplog):
    named = ["a.avro", "b.feather", "c.sav", "d.xlsx", "e.sqlite", "f.zip", "g.sql", "h", "i.json", "j.txt", "t.json"]
    quiet = ["README.md", "LICENSE", "schema.yml", "plot.png", "_SUCCESS", ".t.csv.crc"]
    files = dict.fromkeys(named + quiet, "x") | {"t.csv": CSV, "t.json": LINES, "old/t.csv": CSV}
    folder(tmp_path, files)
    (tmp_path / "lost.csv").symlink_to("nowhere")
    assert list(load(tmp_path)) == ["t"]
    [message] = caplog.messages
    assert sorted(message.rsplit(": ", 1)[1][:-1].split(", ")) == sorted([*named, "old/", "lost.csv"])


def test_a_table_beside_a_database_is_named(tmp_path, caplog):
    save(load(folder(tmp_path, {"orders.json": LINES})), tmp_path / "shop.sqlite")
    assert list(load(tmp_path)) == ["orders"]
    assert "orders.json" in caplog.text


def test_a_folder_with_nothing_to_read_names_what_it_has(tmp_path):
    with pytest.raises(TablekinError, match=r"no tables.*people\.sav"):
        load(folder(tmp_path, {"people.sav": "x"}))


@pytest.mark.parametrize(
    ("suffix", "parts", "rows"),
    [
        ("csv", ["id,note\n1,p", "", "id,note\n2,q\n"], ROWS),
        ("csv", ["id\n1\n", "id\n2\n"], {"id": [1, 2]}),
        ("json", LINES.splitlines(), ROWS),
    ],
)
def test_sparks_parts_of_text_are_one_table(tmp_path, suffix, parts, rows):
    files = {f"orders/part-0000{number}-c000.{suffix}": text for number, text in enumerate(parts)}
    folder(tmp_path / "in", files | {"orders/_SUCCESS": "", f"orders/.part-00000-c000.{suffix}.crc": "x"})
    assert contents(load(tmp_path / "in")) == contents(load(tmp_path / "in" / "orders")) == {"orders": rows}
    assert contents(load(save(load(tmp_path / "in"), tmp_path / "out") / f"orders.{suffix}")) == {"orders": rows}
