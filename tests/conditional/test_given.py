"""Given rows, filled cells and class probabilities."""

import numpy as np
import pandas as pd
import pytest

import tablekin

MINE = pd.DataFrame(
    {
        "id": [9007, 3, 51],
        "region": ["S", "N", "N"],
        "age": [64, 25, 131],
        "tier": ["gold", "never seen", None],
        "note": ["a", "b", "c"],
    }
)


def test_given_rows_stay_and_get_their_other_columns_and_children(club_model, club, valid):
    people = valid(club_model.sample(given={"people": MINE}))["people"]
    pd.testing.assert_frame_equal(people[list(MINE)], MINE)
    assert list(people) == [*club["people"], "note"]
    assert people.email.str.contains("@").all()


def test_the_command_line_takes_a_file_beside_a_condition(club_model, tablekin_command, tmp_path):
    club_model.save(tmp_path / "model")
    MINE.to_csv(tmp_path / "mine.csv", index=False)
    asked = ("--given", f"people={tmp_path / 'mine.csv'}", "--where", "orders: amount < 20", "--format", "csv")
    tablekin_command("sample", tmp_path / "model", "-o", tmp_path / "out", *asked)
    people, orders = (pd.read_csv(tmp_path / "out" / f"{name}.csv") for name in ("people", "orders"))
    pd.testing.assert_frame_equal(people[list(MINE)], pd.read_csv(tmp_path / "mine.csv"))
    assert (set(orders.person), orders.amount.max() < 20) == (set(MINE.id), True)


def test_lacking_columns_follow_later_ones_and_keep_the_rules(club_model, valid):
    given = pd.DataFrame({"retired": [True, False] * 40, "years": [10] * 78 + [70, 70]})
    people = valid(club_model.sample(given={"people": given}))["people"]
    assert people[people.retired].age.mean() > people[~people.retired].age.mean() + 15


def test_children_follow_their_given_parents(club_model):
    made = club_model.sample(given={"people": pd.DataFrame({"id": range(200), "tier": ["gold", "basic"] * 100})})
    gold, basic = (made["orders"].amount > 50).groupby(made["orders"].person % 2).mean()
    assert gold > basic + 0.3


def test_given_children_get_parents_that_suit_them(club_model, valid):
    orders = pd.DataFrame({"person": np.arange(60).repeat(2), "amount": [70, 75, 5, 9] * 30})
    made = valid(club_model.sample(given={"orders": orders}))
    pd.testing.assert_frame_equal(made["orders"][list(orders)], orders)
    dear, cheap = (made["people"].tier == "gold").groupby(made["people"].id % 2).mean()
    assert dear > cheap + 0.4
    assert len(valid(club_model.sample(given={"orders": orders[["amount"]]}))["orders"]) == 120


def test_fill_changes_only_missing_cells(club_model, club):
    real = club["people"].head(80).set_axis(range(500, 580))
    holed = real.assign(age=real.age.where(real.id % 2 == 0), tier=real.tier.where(real.id % 5 > 0))
    filled = club_model.fill({"people": holed}, columns="age")["people"]
    pd.testing.assert_frame_equal(filled.drop(columns="age").fillna("?"), holed.drop(columns="age").fillna("?"))
    assert filled.age[holed.age.notna()].equals(real.age[holed.age.notna()])
    assert (filled.age >= filled.years).all()
    assert ((filled.age >= 60) == real.retired)[holed.age.isna()].mean() > 0.7
    assert club_model.fill({"people": holed})["people"].notna().all().all()


def test_class_probabilities_use_the_rest_of_the_row_and_not_the_column(club_model, club):
    people = club["people"].head(200)
    chances = club_model.probabilities({"people": people}, "retired")
    assert np.allclose(chances.sum(axis=1), 1)
    assert (chances.idxmax(axis=1) == people.retired).mean() > 0.85
    assert chances.equals(club_model.probabilities({"people": people.assign(retired=True)}, "people.retired"))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"people": MINE.assign(id=1)}, r"key \['id'\] repeats in 2 of them"),
        ({"people": MINE.assign(region="W")}, "matches no row of 'regions'"),
        ({"people": MINE, "orders": pd.DataFrame({"person": [4]})}, "matches no row of 'people'"),
        ({"people": MINE.rename(columns={"age": "Age"})}, "spelt 'age'"),
        ({"people": MINE.assign(age=1.5)}, "column 'age' has values that its type"),
        ({"people": MINE[["note"]]}, "none of its columns"),
        ({"regions": pd.DataFrame({"code": ["W"]})}, "copied"),
    ],
)
def test_bad_given_rows_are_refused(club_model, given, message):
    with pytest.raises(tablekin.TablekinError, match=message):
        club_model.sample(given=given)


def test_given_rows_are_never_thrown_away_or_resized(club_model):
    with pytest.raises(tablekin.TablekinError, match="has given rows"):
        club_model.sample(given={"people": MINE}, where="people: retired")
    with pytest.raises(tablekin.TablekinError, match="Leave out --rows"):
        club_model.sample(given={"people": MINE}, rows={"people": 5})


def test_the_output_never_replaces_the_given_file(shop_model, tablekin_command, tmp_path):
    (mine := tmp_path / "customers.csv").write_text("id,age\n1,30\n")
    arguments = "--given", f"customers={mine}", "--format", "csv", "--overwrite"
    result = tablekin_command("sample", shop_model, "--output", tmp_path, *arguments, status=2)
    assert "could replace the rows given for 'customers'" in result.output
    assert mine.read_text() == "id,age\n1,30\n"


def test_a_column_that_others_decide_is_certain_and_a_frame_finds_its_table():
    towns = pd.array(np.tile(list("abcd"), 50), "string")
    people = pd.DataFrame({"town": towns, "county": pd.Series(towns).map(dict(zip("abcd", "NNSS", strict=True)))})
    tables = {"people": people, "other": pd.DataFrame({"size": np.arange(40) % 7})}
    schema = {"tables": {name: {"synthesize": True} for name in tables}}
    model = tablekin.fit(tables, schema=schema, params={"training.steps": 1, "ordering.order": "file"})
    assert model.probabilities(people[:4], "county")["N"].round(3).tolist() == [1, 1, 0, 0]
    assert model.fill(people[["town"]][:4].astype("string[pyarrow]")).town.dtype == "string[pyarrow]"


def test_a_missing_primary_key_is_refused(club_model):
    with pytest.raises(tablekin.TablekinError, match=r"\['id'\] is missing in 1 of them \(counting from 1: 2\)"):
        club_model.sample(given={"people": MINE.assign(id=[1, None, 3])})
