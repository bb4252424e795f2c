"""Conditions and weights in sampling."""

import numpy as np
import pytest
from sampling.key_checks import fit
from sampling.random_databases import random_database

import tablekin


def test_a_condition_on_a_late_column_shifts_the_earlier_ones(club_model, valid):
    people = valid(club_model.sample(where="people: retired AND regions.label = 'North'", rows={"people": 300}))[
        "people"
    ]
    assert (len(people), people.retired.all(), set(people.region)) == (300, True, {"N"})
    assert (people.age >= 60).mean() > 0.75  # a third of all people
    assert people.id.max() < 400


def test_a_guided_draw_of_a_rare_condition_agrees_with_a_plain_one(club_model, valid):
    plain = club_model.sample(where="people: retired", rows={"people": 3000})["people"].query("tier == 'staff'")
    guided = valid(club_model.sample(where="people: retired AND tier = 'staff'", rows={"people": 300}))["people"]
    assert set(guided.tier) == {"staff"}
    assert guided.age.mean() == pytest.approx(plain.age.mean(), abs=4)


def test_a_condition_on_a_child_shifts_its_parents(club_model, valid):
    made = valid(club_model.sample(where={"orders": "amount > 50"}, rows={"people": 200}))
    assert (len(made["people"]), made["orders"].amount.min() > 50) == (200, True)
    assert (made["people"].tier == "gold").mean() > 0.55  # a fifth of all people
    assert len(valid(club_model.sample(where="orders: amount > 50", rows={"orders": 77}))["orders"]) == 77


def test_conditions_on_sums_and_counts_hold_after_children_are_thrown_away(club_model, valid):
    where = ["people: spent > 60 AND COUNT(orders) >= 2", "orders: day >= '2024-01-15'"]
    made = valid(club_model.sample(where=where, rows={"people": 50}))
    assert (len(made["people"]), made["people"].spent.min() > 60) == (50, True)
    assert made["orders"].groupby("person").size().min() == 2
    assert str(made["orders"].day.min()) >= "2024-01-15"


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("people: tier = 'Gold'", "probability of 0.*Did you mean 'gold'"),
        ("people: age > 200", "probability of 0"),
        ("people: years > age", r"probability is under [\d.]+"),
        ("people: agee > 3", "Did you mean 'age'"),
        ("peple: age > 3", "Did you mean 'people'"),
        ("age > 3", "starts with its table"),
        ("people: email LIKE 'a%'", "made up"),
        ("regions: code = 'N'", "is copied"),
    ],
)
def test_a_bad_condition_is_refused(club_model, where, message):
    with pytest.raises(tablekin.TablekinError, match=message):
        club_model.sample(where=where, params={"sampling.spare_rows": 1000})


def test_a_condition_that_is_too_rare_is_refused_with_its_probability(club_model):
    with pytest.raises(tablekin.TablekinError, match=r"probability is 0\.0\d+.*ask for fewer"):
        club_model.sample(where="people: years = age - 1", scale=4, params={"sampling.spare_rows": 1000})


def test_a_misspelt_condition_is_refused_before_training(shop_folder, tablekin_command, no_training, tmp_path):
    result = tablekin_command("run", shop_folder, "-o", tmp_path / "out", "--where", "customers: agee > 3", status=2)
    assert "Did you mean 'age'" in result.output


@pytest.mark.parametrize("share", [0.3, 0.9])  # the second is guided
def test_target_shares_are_met(club_model, valid, share):
    weights = {"people": {"by": "tier", "shares": {"staff": share}}}
    people = valid(club_model.sample(weights=weights, rows={"people": 400}))["people"]
    assert (people.tier == "staff").mean() == pytest.approx(share, abs=0.003)


def test_a_childs_histogram_is_met_and_shifts_its_parents(club_model, valid):
    weights = {"orders": {"by": "amount", "bins": [0, 50, 100], "histogram": [1, 3]}}
    made = valid(club_model.sample(weights=weights, rows={"people": 300}))
    assert (len(made["people"]), (made["orders"].amount >= 50).mean()) == (300, pytest.approx(0.75, abs=0.01))
    assert (made["people"].tier == "gold").mean() > 0.35


def test_a_cap_and_ready_weights(club_model, club):
    capped = club_model.sample(weights={"people": {"by": "tier", "shares": {"staff": 0.9}, "cap": 3}})["people"]
    assert (capped.tier == "staff").mean() == pytest.approx(3 * (club["people"].tier == "staff").mean(), abs=0.05)
    weighted, age = club_model.sample(weights={"people": {"column": "age"}})["people"], club["people"].age
    assert weighted.age.mean() == pytest.approx(np.average(age, weights=age), abs=2)
    with pytest.raises(tablekin.TablekinError, match="'stuff' is no label"):
        club_model.sample(weights={"people": {"by": "tier", "shares": {"stuff": 0.5}}})


@pytest.mark.parametrize("seed", [1, 3, 6])
def test_conditions_keep_the_keys_of_any_schema(seed):
    model = fit(*random_database(seed))
    for name, part in model.plan.parts.items():
        columns = [column for column, about in part.columns.items() if about.kind == "numerical"]
        if columns and part.rows and not (part.copied or part.entity):
            median = float(model.real[name][columns[-1]].astype(float).median())
            made = model.sample(where=f'{name}: "{columns[-1]}" >= {median}')
            assert made[name][columns[-1]].min() >= median
            assert [fault for fault in model.faults(made) if "too few" not in fault] == []
