import datetime as dt
import gzip
import json

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from storage_steps import contents, load, save

from tablekin.errors import TablekinError

CLEAN = 'id,name,price,day\n1,Zoë,1234.50,2023-06-23\n2,"a, b",0.25,2023-01-02\n3,NA,,2022-12-31\n'
CONTINENTAL = "id;name;price;day\r\n1;Zoë;1.234,50;23.06.2023\r\n2;a, b;0,25;02.01.2023\r\n3;NA;;31.12.2022\r\n"
ALL_QUOTED = (
    '"id","name","price","day"\n"1","Zoë","1234.50","2023-06-23"\n"2","a, b","0.25","2023-01-02"\n'
    '"3","NA","","2022-12-31"\n'
)
EXPECTED = {
    "id": [1, 2, 3],
    "name": ["Zoë", "a, b", "NA"],
    "price": [1234.5, 0.25, None],
    "day": [dt.date(2023, 6, 23), dt.date(2023, 1, 2), dt.date(2022, 12, 31)],
}
DIALECTS = {
    "clean": CLEAN.encode(),
    "continental": CONTINENTAL.encode("cp1252"),
    "tabs in UTF-16": CONTINENTAL.replace(";", "\t").encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-be"),
    "big-endian UTF-16": f"\ufeff{CLEAN}".encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "old Mac": CLEAN.replace("\n", "\r").encode(),
    "pipes": CONTINENTAL.replace(";", "|").encode(),
    "all quoted": ALL_QUOTED.encode(),
    "declared delimiter": f"sep=;\r\n{CONTINENTAL}".encode(),
}
UNTIDY = {
    "title": f"Sales\n\n{CLEAN}",
    "title with a comma": f"Sales, 2023\nExported:,2024-01-01\n\n{CLEAN}",
    "padded title": f"Sales;;;\r\n;;;\r\n{CONTINENTAL}",
    "comments": f"# made by a, b, c and d\n{CLEAN}",
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "stray spaces": CLEAN.replace(",", " , ").replace("a ,  b", "a, b"),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "empty first column": "".join(f",{line}" for line in CLEAN.splitlines(keepends=True)),
    "no last line end": CLEAN.rstrip(),
    "header again": CLEAN.replace("\n3", "\nid,name,price,day\n3"),
    "headings over groups": f"Who,,What,\n{CLEAN}",
    "units": CLEAN.replace("day\n", "day\n,,$,\n"),
    "totals": f"{CLEAN}Total,,1234.75,\n",
}


def file(folder, data, name="t.csv"):
    (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return folder / name


@pytest.mark.parametrize("data", DIALECTS.values(), ids=DIALECTS)
def test_a_file_reads_like_a_clean_one_and_comes_back_in_its_dialect(tmp_path, data):
    tables = load(file(tmp_path, data))
    assert contents(tables) == {"t": EXPECTED}
    assert save(tables, tmp_path / "out.csv", source_format="csv").read_bytes() == data


@pytest.mark.parametrize("text", UNTIDY.values(), ids=UNTIDY)
def test_an_untidy_file_reads_like_a_clean_one(tmp_path, text):
    assert contents(load(file(tmp_path, text))) == {"t": EXPECTED}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('a,b\n"",x\n,"two\r\nlines"\n', {"a": ["", None], "b": ["x", "two\nlines"]}),
        ('a,b\n5" nail,"say \\"hi\\""\n', {"a": ['5" nail'], "b": ['say "hi"']}),
        ('a\tb\n"Weird" Al\tx\n', {"a": ['"Weird" Al'], "b": ["x"]}),
        ("price\n1,5\n2,25\n", {"price": [1.5, 2.25]}),
        ("tags\na;b\nc\nd\n", {"tags": ["a;b", "c", "d"]}),
        ("a,b\nx,n/a\ny,1\nz,2\n", {"a": ["x", "y", "z"], "b": [None, 1, 2]}),
        ("name;kg\nLee, Ann;1,5\nRay, Bo;2,25\n", {"name": ["Lee, Ann", "Ray, Bo"], "kg": [1.5, 2.25]}),
        ("a,b\n", {"a": [], "b": []}),
        (",a\n0,x\n1,y\n", {"column_1": [0, 1], "a": ["x", "y"]}),
        ("0,1,2\n5,3,9\n", {"0": [5], "1": [3], "2": [9]}),
        ("city,2022,2023\nRome,5,3\n", {"city": ["Rome"], "2022": [5], "2023": [3]}),
        ("a,A\n\\N,NULL\nx,1\n", {"a": [None, "x"], "A": [None, 1]}),
        ("a,b,c\nx,,\ny,,\nz,w,v\n", {"a": ["x", "y", "z"], "b": [None, None, "w"], "c": [None, None, "v"]}),
    ],
)
def test_unusual_cells_and_headers(tmp_path, text, expected):
    assert contents(load(file(tmp_path, text))) == {"t": expected}


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("t.csv", "", "empty"),
        ("t.csv", "a,b,c\n1,2,3\n4,secret\n5,6,7\n", "line 3.*2 cells where 3"),
        ("t.csv", "a,b\n1,2\n3,4,secret\n5,6\n", "line 3.*3 cells where 2"),
        ("t.csv", "a,b\n1,2,secret\n3,4,5\n", "2 column names"),
        ("t.csv", 'a,b\n1,2\n3,"secret\n4,5\n', "line 3.*not closed"),
        ("t.csv", "a,b,a\n1,2,3\n", "repeats the column name 'a'"),
        ("t.csv", "a;b\n1.234;x\n", "read.decimal_mark"),
        ("t.csv", b"\x89PNG\r\n\x1a\n\0\0\0", "not a text file"),
        ("t.csv", "a\né\n".encode() + b"\xe9\n", "read.encoding"),
        ("t.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut short"),
        ("t.jsonl", '{"a": 1}\n{"a": "secret', "line 2"),
        ("t.jsonl", '{"a": 1}\n[2]\n', "record 2"),
        ("t.jsonl", '{"a": 1, "a": 2}\n', "repeated"),
        ("t.jsonl", '{"a": ' + "[" * 100_000, "nests too deeply"),
        ("t.parquet", b"PAR1 cut", "cut short"),
        ("t.xlsx", b"PK\x03\x04 cut", "damaged"),
        ("t.sqlite", b"", "empty"),
        ("t.sqlite", b"SQLite format 3\0" + b"x" * 200, "Cannot read t.sqlite"),
        ("t.duckdb", b"12345678DUCK\0" + b"x" * 200, "Cannot read t.duckdb"),
        ("t.pdf", b"%PDF", "should end in"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_file_gets_one_message_without_values(tmp_path, name, data, message):
    with pytest.raises(TablekinError, match=message) as error:
        load(file(tmp_path, data, name))
    assert "secret" not in str(error.value)


def test_settings_decide_what_a_file_does_not_say(tmp_path):
    path = file(tmp_path, "7~Привет\n8~мир\n".encode("cp1251"))
    tables = load(path, encoding="cp1251", delimiter="~", header_row=0)
    assert contents(tables) == {"t": {"column_1": [7, 8], "column_2": ["Привет", "мир"]}}
    assert save(tables, tmp_path / "out.csv", source_format="csv").read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Привет" * 99, "utf-16"),
        ("ÿþ", "cp1252"),
        ("5 €", "utf-8"),
        ("5 €", "cp1252"),
        ("\x1b[1mé", "cp1252"),
        ("é", "utf-16-le"),
        ("名前住所" * 99, "utf-16-be"),
        ("😀" * 99, "utf-32"),
        (("x" * 2**10 + "\n") * 2**12 + "Zoë", "cp1252"),
    ],
    ids=range(9),
)
def test_an_encoding_is_found_from_little_evidence(tmp_path, text, encoding):
    table = load(file(tmp_path, f"n\n{text}\n".encode(encoding)), {"n": "text"}, header_row=1)["t"]
    assert table["n"][-1].as_py() == text.split("\n")[-1]


