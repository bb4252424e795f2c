"""Rows that break a key which the user did not declare are learned."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sampling.key_checks import fit, link, valid_sample
from sampling.random_databases import random_database

import tablekin

pytestmark = pytest.mark.usefixtures("without_teachers")
QUICK = {"training.steps": 20}
FORMS = {
    "zero": (lambda number: number, 0),
    "minus one": (lambda number: 5000 + 7 * number, -1),
    "word": (lambda number: f"C{number:04}", "guest"),
    "word among numbers": (str, "guest"),
    "nil": (
        lambda number: f"{number * 2654435761 % 2**32:08x}-0000-4000-8000-{number:012}",
        "00000000-0000-0000-0000-000000000000",
    ),
}


def shop(form="zero", nulls=0):
    """A quarter of the orders are guests', and a tenth those of deleted customers."""
    rng, (spelt, placeholder) = np.random.default_rng(0), FORMS[form]
    buyers = rng.integers(1, 201, 1000)
    orders = pd.DataFrame({"order_id": range(1, 1001), "customer_id": list(map(spelt, buyers.tolist()))})
    orders["channel"] = np.where(buyers % 10 == 3, "closed", "web")
    orders.loc[:249, ["customer_id", "channel"]] = [placeholder, "guest"]
    orders["customer_id"] = orders["customer_id"].convert_dtypes().mask(orders.index >= 1000 - nulls)
    kept = [spelt(number) for number in range(1, 201) if number % 10 != 3]
    return {"customers": pd.DataFrame({"customer_id": kept, "age": rng.integers(18, 80, 180)}), "orders": orders}


def kinds(tables, placeholder):
    keys = tables["orders"].customer_id
    tests = [keys.isna(), keys.isin(tables["customers"].customer_id), keys.isin([placeholder])]
    return pd.Series(np.select([each.to_numpy(bool) for each in tests], ["null", "linked", "guest"], "lost"))


@pytest.mark.parametrize(("form", "nulls"), [*((form, 0) for form in FORMS), ("zero", 100)])
def test_the_output_has_as_many_orphans_of_each_kind(form, nulls):
    real, placeholder = shop(form, nulls), FORMS[form][1]
    made = valid_sample(fit(real, None, steps=10), scale=2)
    wanted, found = (kinds(each, placeholder).value_counts(normalize=True).to_dict() for each in (real, made))
    assert found == pytest.approx(wanted, abs=0.04)
    lost = made["orders"].customer_id[kinds(made, placeholder) == "lost"]
    assert 2 < len(lost) / lost.nunique() < 6


def test_each_kind_of_orphan_keeps_its_own_values():
    made = valid_sample(fit(shop(), None, steps=100, width=64))
    channels = made["orders"].channel.groupby(kinds(made, 0))
    for kind, channel in {"guest": "guest", "lost": "closed", "linked": "web"}.items():
        assert (channels.get_group(kind) == channel).mean() > 0.8


@pytest.mark.slow
def test_orphans_can_be_asked_for_or_given():
    model = tablekin.fit(real := shop(), params={"training.steps": 40})
    guests = model.sample(where="orders: channel = 'guest'", rows={"orders": 100})
    assert len(guests["orders"]) == 100 and kinds(guests, 0).value_counts()["guest"] >= 95
    made = model.sample(given={"orders": real["orders"]})
    assert kinds(made, 0).value_counts()["guest"] == 250


def test_a_deleted_customer_is_one_subject_and_no_placeholder():
    real = shop("word")
    real["orders"].loc[300:319, ["customer_id", "channel"]] = ["C7777", "their own shop"]
    model = fit(real, None)
    stored = model.plan.model_dump_json() + model.codecs["orders"].model_dump_json()
    assert "guest" in stored
    assert "C7777" not in stored
    assert "their own shop" not in stored


def test_a_placeholder_that_few_hold_is_not_kept():
    real = shop()
    real["orders"] = real["orders"][247:]
    assert 0 not in set(valid_sample(fit(real, None), scale=3)["orders"].customer_id)


def test_roots_with_parent_zero_and_codes_that_a_lookup_lacks_come_back():
    rng = np.random.default_rng(0)
    pages = {"id": np.arange(1, 301), "parent_id": np.where(np.arange(300) < 60, 0, rng.integers(1, 61, 300))}
    pages["country_code"] = rng.choice(["DE", "FR", "IT", "XK"], 300, p=[0.3, 0.3, 0.3, 0.1])
    model = fit({"pages": pages, "countries": {"code": ["DE", "FR", "IT"], "name": ["a", "b", "c"]}}, None, steps=10)
    assert {link.parent for link in model.plan.parts["pages"].links} == {"pages", "countries"}
    made = valid_sample(model)["pages"]
    assert (made.parent_id == 0).mean() == pytest.approx(0.2, abs=0.06)
    assert made.parent_id.isin([0, *made.id]).all()
    assert (made.country_code == "XK").mean() == pytest.approx(0.1, abs=0.05)


