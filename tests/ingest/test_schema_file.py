import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from ingest.detect import prepared

from tablekin.errors import TablekinError
from tablekin.ingest import Profile, read_schema, schema_yaml
from tablekin.schema import ForeignKey, Schema, TableSchema


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("schema") / "schema.yml"

    def read_text(text):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_schema(path)

    return read_text


def test_names_that_yaml_would_convert_stay_names(read):
    schema = read("tables: {no: {primary_key: [on, 2020, null, 010, 1.50], columns: {null: id}, synthesize: no}}")
    assert schema.tables["no"] == TableSchema(
        primary_key=("on", "2020", "null", "010", "1.50"), columns={"null": "id"}, synthesize=False
    )


def test_shorthand_is_spelt_out(read):
    table = read("""
tables:
  t: {primary_key: id, unique: [a, [b, c]], distinct: [a, b], rules: a < b, foreign_keys: {columns: a, parent: p}}
""").tables["t"]
    assert (table.primary_key, table.unique, table.distinct) == (("id",), (("a",), ("b", "c")), (("a", "b"),))
    assert (table.rules, table.foreign_keys) == (("a < b",), (ForeignKey(columns=("a",), parent="p"),))


def test_an_empty_list_is_said_and_an_empty_value_is_not(read):
    tables = read("tables:\n  t:\n    unique: []\n    sort_by:\n    subject: null\n  u:\n").tables
    assert (tables["t"].model_fields_set, tables["u"].model_fields_set) == ({"unique"}, set())


def test_aliases_merges_and_utf16_work(read):
    text = "tables:\n  a: &a {primary_key: id, sort_by: día}\n  b: {<<: *a, primary_key: key}"
    assert read(text.encode("utf-16")).tables["b"] == TableSchema(primary_key=("key",), sort_by=("día",))


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9))
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(2000))
REFUSED = {
    "Did you mean 'tables'": "tabels: {}",
    "table 't'.*Did you mean 'primary_key'": "tables: {t: {primarykey: a}}",
    "Column 'a'.*Did you mean 'numerical'": "tables: {t: {columns: {a: numeric}}}",
    "Did you mean 'parent'": "tables: {t: {foreign_keys: [{columns: a, parnet: p}]}}",
    "needs `columns` and `parent`": "tables: {t: {foreign_keys: [{columns: a}]}}",
    "line 3 repeats the key 't'": "tables:\n  t: {}\n  t: {}",
    "listed twice": "tables: {t: {primary_key: [a, a]}}",
    "pairs of columns": "tables: {t: {distinct: [a, b, c]}}",
    "at least one column": "tables: {t: {unique: [[]]}}",
    "true or false": "tables: {t: {synthesize: maybe}}",
    "Expected a mapping": "tables: [a, b]",
    "Expected a name": "tables: {t: {subject: !!python/object/apply:print [x]}}",
    "line 2 is not valid YAML": "tables:\n\t t: {}",
    "not text": b"tables: \xff\x00",
    "nested too deeply": "- " * 100_000,
    "too deeply|nesting depth": "[" * 100_000,
    "more than the limit": CHAIN,
    "aliases expanded": BOMB,
    "recursive": "tables: &a {t: *a}",
    "larger than the limit": b"#" * (16 * 2**20 + 1),
}


@pytest.mark.parametrize("message", REFUSED)
def test_bad_files_are_refused(read, message):
    with pytest.raises(TablekinError, match=message):
        read(REFUSED[message])


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(TablekinError, match=r"nowhere\.yml.*no such file"):
        read_schema(tmp_path / "nowhere.yml")


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.text() | st.sampled_from(["no", "null", "~", "<<", "010", "a: b", "# c", "x" * 2000]))
def test_any_name_is_written_so_that_it_reads_back(read, name):
    key = ForeignKey(columns=(name,), parent=name, parent_columns=(name,))
    table = TableSchema(primary_key=(name,), foreign_keys=(key,), rules=(name,), subject=name, columns={name: "id"})
    schema = Schema(tables={name: table})
    text = schema_yaml(schema, Profile(), {name: [name]})
    assert read(text) == schema
    assert yaml.safe_load(text)["tables"][name]["columns"] == {name: "id"}


def test_a_printed_schema_gives_the_same_result_again(read, store):
    _, schema, profile = prepared(store)
    text = schema_yaml(schema, profile, {"InvoiceLine": ["Quantity >= 1"]})
    assert read(text) == schema == prepared(store, yaml.safe_load(text)["tables"])[1]
    assert '# - "Quantity >= 1"' in text
    assert "all values occur there" in text


def test_the_profile_shows_common_values_but_no_rare_or_personal_one():
    table = {
        "user_id": [0] * 500 + list(range(1, 301)),
        "diagnosis": ["planted"] * 500 + ["common"] * 300,
        "salary": [9_900_000] * 500 + list(range(1000, 1300)),
        "email": [f"secret{index % 7}@example.com" for index in range(800)],
    }
    text = schema_yaml(*prepared({"visits": table})[1:])
    assert "'common' 38%" in text
    assert "mostly 1000 to 1300" in text
    assert "planted" not in text
    assert "secret" not in text


def test_rules_that_a_yaml_library_wrote_back_as_null_are_none(read):
    assert read("tables: {t: {ignore_rules: null}}").tables["t"].ignore_rules == ()
