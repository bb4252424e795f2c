"""One subject's secrets, in every kind of column and every position, are in nothing that tablekin writes or logs."""

import base64
import json
import logging
import re
import string

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tablekin
from tablekin.tables.float_encoding import FloatEncoding

PEOPLE, OWN_ROWS = 80, 24
EPOCH, SECOND = pd.Timestamp(0), pd.Timedelta(seconds=1)
# What the other subjects have in a column of each sort, given a whole number; and the planted one, given a word too.
TEXTS = {
    "label": (lambda n: "abc"[n % 3], lambda word, n: word),
    "code": ("CUST-{:06}".format, "{}-{:06}".format),
    "email": ("user{}@shop.test".format, "{0}{1}@{0}.test".format),
    "file": ("scan_{}.pdf".format, "/srv/{0}/{0}_{1}.pdf".format),
    "note": ("Called about invoice {} today.".format, "Call {} about the {} debts.".format),
    "notation": ("{} x 40 cm".format, "{1} x {0} cm".format),
    "document": (lambda n: json.dumps({"size": n}), lambda word, n: json.dumps({word: word, "size": n})),
}
NUMBERS = {
    "amount": lambda n: n / 100,
    "moment": lambda n: pd.Timestamp("2020-01-01") + n * SECOND,
}
KINDS = {"pay": "numerical", "born": "datetime"}
LAYOUT = {
    "people": {"primary_key": ["id"]},
    "visits": {"primary_key": ["id"], "foreign_keys": [{"columns": ["parent"], "parent": "people"}]},
    "items": {"primary_key": ["id"], "foreign_keys": [{"columns": ["parent"], "parent": "visits"}]},
}


class Planting:
    """A database of three generations, and the secrets in it."""

    def __init__(self, seed, as_text):
        self.rng, self.as_text, self.words, self.numbers = np.random.default_rng(seed), as_text, [], []
        people = np.arange(PEOPLE)
        planted = self.rng.integers(PEOPLE)
        visits = np.repeat(people, np.where(people == planted, OWN_ROWS, self.rng.integers(1, 6, PEOPLE)))
        items = np.repeat(np.arange(len(visits)), self.rng.integers(1, 3, len(visits)))
        self.tables = {
            "people": pd.DataFrame({"id": people, **self.columns(people == planted, position=seed)}),
            "visits": pd.DataFrame(
                {"id": range(len(visits)), "parent": visits, **self.columns(visits == planted, position=seed + 1)}
            ),
            "items": pd.DataFrame(
                {"id": range(len(items)), "parent": items, **self.columns(visits[items] == planted, position=seed + 2)}
            ),
        }

    def word(self):
        self.words.append("Q" + "".join(self.rng.choice(list(string.ascii_lowercase), 8)))
        return self.words[-1]

    def number(self, digits, write=int):
        value = write(int(self.rng.integers(10 ** (digits - 2), 10 ** (digits - 1))) * 10 + 7)
        self.numbers.append((value - EPOCH) / SECOND if isinstance(value, pd.Timestamp) else value)
        self.words += [str(value)]
        return value

    def columns(self, is_planted, position):
        """A text's secret is beside others' values or, in every third table, the only value of its column."""

        def column(ordinary, planted, alone=False):
            drawn = self.rng.integers(10**6, 10**7, len(is_planted)).tolist()
            return [
                planted(n) if own else None if alone else ordinary(n) for own, n in zip(is_planted, drawn, strict=True)
            ]

        def constant(value):
            return lambda _: value

        columns = {}
        for name, (ordinary, planted) in TEXTS.items():
            word = self.word()
            columns[name] = column(ordinary, lambda n: planted(word, n), alone=position % 3 == 0)  # noqa: B023
        for name, write in NUMBERS.items():
            columns[f"{name}_amid"] = column(write, constant(self.number(7, write)))
            columns[f"{name}_extreme"] = column(write, constant(self.number(9, write)))
            columns[f"{name}_alone"] = column(write, constant(self.number(7, write)), alone=True)
        columns["account_number"] = column(int, constant(self.number(9)), alone=position % 3 == 1)
        bonus = self.number(7)
        columns["pay"] = column(int, int)
        columns["pay_with_bonus"] = np.where(is_planted, np.array(columns["pay"]) + bonus, np.nan)
        if self.as_text:
            columns["result"] = column(lambda n: str(n % 900), constant(f">{self.number(7)}"))
        else:
            columns["tags"] = column(lambda n: ["new"], constant([self.word()]))
            columns["place"] = column(lambda n: {"room": "hall"}, constant({"room": self.word()}))
            columns["blob"] = column(lambda n: str(n).encode(), constant(self.word().encode()))
            columns["rank"] = pd.Categorical(column(lambda n: "ab"[n % 2], constant(self.word())), ordered=True)
        return columns

    def save(self, folder):
        folder.mkdir()
        for name, frame in self.tables.items():
            frame.to_csv(folder / f"{name}.csv", index=False) if self.as_text else frame.to_parquet(
                folder / f"{name}.parquet"
            )
        (folder / "schema.yml").write_text(json.dumps({"tables": LAYOUT}))
        return folder