def test_rows_that_repeat_or_lack_a_guessed_id_are_learned_and_get_a_new_one():
    ids = pd.array([*range(1, 397), 5, 6, None, None], "Int64")
    made = valid_sample(fit({"users": {"id": ids, "age": np.arange(400) % 60}}, None))["users"]
    assert (len(made), made.id.nunique()) == (400, 400)


def with_parents_deleted(seed):
    tables, schema = random_database(seed)
    rng = np.random.default_rng(seed)
    return {name: table.filter(pa.array(rng.random(len(table)) < 0.85)) for name, table in tables.items()}, schema


@pytest.mark.parametrize("seed", [*range(8), 33, 62])
def test_other_keys_hold_beside_any_that_is_not_enforced(seed):
    tables, schema = with_parents_deleted(seed)
    for table in schema["tables"].values():
        table["keep_invalid_rows"] = True
        for key in table["foreign_keys"]:
            others = {name for other in table["foreign_keys"] if other != key for name in other["columns"]}
            key["enforced"] = others >= set(key["columns"])
    model = fit(tables, schema)
    assert [fault for fault in model.faults(model.sample(seed)) if "rows under" not in fault] == []


@pytest.mark.parametrize("nullable", [True, False])
def test_orphans_under_a_key_of_the_source_are_learned_and_the_output_has_none(nullable, caplog):
    real = shop()
    real["lines"] = pd.DataFrame({"order_id": np.arange(1100).repeat(2), "line": [1, 2] * 1100})
    real["notes"] = real["lines"][::3].assign(length=5)
    real = {name: pa.Table.from_pandas(frame, preserve_index=False) for name, frame in real.items()}
    real = {name: each.cast(pa.schema([f.with_nullable(nullable) for f in each.schema])) for name, each in real.items()}
    keys = {
        "customers": {"primary_key": "customer_id"},
        "orders": {"primary_key": "order_id", "foreign_keys": link("customer_id", "customers")},
        "lines": {"primary_key": ["order_id", "line"], "foreign_keys": link("order_id", "orders")},
        "notes": {"foreign_keys": link(["order_id", "line"], "lines")},
    }
    model = fit(real, None, steps=30, from_source={"tables": keys})
    assert len(caplog.messages) == 1
    assert [len(model.real[name]) for name in real] == [len(table) for table in real.values()]
    made = valid_sample(model)
    assert made["orders"].customer_id.hasnans == nullable
    assert (made["orders"].channel == "guest").mean() == pytest.approx(0.25, abs=0.08)


def test_a_database_is_written_and_judged_with_its_orphans(tablekin_command, tmp_path):
    (source := tmp_path / "source").mkdir()
    for name, frame in shop().items():
        frame.to_csv(source / f"{name}.csv", index=False)
    (source / "schema.yml").write_text(tablekin_command("inspect", source).stdout)
    tablekin_command("run", source, "--output", tmp_path / "out.duckdb", "--params", "training.steps=20")
    made = tablekin.evaluate(source, tmp_path / "out.duckdb")
    assert made.to_dict()["faults"] == []


def test_far_more_orphans_than_the_source_has_are_a_fault():
    real = shop()
    scores = tablekin.evaluate(real, real | {"customers": real["customers"][:20]})
    assert [fault["kind"] for fault in scores.to_dict()["faults"]] == ["foreign key"]


@pytest.mark.parametrize("with_workspace", [True, False])
def test_an_update_takes_new_orphans(with_workspace, tmp_path):
    real, params = shop(), QUICK | ({"workspace": str(tmp_path)} if with_workspace else {})
    new = {"customers": pd.DataFrame({"customer_id": range(201, 241), "age": 30})}
    new["orders"] = real["orders"][:250].assign(order_id=range(2001, 2251))
    made = tablekin.fit(real, params=params).update(new, params=params).sample()
    found = kinds(made, 0).value_counts()
    assert (len(made["orders"]), found["guest"], found["lost"]) == pytest.approx((1250, 500, 75), abs=35)


def test_an_update_may_break_a_key_that_was_guessed(tmp_path):
    real, params = shop(), QUICK | {"workspace": str(tmp_path)}
    is_linked = kinds(real, 0) == "linked"
    model = tablekin.fit(real | {"orders": real["orders"][is_linked]}, params=params)
    made = model.update({"orders": real["orders"][~is_linked]}, params=params).sample()
    assert kinds(made, 0).value_counts()["guest"] == pytest.approx(250, abs=35)