def test_the_encoding_setting_leaves_unicode_files_alone(tmp_path):
    for encoding in ("cp1251", "utf-8", "utf-16"):
        file(tmp_path, "\n".join(["name", "Привет"]).encode(encoding), f"{encoding}.csv")
    assert list(contents(load(tmp_path, encoding="cp1251", header_row=1)).values()) == [{"name": ["Привет"]}] * 3


def test_limits_name_their_setting(tmp_path):
    with pytest.raises(TablekinError, match="max_columns"):
        load(file(tmp_path, CLEAN), max_columns=3)
    with pytest.raises(TablekinError, match=r"row 1 .*max_cell_bytes"):
        load(file(tmp_path, "a\n" + "x" * 200_000), max_cell_bytes=100_000)
    with pytest.raises(TablekinError, match="max_expansion"):
        load(file(tmp_path, gzip.compress(b"0" * 2**22) * 1000, "t.csv.gz"), max_expansion=2)


@pytest.mark.parametrize("suffix", [".csv.gz", ".tsv.bz2", ".csv.xz", ".jsonl.zst", ".csv.zip"])
def test_compressed_files_come_back_compressed(tmp_path, suffix):
    save(load(file(tmp_path, CLEAN)), tmp_path / "packed", format=suffix)
    save(load(tmp_path / "packed"), tmp_path / "again", source_format="csv")
    assert contents(load(tmp_path / "again" / f"t{suffix}")) == {"t": EXPECTED}


def test_json_that_python_writes_is_read(tmp_path):
    lines = '{"x": NaN, "n": 18446744073709551615}\n{"x": Infinity, "n": 1}\n'
    assert contents(load(file(tmp_path, lines, "t.jsonl")))["t"]["x"] == [None, float("inf")]


def test_letters_beyond_the_encoding_turn_the_file_into_utf8(tmp_path):
    table = load(file(tmp_path, "name\nZoë\n".encode("cp1252")))["t"]
    table = pa.Table.from_arrays([pa.array(["Łucja"])], schema=table.schema)
    assert contents(load(save({"t": table}, tmp_path / "out.csv"))) == {"out": {"name": ["Łucja"]}}


def test_json_lines_come_back_with_their_types_and_spelling(tmp_path):
    records = [
        {"id": 2**60, "zip": "00501", "day": "23/06/2023", "tags": ["a"], "any": 1, "doc": {"a": 1}, "x": 1.0},
        {"id": None, "zip": "12", "day": None, "tags": [], "any": "one", "doc": {"b": [2]}, "x": 2.5},
    ]
    text = "".join(json.dumps(record) + "\n" for record in records)
    tables = load(file(tmp_path, text, "t.jsonl"))
    assert tables["t"].schema.types[:4] == [pa.int64(), pa.string(), pa.date32(), pa.list_(pa.string())]
    assert save(tables, tmp_path / "out.jsonl").read_text() == text
    tables = load(file(tmp_path, json.dumps(records, indent=2), "t.json"))
    assert json.loads(save(tables, tmp_path / "out.json").read_text()) == records


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.text('xé,;\t|"\n\\', max_size=6).map(str.strip), min_size=1, max_size=4),
    st.sampled_from(["csv", "tsv"]),
)
def test_any_text_survives_a_file(tmp_path_factory, texts, format):
    tables = {"t": pa.table({"id": range(len(texts)), "text": texts})}
    assert contents(load(save(tables, tmp_path_factory.mktemp("any"), format))) == contents(tables)
