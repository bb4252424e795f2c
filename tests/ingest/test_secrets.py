"""Secrets and people that must be made up, however common they are. None of these values is real."""

import numpy as np
import pandas as pd
import pytest
from ingest.detect import detected

import tablekin

KEY = "sk_live_" + "4f9a1c07be52d8836ae0c1f7"
HEADS = ["Ngozi Okonjo", "Thanh Nguyen", "Kwame Mensah"]


def kind_of(name, values, declared=None):
    return detected({"t": {"n": range(300), name: np.resize(values, 300)}}, declared)["t"].columns[name]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("api_key", ["alpha", "beta"]),
        ("signingKey", ["alpha"]),
        ("service_token", ["alpha", "beta"]),
        ("password", ["admin"]),
        ("v", [KEY]),
        ("value", ["on", "off", "dark", KEY]),
        ("v", ["$2b$12$" + "Kx1" * 17]),
        ("v", ["eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln"]),
        ("target", ["postgres://app:hunter2@db.test/app"]),
        ("v", ["5f4dcc3b5aa765d61d8327deb882cf99", "e10adc3949ba59abbe56e057f20f883e"]),
        ("v", ["Zk8qLm2xPa7RtVbHq3nWc9yD"]),
    ],
)
def test_a_secret_is_never_learned(name, values):
    assert not kind_of(name, values).is_learned


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("token_type", ["bearer", "mac"]),
        ("has_password", ["yes", "no"]),
        ("prompt_tokens", [1200, 5300]),
        ("department", ["secretariat", "legal"]),
        ("job_secretary", ["senior", "junior"]),
        ("salt", ["low", "high"]),
        ("event", ["CheckoutSessionCompletedEvent", "customer.subscription.deleted"]),
    ],
)
def test_what_is_only_about_a_secret_is_learned(name, values):
    assert kind_of(name, values).is_learned


def test_a_secret_that_is_declared_a_label_is_made_up(caplog):
    assert kind_of("v", [KEY], {"t": {"columns": {"v": "categorical"}}}) == "pii"
    assert "holds secrets" in caplog.text


def with_orders(name, table):
    return {name: {"id": [1, 2, 3]} | table, "orders": {"id": range(90), f"{name}_id": [1, 2, 3] * 30}}


@pytest.mark.parametrize(
    "column",
    [
        {"head": HEADS},
        {"v": HEADS},
        {"updated_by": ["ngozi", "thanh", "kwame"]},
        {"note": ["", "Ask ada@real.test", "closed"]},
        {"v": [None, None, KEY]},
        {"signing_key": ["a", "b", "c"]},
    ],
    ids=str,
)
def test_a_copy_keeps_its_labels_and_no_personal_column(column):
    table = detected(with_orders("department", {"name": ["Sales", "Legal Affairs", "IT"]} | column))["department"]
    assert (table.synthesize, table.made_up_in_copy) == (False, list(column))


def test_a_list_of_people_is_not_copied_for_its_letter_codes():
    tables = {
        "rota": {"code": ["NO", "TN", "KM"], "name": HEADS},
        "shifts": {"id": range(90), "rota_code": ["NO", "TN", "KM"] * 30},
    }
    assert detected(tables)["rota"].synthesize


def test_a_copy_s_made_up_values_do_not_confirm_a_guess_of_the_real_ones():
    def made_up(seed):
        tables = with_orders("channel", {"name": ["web", "app", "till"], "password": ["admin", "root", "letmein"]})
        tables["orders"]["total"] = np.random.default_rng(seed).integers(1, 500, 90)
        real = {name: pd.DataFrame(each) for name, each in tables.items()}
        return set(tablekin.fit(real, params={"training.steps": 1}).sample()["channel"].password)

    assert made_up(1).isdisjoint(made_up(2))


def test_no_secret_is_in_the_output_or_the_model(rng, tmp_path):
    shared = [f"ghp_{rng.bytes(18).hex()}" for _ in range(3)]
    tables = with_orders("department", {"name": ["Sales", "Legal", "IT"], "head": [*HEADS[:2], None]})
    tables["department"] |= {"badge": [b"Okonjo", b"Okonjo", b""], "extra": [{"on": True, "who": "Thanh"}] * 3}
    tables["orders"] |= {"api_key": [KEY] * 90, "v": shared * 30, "password": ["letmein"] * 90}
    tables["orders"] |= {"setting": ["on", "off", KEY] * 30, "url": [f"https://api.test/v1?token={KEY[8:]}"] * 90}
    tables["_prisma_migrations"] = {"id": ["a1"], "checksum": ["9b" * 32], "logs": ["Key (name)=(Okonjo) exists."]}
    real = {name: pd.DataFrame(each) for name, each in tables.items()}
    model = tablekin.fit(real, params={"training.steps": 3})
    model.save(tmp_path / "model")
    made = model.sample()
    tablekin.evaluate(real, made).save(tmp_path / "report.html")
    assert "department (with head, badge, extra made up)" in (tmp_path / "report.html").read_text()
    saved = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()).decode(errors="ignore")
    text = saved + "".join(table.to_csv() for table in made.values())
    assert [
        each for each in (KEY[8:], *(key[4:] for key in shared), "letmein", "Okonjo", "Thanh") if each in text
    ] == []
    assert made["department"].name.tolist() == ["Sales", "Legal", "IT"]
    assert made["department"]["head"].isna().tolist() == [False, False, True]
    assert made["_prisma_migrations"].checksum.tolist() == ["9b" * 32]
