"""A made-up shop to evaluate. Every seed gives an independent sample from the same population."""

import numpy as np
import pyarrow as pa

from tablekin import evaluation
from tablekin.schema import Schema

FIRST_NAMES = np.array([f"{start}{end}" for start in "BCDFGHJKLMNPRSTVW" for end in ("ara", "en", "ilo", "ona", "ury")])
CITIES = np.array(["Lyon", "Graz", "Turku", "Porto"])


def link(column, parent):
    return {"columns": [column], "parent": parent, "parent_columns": ["id"]}


def schema_of(**tables):
    return Schema.model_validate({"tables": tables})


SCHEMA = schema_of(
    customers={
        "primary_key": ["id"],
        "unique": [["email"]],
        "subject": "customers",
        "columns": {
            "id": "id",
            "name": "pii",
            "email": "pii",
            "city": "categorical",
            "age": "numerical",
            "salary": "numerical",
            "member": "boolean",
        },
    },
    products={"primary_key": ["id"], "synthesize": False, "columns": {"id": "id", "price": "numerical"}},
    orders={
        "primary_key": ["id"],
        "foreign_keys": [link("customer", "customers")],
        "sort_by": ["day"],
        "subject": "customers",
        "columns": {"id": "id", "customer": "id", "day": "datetime", "total": "numerical", "shop": "categorical"},
    },
    lines={
        "foreign_keys": [link("order", "orders"), link("product", "products")],
        "subject": "customers",
        "columns": {"order": "id", "product": "id", "quantity": "numerical"},
    },
)


def shop(seed, size=600):
    random = np.random.default_rng(seed)
    age, city = random.integers(18, 80, size), random.choice(4, size, p=[0.4, 0.3, 0.2, 0.1])
    salary = (age * 700 + random.normal(10_000, 4_000, size)).round(2)
    owner = np.repeat(np.arange(size), random.poisson(age / 20))
    shop = np.where(random.random(len(owner)) < 0.85, city[owner], random.integers(0, 4, len(owner)))
    total = (salary[owner] / 300 + random.normal(0, 10, len(owner))).round(2)
    order = np.repeat(np.arange(len(owner)), random.integers(1, 3, len(owner)))
    product = (total[order] / 25 + random.normal(0, 1, len(order))).clip(0, 9).astype(int)
    customers = {
        "id": np.arange(size),
        "name": random.choice(FIRST_NAMES, size),
        "email": [f"user{number}@example.com" for number in random.choice(10**9, size, replace=False)],
        "city": CITIES[city],
        "age": age,
        "salary": pa.array(salary, mask=random.random(size) < 0.1),
        "member": random.random(size) < (age - 18) / 62,
    }
    days = np.datetime64("2020-01-01") + random.integers(0, 1_000, len(owner))
    return {
        "customers": pa.table(customers),
        "products": pa.table({"id": np.arange(10), "price": np.arange(10) * 2.5 + 1}),
        "orders": pa.table(
            {"id": np.arange(len(owner)), "customer": owner, "day": days, "total": total, "shop": CITIES[shop]}
        ),
        "lines": pa.table({"order": order, "product": product, "quantity": 1 + random.poisson(total[order] / 60)}),
    }


def replaced(tables, name, /, **columns):
    table = tables[name]
    for column, values in columns.items():
        table = table.set_column(table.column_names.index(column), column, [values])
    return {**tables, name: table}


def shuffled(tables, name, *columns):
    random, table = np.random.default_rng(0), tables[name]
    return replaced(
        tables,
        name,
        **{column: table[column].take(random.permutation(len(table))).combine_chunks() for column in columns},
    )


def score(real, synthetic, schema=SCHEMA, holdout=None, held_out=None, full=True, **settings):
    settings = evaluation.EvaluationSettings(full=full, **settings)
    return evaluation.score(real, synthetic, schema, settings, 0, holdout, held_out)


def failed(scores):
    return {finding.area for finding in scores.findings if finding.level == "fail"}


def places(scores, area):
    return [finding.where for finding in scores.findings if finding.area == area]
