"""A scale is always met: by every table, or as nearly as copied tables and keys allow."""

import numpy as np
import pandas as pd
import pytest
from sampling.key_checks import child_counts, fit, link, valid_sample

pytestmark = pytest.mark.usefixtures("without_teachers")
SCALES = (0.2, 0.5, 1, 1.25, 2, 7)


def tenant_database(seed):
    """A few very unequal tenants, a chain of tables below them, and tables that a copied one bounds."""
    rng = np.random.default_rng(seed)
    tenants = int(rng.choice([2, 3, 5, 12, 30]))
    tables = {"level0": {"id": np.arange(tenants)}, "zones": {"id": np.arange(40)}}
    schema = {"level0": {"primary_key": ["id"]}, "zones": {"primary_key": ["id"], "synthesize": False}}
    for level in range(1, rng.integers(3, 5)):
        above, rows = len(tables[f"level{level - 1}"]["id"]), 150 * level
        weights = rng.pareto(rng.choice([0.7, 1.5, 4]), above) + 0.05
        parents = rng.choice(above, rows, p=weights / weights.sum())
        tables[f"level{level}"] = {"id": np.arange(rows), "above": parents, "size": rng.integers(0, 99, rows)}
        schema[f"level{level}"] = {"primary_key": ["id"], "foreign_keys": [link("above", f"level{level - 1}")]}
    shape = rng.choice(["junction", "one to one", "optional", "entity"])
    if shape == "junction":  # every tenant has a zone, and no zone has two
        tables["held"] = {"tenant": np.arange(38) % tenants, "zone": np.arange(38)}
        schema["held"] = {"foreign_keys": [link("tenant", "level0"), link("zone", "zones")], "unique": ["zone"]}
    elif shape == "one to one":
        tables |= {"held": {"zone": np.arange(36)}, "below": {"zone": np.arange(72) // 2}}
        schema["held"] = {"primary_key": ["zone"], "foreign_keys": [link("zone", "zones")]}
        schema["below"] = {"foreign_keys": [link("zone", "held")]}
    elif shape == "optional":
        tables["level1"]["zone"] = pd.array([row if row < 35 else None for row in range(150)], "Int64")
        schema["level1"] |= {"foreign_keys": [link("above", "level0"), link("zone", "zones")], "unique": ["zone"]}
    else:
        tables["events"] = {"tenant": tables["level1"]["above"], "size": rng.integers(0, 99, 150)}
        schema["events"] = {"entity": ["tenant"], "foreign_keys": []}
    for name, columns in tables.items():
        schema[name]["columns"] = {column: "numerical" if column == "size" else "id" for column in columns}
    return tables, {"tables": schema}


@pytest.mark.parametrize("seed", [0, 1, 2, *(pytest.param(at, marks=pytest.mark.slow) for at in range(3, 8))])
def test_every_table_has_its_scaled_size_or_the_most_that_a_copied_one_allows(seed, caplog):
    model = fit(*tenant_database(seed))
    for scale in SCALES:
        caplog.clear()
        made = model.sample(seed, scale=scale)
        assert [fault for fault in model.faults(made) if "too few rows" not in fault or scale <= 1] == []
        for name, real in model.real.items():
            most = {"zones": 40, "held": 40, "below": 80}.get(name, np.inf)
            wanted = 40 if name == "zones" else min(len(real) * scale, most)
            assert len(made[name]) == pytest.approx(wanted, rel=0.03, abs=2), (name, scale)
            assert (f"{name!r} stops at" in caplog.text) == (name != "zones" and round(len(real) * scale) > most)


def test_a_declared_least_count_outranks_the_scale():
    tables = {"zones": {"id": range(40)}, "staff": {"id": range(12)}, "held": {"who": np.arange(36) % 12}}
    tables["held"]["zone"] = range(36)
    schema = {
        "zones": {"primary_key": ["id"], "synthesize": False},
        "staff": {"primary_key": ["id"], "rules": ["COUNT(held) >= 3"]},
        "held": {"foreign_keys": [link("who", "staff"), link("zone", "zones")], "unique": ["zone"]},
    }
    made = valid_sample(fit(tables, {"tables": schema}), scale=10)
    assert len(made["staff"]) == 13
    assert child_counts(made["held"], made["staff"], ["who"], ["id"]).min() == 3


def test_series_of_about_one_length_keep_it():
    lengths = 50 + np.arange(45) % 3
    sales = {"store": np.arange(45).repeat(lengths), "week": np.concatenate([np.arange(each) for each in lengths])}
    schema = {"stores": {"primary_key": ["id"]}, "sales": {"foreign_keys": [link("store", "stores")]}}
    made = valid_sample(fit({"stores": {"id": range(45)}, "sales": sales}, {"tables": schema}), scale=0.1)
    assert made["sales"].store.value_counts().between(50, 52).all()


@pytest.mark.parametrize("figure", ["max", "min", "mean"])
def test_a_figure_of_no_children_leaves_no_gap_in_a_column_that_has_none(figure):
    rng = np.random.default_rng(0)
    moves = pd.DataFrame({"stay": np.arange(300).repeat(2), "cost": rng.integers(1, 500, 600) * 2.0})
    moves = pd.concat([moves, pd.DataFrame({"stay": np.arange(300).repeat(rng.integers(0, 4, 300))})])
    moves = moves.sample(frac=1, random_state=0)
    stays = pd.DataFrame({"id": range(300), "cost": moves.groupby("stay").cost.agg(figure)})
    schema = {"stays": {"primary_key": ["id"]}, "moves": {"foreign_keys": [link("stay", "stays")]}}
    model = fit({"stays": stays, "moves": moves}, {"tables": schema})
    assert model.plan.parts["stays"].sums
    made = valid_sample(model)
    found = made["stays"].id.map(made["moves"].groupby("stay").cost.agg(figure)).astype(float)
    assert found.hasnans
    assert np.allclose(found.dropna(), made["stays"].cost[found.notna()].astype(float), atol=0.51)
