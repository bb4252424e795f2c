"""What nobody declared gives way before a row is lost, and a loss names its cause."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sampling.key_checks import fit, link, valid_sample

from tablekin import sampling
from tablekin.sampling.conditional.given import read_given
from tablekin.storage.read_settings import ReadSettings
from tablekin.storage.value_formats.value_types import ValueType, with_value_type


def seasons(rules=(), sort_by=("day",)):
    """Too few seasons for `closes >= opens` to be discovered, and enough matches for the rules on their days."""
    rng = np.random.default_rng(0)
    opens = rng.permutation(20) * 400
    season = np.arange(20).repeat(30)
    days = np.sort(rng.integers(0, 31, (20, 30))).ravel()
    tables = {
        "seasons": {"id": range(20), "opens": opens, "closes": opens + 30 + rng.integers(0, 5, 20)},
        "matches": {"id": range(600), "season": season, "day": opens[season] + days},
    }
    schema = {
        "seasons": {
            "primary_key": ["id"],
            "synthesize": True,
            "columns": dict.fromkeys(["opens", "closes"], "numerical"),
        },
        "matches": {"foreign_keys": [link("season", "seasons")], "sort_by": list(sort_by), "rules": list(rules)},
    }
    return tables, {"tables": schema}


@pytest.mark.parametrize("rules", [[], ["day >= seasons.opens", "day <= seasons.closes"]])
def test_parents_leave_room_for_their_children(rules, caplog):
    model = fit(*seasons(rules))
    assert not model.plan.parts["seasons"].rules
    caplog.clear()
    made = valid_sample(model)
    matches = made["matches"].merge(made["seasons"], left_on="season", right_on="id")
    assert len(matches) == pytest.approx(600, rel=0.02)
    assert matches.day.between(matches.opens, matches.closes).all()
    assert caplog.messages == []


def sample_under(model, given):
    given = read_given({"seasons": pa.table(given)}, model.plan, model.codecs, model.copied, ReadSettings(), {})
    request = sampling.Request(model.plan, model.codecs, model.copied, sampling.SamplingSettings(), 0, given)
    return sampling.sample(request, model.networks)["matches"].to_pandas()


BACKWARDS = {"id": [1, 2], "opens": [400, 900], "closes": [430, 800]}


def test_a_discovered_rule_gives_way_and_the_others_stay(caplog):
    model = fit(*seasons())
    matches = sample_under(model, BACKWARDS)
    sound, backwards = (family.day for _, family in matches.groupby("season", sort=False))
    assert len(sound) == len(backwards) == 30
    assert sound.between(400, 430).all()
    assert ((backwards >= 900) | (backwards <= 800)).all()
    assert "30 rows of table 'matches' break the discovered rule `day " in caplog.text
    assert "fewer than planned" not in caplog.text


def test_a_discovered_rule_on_a_further_parent_gives_way(caplog):
    tables, schema = seasons()
    matches = pd.DataFrame(tables["matches"]).assign(ground=np.arange(600) % 60).sort_values(["ground", "day"])
    schema["tables"]["grounds"] = {"primary_key": ["id"], "synthesize": True}
    schema["tables"]["matches"]["foreign_keys"].insert(0, link("ground", "grounds"))
    model = fit(tables | {"grounds": {"id": range(60)}, "matches": matches}, schema)
    assert [each.role for each in model.plan.parts["matches"].links] == ["owner", "pointer"]
    made = sample_under(model, {"id": range(20), "opens": [900] * 20, "closes": [800] * 20})
    assert len(made) == 600
    assert "break the discovered rule `day " in caplog.text
    assert "fewer than planned" not in caplog.text


def test_a_declared_rule_stays_and_the_warning_names_it(caplog):
    matches = sample_under(fit(*seasons(["day BETWEEN seasons.opens AND seasons.closes"])), BACKWARDS)
    assert matches.day.between(400, 430).all()
    assert "30 rows fewer than planned: `day BETWEEN seasons.opens AND seasons.closes` left no" in caplog.text
    assert "loosen the key or rule" in caplog.text


@pytest.mark.parametrize(
    "field",
    [pa.field("code", pa.uint8()), with_value_type(pa.field("code", pa.int16()), ValueType(least=0, most=255))],
    ids=["arrow", "sql"],
)
@pytest.mark.parametrize("held", [range(253, 256), range(226, 256)], ids=["drawn", "a series"])
def test_a_unique_number_that_runs_out_stays_within_its_type(field, held):
    table = pa.table([pa.array(held, field.type)], schema=pa.schema([field]))
    model = fit({"codes": table}, {"tables": {"codes": {"unique": ["code"], "columns": {"code": "numerical"}}}})
    for rows in (30, 200):
        codes = valid_sample(model, rows={"codes": rows})["codes"].code
        assert len(codes) == rows
        assert codes.between(0, 255).all()
