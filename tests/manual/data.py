"""Small made-up tables with the names and columns that the examples in the user docs use."""

import functools
import re

import numpy as np
import pandas as pd

# A table comes with those that it refers to.
NEEDS = {
    "customers": ("customers", "orders"),
    "orders": ("customers", "orders"),
    "lines": ("customers", "orders", "lines"),
    "careers": ("people", "batting"),
    "people": ("people", "batting"),
    "batting": ("people", "batting"),
    "teams": ("people", "batting", "teams"),
    "adult": ("adult",),
    "flights": ("flights",),
    "survey": ("survey",),
}


def named_in(text):
    """The names of the tables that a text needs. One that names none gets the shop."""
    needed = {table for word in re.findall("[a-z]+", text) for table in NEEDS.get(word, ())}
    return tuple(sorted(needed or NEEDS["orders"]))


def tables(names, batch=0):
    """Batch 0 is the source. A later one has other subjects."""
    return {name: _all_tables(batch)[name].copy() for name in names}


@functools.cache
def _all_tables(batch):
    random, ids = np.random.default_rng(batch), np.arange(1, 201) + 1000 * batch
    adult = {
        "age": random.integers(17, 90, 200),
        "sex": random.choice(["Female", "Male"], 200),
        "income": random.choice(["<=50K", ">50K"], 200, p=[0.7, 0.3]),
    }
    flights = {"dep_delay": random.gamma(1, 70, 200).round() - 20, "origin": random.choice(["EWR", "JFK"], 200)}
    survey = {"answer": random.choice(["agree", "disagree"], 200), "weight": random.uniform(0.5, 2, 200).round(2)}
    columns = _shop(random, ids[:60]) | _careers(random, ids) | {"adult": adult, "flights": flights, "survey": survey}
    return {name: pd.DataFrame(table) for name, table in columns.items()}


def _shop(random, ids):
    joined = pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 300, len(ids)), "D")
    buyer = np.repeat(np.arange(len(ids)), random.integers(0, 4, len(ids)))
    order = np.repeat(np.arange(len(buyer)), random.integers(1, 3, len(buyer)))
    lines = {
        "id": ids[0] + np.arange(len(order)),
        "order_id": ids[0] + order,
        "Item Code": random.choice(["A-1", "A-2", "A-3"], len(order)),
        "price": random.integers(100, 5000, len(order)) / 100,
        "quantity": random.integers(1, 5, len(order)),
    }
    lines["amount"] = (lines["price"] * lines["quantity"]).round(2)
    placed = joined[buyer] + pd.to_timedelta(random.integers(0, 200, len(buyer)), "D")
    is_shipped, postage = random.random(len(buyer)) < 0.7, random.choice([0, 5], len(buyer))
    orders = {
        "id": ids[0] + np.arange(len(buyer)),
        "customer_id": ids[buyer],
        "placed": placed,
        "shipped": (placed + pd.to_timedelta(random.integers(0, 9, len(buyer)), "D")).where(is_shipped),
        "status": np.where(is_shipped, "shipped", "open"),
        "postage": postage,
        "total": (np.bincount(order, lines["amount"]) + postage).round(2),
    }
    customers = {"id": ids, "joined": joined, "active": np.ones(len(ids), bool)}
    return {"customers": customers, "orders": orders, "lines": lines}


def _careers(random, ids):
    players, born = np.char.add("player", ids.astype(str)), random.integers(1940, 1970, len(ids))
    player = np.repeat(np.arange(len(ids)), random.integers(1, 3, len(ids)))
    at_bats, clubs = random.integers(50, 600, len(player)), ["BOS", "NYA", "SEA"]
    batting = {
        "playerID": players[player],
        "yearID": born[player] + 22 + pd.Series(player).groupby(player).cumcount(),
        "stint": 1,
        "teamID": random.choice(clubs, len(player)),
        "lgID": random.choice(["AL", "NL"], len(player)),
        "AB": at_bats,
        "H": random.binomial(at_bats, 0.25),
        "HR": random.binomial(at_bats, 0.03),
    }
    return {
        "people": {"playerID": players, "birthYear": born, "weight": random.integers(150, 250, len(ids))},
        "batting": batting,
        "teams": {
            "yearID": np.repeat(np.arange(1962, 1993), 3),
            "teamID": clubs * 31,
            "W": random.integers(50, 99, 93),
        },
    }