def decoded(folder):
    """All text in the files, with Parquet and base64 unpacked and patterns spelt out."""
    texts = []
    for path in folder.rglob("*.*"):
        if path.suffix == ".parquet":
            table = pq.read_table(path)
            texts += [table.to_pandas().to_csv(), table.schema.serialize().to_pybytes().decode("latin-1")]
        elif path.suffix != ".safetensors":
            texts.append(path.read_text("utf-8"))
    for text in texts:  # which grows, as one encoded schema holds others
        blobs = re.findall(r'"([A-Za-z0-9+/]{40,}={0,2})"', text)
        texts += [base64.b64decode(blob + "==").decode("latin-1") for blob in blobs if len(blob) % 4 == 0]
    return "\n".join(texts).replace('","', "")


@pytest.mark.parametrize(
    ("seed", "as_text", "engine"),
    [(0, True, "rows"), (1, False, "rows"), pytest.param(2, False, "seq2seq", marks=pytest.mark.slow)],
    ids=str,
)
def test_no_secret_of_one_subject_gets_out(seed, as_text, engine, tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "tablekin")
    planting, shared = Planting(seed, as_text), tmp_path / "shared"
    source = planting.save(tmp_path / "source")
    model = tablekin.fit(source, params={"training.steps": 10, "planning.engine": engine})
    model.save(shared / "model")
    output = model.sample()
    tablekin.evaluate(source, output).save(shared / "report.html")

    text = decoded(shared) + caplog.text + "".join(table.to_csv() for table in output.values())
    assert "CUST-" in decoded(shared / "model")  # the search does find what many have
    assert [word for word in planting.words if word in text or word[1:].lower() in text.lower()] == []

    stored = np.array(re.findall(r"-?\d+\.?\d*(?:e[-+]?\d+)?", decoded(shared / "model")), float)
    hashes = FloatEncoding(hashed=True).numbers(pa.chunked_array([planting.words]))
    halves = np.array(planting.numbers) / 2  # the middle between a secret and zero
    assert sorted(set(stored) & {*planting.numbers, *halves, *hashes}) == []


@pytest.mark.parametrize("subjects", [1, 2, 4, 5, 9, 19])
def test_a_table_of_very_few_subjects_keeps_none_of_their_values(subjects, tmp_path):
    rng = np.random.default_rng(subjects)
    pay, days = rng.integers(10**5, 10**6, subjects) + 0.37, rng.integers(0, 9000, subjects)
    born = pd.Timestamp("1960-01-01 00:00:07") + pd.to_timedelta(days, "D") + rng.integers(0, 80_000, subjects) * SECOND
    staff = pd.DataFrame({"id": range(subjects), "pay": pay, "born": born})
    model = tablekin.fit(
        {"staff": staff}, schema={"tables": {"staff": {"columns": KINDS}}}, params={"training.steps": 10}
    )
    model.save(tmp_path / "model")
    stored = np.array(re.findall(r"-?\d+\.?\d*", decoded(tmp_path)), float)
    output = model.sample(scale=10)["staff"]
    assert not set(stored) & {*pay, *((born - EPOCH) / SECOND)}
    assert not set(output["pay"]) & set(pay) and not set(output["born"]) & set(born)
    assert output["pay"].between(10**5, 10**6).all() and output["born"].dt.year.between(1959, 1985).all()


@pytest.mark.parametrize("write", ["{1}_payslip.pdf".format, "/home/{1}/notes".format, "Refund to {} {}".format])
def test_a_name_in_many_rows_is_no_label_although_the_table_has_no_subjects(write, tmp_path):
    surnames = [f"Quux{letter}ton" for letter in string.ascii_lowercase]
    texts = [write(("Sarah", "David")[at % 2], name) for at, name in enumerate(surnames)] * 12
    tablekin.fit({"log": pd.DataFrame({"item": texts})}, params={"training.steps": 10}).save(tmp_path / "model")
    assert [name for name in surnames if name in decoded(tmp_path)] == []
