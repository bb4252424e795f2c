"""The fixtures really hold what the other tests here are to guard."""

import json

import pytest
import yaml
from released import saved


def entries(document):
    """Every key of a JSON document, at any depth, with its value."""
    if isinstance(document, dict):
        yield from document.items()
    if isinstance(document, dict | list):
        for inner in document.values() if isinstance(document, dict) else document:
            yield from entries(inner)


def filled(document):
    return {key for key, value in entries(document) if value}


def values(document, wanted):
    return {value for key, value in entries(document) if key == wanted and isinstance(value, str | bool)}


def marks(*models):
    schemas = [schema for model in models for schema in saved.arrow_schemas(model).values()]
    owners = [owner for schema in schemas for owner in (schema, *schema)]
    return [(key.decode(), value) for owner in owners for key, value in (owner.metadata or {}).items()]


def test_every_model_has_format_1():
    manifests = [json.loads((model / "tablekin.json").read_bytes()) for model in saved.MODELS.iterdir()]
    assert [manifest["format_version"] for manifest in manifests] == [1] * 14


def test_the_plans_have_every_kind_of_part_link_step_and_constraint():
    parts = [part for model in ("club", "seq2seq") for part in saved.plan(model)["parts"].values()]
    assert values(parts, "role") == {"owner", "anchor", "lookup", "pointer", "deferred"}
    of_parts = {key for part in parts for key, value in part.items() if value}
    assert of_parts >= {"entity", "copied", "facts", "levels", "traits", "sums", "demands", "distinct", "rules"}
    assert filled([part["links"] for part in parts]) >= {"inherited", "count", "low", "high", "limits"}
    assert filled([part["context"] for part in parts]) >= {"path", "part"}
    steps = [step for part in parts for step in part["steps"]]
    assert filled(steps) >= {"given", "when", "shortcuts", "references", "partner", "keys"}
    assert any(key == "earlier" and value is not None for key, value in entries(steps))
    assert filled(steps) >= {"popularity", "optional", "scopes", "describe"}
    assert {key for step in steps for key in ("agree", "always") if step.get(key, {}).get("ours")} == {
        "agree",
        "always",
    }
    constraints = {next(iter(constraint)) for step in steps for constraint in step.get("constraints", ())}
    assert constraints == {"condition", "side", "budget", "key", "parent"}


def test_the_networks_have_both_engines_and_both_histories():
    configs = [json.loads(file.read_bytes()) for file in saved.MODELS.glob("*/networks/*/config.json")]
    assert values(configs, "engine") == {"rows", "seq2seq"}
    assert values(configs, "history") == {"scan", "gpt2"}
    assert values(configs, "reuse_parent") == {True, False}


def test_the_vocabularies_have_every_codec():
    tables = [saved.vocabulary(model) for model in ("club", "exports", "seq2seq")]
    assert values(tables, "kind") == {"calendar", "category", "digits", "number", "presence"}
    assert values(tables, "scientific") == {True, False}
    assert filled(tables) >= {"invented", "choices", "placeholders", "units", "rankings"}
    assert saved.plan("seq2seq_reusing")["parts"]["payments"]["digits"]["bins"]


def test_the_vocabularies_have_every_stand_in():
    people = saved.vocabulary("exports")["people"]["parts"]["people"]["standins"]
    assert values(people, "form") == {
        *("bytes", "choice", "document", "hosts", "listed", "nested"),
        *("numbers", "patterned", "person", "prose", "template"),
    }
    assert values(people, "detail") == {"first_name", "last_name", "name", "name_reversed", "email", "user_name", "url"}
    assert values(people, "entry") == {
        *("street_address", "address", "secondary_address", "company"),
        *("city", "administrative_unit", "country", "job"),
    }
    assert values(people, "checksum") == {"iban", "luhn"}
    assert filled(people) >= {"repeats", "blank_share", "listed", "date_format", "prefix", "role"}


def test_the_types_have_every_spelling_and_the_notes_of_each_file_format():
    notes = marks("club", "exports", "workbook", "json_array", "frame", "postgresql")
    spellings = [json.loads(value) for key, value in notes if key == "tablekin.spelling"]
    assert values(spellings, "of") == {"boolean", "clock", "date", "epoch", "number", "serial"}
    assert filled(spellings) >= {"missing", "markers", "group", "mark", "suffix", "am"}
    assert {key.removeprefix("tablekin.") for key, _ in notes} >= {
        *("derived", "dialect", "suffix", "partitions", "from_sheet", "number_format"),
        *("json_layout", "frame", "json", "max_length"),
    }


@pytest.mark.parametrize(
    ("model", "dialect", "keys", "words"),
    [
        ("sqlite", "sqlite", {"statement"}, ["AUTOINCREMENT", "COLLATE NOCASE", "WHERE shipped IS NULL"]),
        ("duckdb", "duckdb", {"sequence", "choices"}, ["nextval", "ENUM("]),
        (
            "postgresql",
            "postgresql",
            {"prerequisites", "choices", "sequence", "of_type"},
            ["AS IDENTITY", "CREATE DOMAIN", "AS ENUM", "COLLATE", "WHERE shipped IS NULL"],
        ),
        ("mariadb", "mysql", {"statement", "choices"}, ["AUTO_INCREMENT", "utf8mb4_bin", "current_timestamp()"]),
        ("mysql", "mysql", {"statement", "choices"}, ["AUTO_INCREMENT", "utf8mb4_0900_ai_ci", "s tag", "s blank"]),
    ],
)
def test_the_definitions_have_what_is_awkward_in_their_dialect(model, dialect, keys, words):
    definitions = [json.loads(value) for key, value in marks(model) if key == "tablekin.definition"]
    assert values(definitions, "dialect") == {dialect}
    assert filled(definitions) >= {"default", "computed", "checks", "indexes", "links", *keys}
    assert [word for word in words if word not in json.dumps(definitions)] == []


def test_the_schema_file_has_every_key_and_kind():
    written = yaml.safe_load((saved.FOLDER / "schema.yml").read_bytes())["tables"]
    [recorded, *_] = saved.plan("club")["database_schema"]["tables"].values()
    assert {key for table in written.values() for key in table} == recorded.keys() - {"checks", "dropped_kinds"}
    kinds = set(written["members"]["columns"].values())
    assert kinds == {"id", "categorical", "numerical", "datetime", "boolean", "text", "pii"}


def test_the_workspace_has_every_stage_an_entity_a_copied_table_and_old_versions():
    workspace = saved.FOLDER / "workspace"
    assert len(list(workspace.glob("[1-6]_*"))) == 6
    [plan] = workspace.glob("2_ordering/plan.json/*/plan.json")
    assert filled(json.loads(plan.read_bytes())["parts"]) >= {"entity", "copied"}
    assert len(list(workspace.glob("5_sampling/synthetic/accounts.parquet/*"))) == 2
