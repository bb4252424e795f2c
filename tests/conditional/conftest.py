"""One small model that has learned a few strong dependencies."""

import numpy as np
import pandas as pd
import pytest

import tablekin

SCHEMA = {
    "tables": {
        "regions": {"primary_key": ["code"], "synthesize": False},
        "people": {
            "primary_key": ["id"],
            "foreign_keys": [{"columns": ["region"], "parent": "regions", "parent_columns": ["code"]}],
            "rules": ["spent = SUM(orders.amount)", "years <= age"],
            "columns": {"id": "id", "age": "numerical", "years": "numerical", "spent": "numerical", "email": "pii"},
        },
        "orders": {
            "primary_key": ["id"],
            "foreign_keys": [{"columns": ["person"], "parent": "people", "parent_columns": ["id"]}],
            "sort_by": ["day"],
            "columns": {"id": "id", "person": "id", "amount": "numerical"},
        },
    }
}


@pytest.fixture(scope="session")
def club():
    """The old are mostly retired, and gold members order dear things."""
    rng, size = np.random.default_rng(0), 900
    age, tier = rng.integers(20, 80, size), rng.choice(["basic", "gold", "staff"], size, p=[0.75, 0.2, 0.05])
    owners = np.arange(size).repeat(rng.integers(1, 4, size))
    orders = {
        "id": np.arange(len(owners)) + 1,
        "person": owners + 1,
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 60, len(owners)), "D"),
        "amount": rng.integers(1, 30, len(owners))
        + 50 * (rng.random(len(owners)) < np.where(tier == "gold", 0.8, 0.02)[owners]),
    }
    people = {
        "id": np.arange(size) + 1,
        "region": rng.choice(["N", "S"], size),
        "age": age,
        "years": (age * rng.random(size)).astype(int),
        "tier": tier,
        "retired": rng.random(size) < np.where(age >= 60, 0.95, 0.03),
        "email": [f"member{number}@club.example" for number in range(size)],
        "spent": np.bincount(owners, orders["amount"]).astype(int),
    }
    regions = pd.DataFrame({"code": ["N", "S"], "label": ["North", "South"]})
    return {
        "regions": regions,
        "people": pd.DataFrame(people),
        "orders": pd.DataFrame(orders).sort_values(["person", "day"]),
    }


@pytest.fixture(scope="session")
def club_model(club):
    params = {"training.steps": 120, "training.width": 32, "ordering.first": {"people": ["age"]}}
    return tablekin.fit(club, schema=SCHEMA, params=params)


@pytest.fixture(scope="session")
def valid():
    """Passes on a database like the club's if its keys and rules hold."""

    def checked(tables):
        people, orders = tables["people"], tables["orders"]
        assert people.id.is_unique
        assert orders.id.is_unique
        assert set(orders.person) == set(people.id)
        assert set(people.region) <= {"N", "S"}
        assert (people.years <= people.age).all()
        assert people.spent.tolist() == orders.groupby("person").amount.sum()[people.id].tolist()
        assert orders.groupby("person").day.is_monotonic_increasing.all()
        return tables

    return checked
