"""Combinations that do not occur, counters, and labels that must not be lost. The networks hardly train."""

import numpy as np
import pandas as pd
import pytest
from stages import child_of, planned

import tablekin


def days(counts, start="1930-01-01"):
    return pd.Timestamp(start) + pd.to_timedelta(counts, "D")


def sample(real, schema=None, **options):
    return tablekin.fit(real, schema={"tables": schema or {}}, params={"training.steps": 5}).sample(**options)


@pytest.fixture(scope="module")
def clinic():
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"id": range(600), "sex": rng.choice(["F", "M"], 600)})
    people["born"] = days(rng.integers(0, 30_000, 600))
    visits = pd.DataFrame({"person": people["id"].repeat(5), "day": days(rng.integers(30_000, 33_000, 3000))})
    visits = visits.reset_index(drop=True).assign(reason=rng.choice(list("abcd"), 3000))
    joined = visits.merge(people, left_on="person", right_on="id")
    is_female, age = joined["sex"] == "F", (joined["day"] - joined["born"]).dt.days / 365
    visits.loc[is_female & age.between(18, 45) & (rng.random(3000) < 0.5), "reason"] = "pregnancy"
    visits.loc[is_female & (rng.random(3000) < 0.2), "reason"] = "mammogram"
    visits.loc[visits.index[~is_female][[0, 500]], "reason"] = "mammogram"
    schema = {"people": {"primary_key": ["id"]}, "visits": child_of("people", "person", primary_key=[])}
    made = sample({"people": people, "visits": visits}, schema)
    return made["visits"].merge(made["people"], left_on="person", right_on="id")


def test_a_label_keeps_to_its_parents_labels_and_to_its_ages(clinic):
    pregnant = clinic[clinic["reason"] == "pregnancy"]
    assert len(clinic) == 3000
    assert set(pregnant["sex"]) == {"F"}
    assert ((pregnant["day"] - pregnant["born"]).dt.days / 365).between(12, 52).mean() > 0.97


def test_a_rare_combination_still_occurs(clinic):
    assert set(clinic["sex"][clinic["reason"] == "mammogram"]) == {"F", "M"}


def test_a_label_that_is_masked_in_half_the_rows_keeps_its_share():
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"id": range(200), "sex": np.tile(["F", "M"], 100)})
    visits = pd.DataFrame({"person": people["id"].repeat(20).to_numpy(), "reason": rng.choice(list("abcd"), 4000)})
    visits.loc[(visits["person"] % 2 == 0) & (rng.random(4000) < 0.2), "reason"] = "scan"
    schema = {"people": {"primary_key": ["id"]}, "visits": child_of("people", "person", primary_key=[])}
    made = sample({"people": people, "visits": visits}, schema)["visits"]
    assert (made["reason"] == "scan").mean() == pytest.approx(0.1, abs=0.025)


def test_a_lone_value_leaves_no_hole_in_an_excluded_range():
    rng = np.random.default_rng(0)
    staff = pd.DataFrame({"role": np.repeat(["intern", "chief"], 1000)})
    staff["pay"] = np.r_[rng.uniform(10, 20, 999), 75, rng.uniform(50, 100, 1000)].round(2)
    schema = {"staff": {"primary_key": []}}
    made = sample({"staff": staff}, schema)["staff"]
    assert not made["pay"][made["role"] == "intern"].between(60, 100).any()


@pytest.mark.parametrize("has_gaps", [False, True])
def test_a_counter_follows_the_date_within_its_group(has_gaps):
    rng = np.random.default_rng(0)
    races = pd.DataFrame({"date": days(np.sort(rng.choice(30 * 365, 500, replace=False)), "1990-01-01")})
    races["year"] = races["date"].dt.year
    races["round"] = races.groupby("year").cumcount() + 1
    races = races.sample(frac=0.6 if has_gaps else 1, random_state=0)
    made = sample({"races": races}, {"races": {"primary_key": ["year", "round"]}})["races"]
    made = made.sort_values(["date", "round"])
    steps = made.groupby("year")["round"].diff().dropna()
    assert len(made) == len(races)
    assert (made["year"] == made["date"].dt.year).all()
    assert steps.min() == 1
    assert (steps.max() > 1) == has_gaps


def test_lines_are_numbered_and_each_family_has_its_one_owner_and_treasurer():
    rng = np.random.default_rng(0)
    teams = pd.DataFrame({"id": range(200), "seats": rng.integers(1, 50, 200)})
    members = pd.DataFrame({"team": teams["id"].repeat(rng.integers(2, 8, 200)).to_numpy()})
    place = members.groupby("team").cumcount()
    members["role"] = np.select([place == 0, place == 1], ["owner", "treasurer"], "member")
    members = members.sample(frac=1, random_state=0).assign(id=range(len(members)))
    members["line"] = members.groupby("team").cumcount() + 1
    schema = {"teams": {"primary_key": ["id"]}, "members": child_of("teams", "team", primary_key=["id"], unique=[])}
    made = sample({"teams": teams, "members": members}, schema)["members"]
    assert len(made) == len(members)
    assert (pd.crosstab(made["team"], made["role"])[["owner", "treasurer"]] == 1).all(axis=None)
    assert (made.groupby("team")["line"].rank(method="first") == made["line"]).all()


def test_a_common_label_outlives_the_rare_ones_that_give_it():
    rows = [("done",) * 2] * 500 + [("ill",) * 2] * 160 + [(f"wish {at % 20}", "left") for at in range(40)]
    made = sample({"exits": pd.DataFrame(rows, columns=["wording", "reason"])})["exits"]
    assert (made["reason"] == "left").sum() == pytest.approx(40, abs=12)
    assert not made["wording"][made["reason"] == "left"].isin([wording for wording, _ in rows]).any()


def test_an_equation_is_solved_for_the_product():
    rng = np.random.default_rng(0)
    plans = pd.DataFrame({"seats": rng.integers(1, 9, 300), "rate": rng.uniform(2, 50, 300).round(2)})
    for fee in (plans["seats"] * plans["rate"], (plans["seats"] * plans["rate"]).round(2)):
        rules = planned({"plans": plans.assign(fee=fee)})[0].discovered_rules["plans"]
        assert {"fee = seats * rate", "fee = rate * seats"} & set(rules)


@pytest.mark.parametrize("rules", [[], ["percent <= 100"]])
def test_shares_add_up_in_each_family(rules):
    rng = np.random.default_rng(0)
    fund = np.arange(150).repeat(rng.integers(1, 7, 150))
    percent = np.concatenate([1 + rng.multinomial(100 - size, rng.dirichlet([1] * size)) for size in np.bincount(fund)])
    holdings = pd.DataFrame({"fund": fund, "percent": percent, "price": rng.integers(1, 90, len(fund))})
    schema = {"funds": {"primary_key": "id"}, "holdings": child_of("funds", "fund", rules=rules)}
    made = sample({"funds": pd.DataFrame({"id": range(150)}), "holdings": holdings}, schema)["holdings"]
    totals = made.groupby("fund").sum()
    assert (totals["percent"] == 100).all() and made["percent"].min() > 0 and totals["price"].std() > 50


def test_the_places_of_equal_fields_are_no_shares():
    places = np.random.default_rng(0).random((60, 8)).argsort().ravel() + 1
    results = pd.DataFrame({"race": np.arange(60).repeat(8), "place": places})
    schema = {"races": {"primary_key": "id"}, "results": child_of("races", "race", primary_key=[], unique=[])}
    plan, _ = planned({"races": pd.DataFrame({"id": range(60)}), "results": results}, schema)
    assert not plan.parts["results"].shares


@pytest.mark.parametrize("span", [365, 2000])
def test_a_date_in_three_columns_exists_and_has_its_weekday(span):
    dates = days(np.random.default_rng(0).integers(span, size=1500), "2018-01-01")
    real = pd.DataFrame({"year": dates.year, "month": dates.month, "day": dates.day, "on": dates.day_name()})
    made = sample(real)["table"]
    assert (pd.to_datetime(made[["year", "month", "day"]]).dt.day_name() == made["on"]).all()


def test_a_long_series_with_a_gap_ends_with_the_real_ones():
    years = np.delete(np.arange(1981, 2025), 20)
    real = pd.DataFrame({"season": np.repeat(["winter", "summer"], len(years)), "year": np.tile(years, 2)})
    made = sample({"counts": real}, {"counts": {"primary_key": ["year", "season"]}})["counts"]
    assert made["year"].between(1978, 2025).all()


def test_scaled_shares_stay_round():
    rng = np.random.default_rng(0)
    person = np.arange(120).repeat(rng.integers(4, 12, 120))
    spells = [10 + 10 * rng.multinomial(144 - size, rng.dirichlet([1] * size)) for size in np.bincount(person)]
    minutes = np.concatenate(spells)
    minutes[:2] += [-1, 1]
    tables = {
        "people": pd.DataFrame({"id": range(120)}),
        "spells": pd.DataFrame({"person": person, "minutes": minutes}),
    }
    made = sample(tables, {"people": {"primary_key": "id"}, "spells": child_of("people", "person")})["spells"]
    assert (made.groupby("person")["minutes"].sum() == 1440).all() and (made["minutes"] % 10 == 0).mean() > 0.8


def test_a_parent_counts_its_children_of_each_sort():
    rng = np.random.default_rng(0)
    votes = pd.DataFrame({"post": rng.integers(200, size=600), "sort": rng.choice(["up", "down"], 600, p=[0.7, 0.3])})

    def counted(votes):
        return pd.crosstab(votes["post"], votes["sort"]).reindex(range(200), fill_value=0).add_suffix("s")

    posts = counted(votes).rename_axis(index="id", columns=None).reset_index()
    made = sample(
        {"posts": posts, "votes": votes}, {"posts": {"primary_key": "id"}, "votes": child_of("posts", "post")}
    )
    assert (made["posts"].set_index("id")[["downs", "ups"]].sort_index().values == counted(made["votes"]).values).all()


def test_a_total_of_many_parts_is_found_among_columns_that_go_more_with_it():
    rng = np.random.default_rng(0)
    parts = pd.DataFrame(rng.integers(100, size=(500, 12)) * np.r_[20, [1] * 11]).add_prefix("part ")
    others = pd.DataFrame(parts[["part 0"]].values + rng.integers(50, size=(500, 4))).add_prefix("other ")
    made = sample(parts.join(others).assign(total=parts.sum(axis=1)))["table"]
    assert (made[parts.columns].sum(axis=1) == made["total"]).all()


def test_a_formula_that_only_the_real_inputs_leave_whole_is_rounded():
    rng = np.random.default_rng(0)
    spans = pd.Series(rng.integers(30, 6000, 500), dtype="Int64")
    real = pd.DataFrame({"months": spans.astype(float) / 30.44, "days_to_death": spans.where(rng.random(500) < 0.3)})
    made = sample(real)["table"]
    assert made["days_to_death"].notna().mean() == pytest.approx(0.3, abs=0.1)
    assert (made["days_to_death"] - 30.44 * made["months"]).abs().max() < 0.51


def test_totals_that_count_a_missing_part_as_nothing_hold_among_proportional_columns():
    rng, real = np.random.default_rng(0), pd.DataFrame()
    sizes = rng.lognormal(6, 1.5, (800, 1)) * rng.lognormal(0, 0.5, (800, 4))
    sizes[rng.random((800, 4)) < [0, 0.1, 0.4, 0.9]] = np.nan
    for measure, rate in {"customers": 1, "energy": 11, "revenue": 1.3}.items():
        parts = pd.DataFrame((sizes * rate * rng.lognormal(0, 0.1, sizes.shape)).round()).add_prefix(f"{measure} ")
        real = pd.concat([real, parts, parts.sum(axis=1).rename(f"all {measure}")], axis=1)
    made = sample({"sales": real})["sales"]
    for measure in ("customers", "energy", "revenue"):
        assert (made.filter(regex=f"^{measure} ").sum(axis=1) == made[f"all {measure}"]).all()
        assert made[f"{measure} 3"].isna().mean() > 0.7


def test_each_test_keeps_its_own_unit_though_the_values_have_rounding_errors():
    rng, units = np.random.default_rng(0), pd.Series({"potassium": 0.1, "creatinine": 8.84, "glucose": 0.05551})
    real = pd.DataFrame({"test": rng.choice(units.index, 3000)})
    real["value"] = real["test"].map({"potassium": 42, "creatinine": 12, "glucose": 400}) * rng.lognormal(0, 0.3, 3000)
    real["value"] = real["value"].round() * real["test"].map(units)
    params = {"training.steps": 5, "ordering.first": {"labs": ["test"]}}
    made = tablekin.fit({"labs": real}, params=params).sample()["labs"]
    steps = made["value"] / made["test"].map(units)
    assert np.isclose(steps, steps.round(), 0, 1e-6).mean() > 0.98
    assert (made["value"].round(5) == made["value"]).all()


def test_a_label_that_nearly_always_copies_its_parents_does_so_where_it_is_rare_too():
    rng = np.random.default_rng(0)
    crashes = pd.DataFrame(
        {"id": range(800), "street": pd.Categorical(rng.zipf(1.3, 800) % 500).rename_categories(str)}
    )
    cars = pd.DataFrame({"crash": np.arange(800).repeat(2), "street": crashes["street"].repeat(2).to_numpy()})
    cars.loc[:9, "street"] = cars["street"].to_numpy()[-10:]
    columns = {"columns": {"street": "categorical"}}
    schema = {"crashes": {"primary_key": ["id"], **columns}, "cars": child_of("crashes", "crash", **columns)}
    assert "OFTEN street = crashes.street" in planned({"crashes": crashes, "cars": cars}, schema)[0].parts["cars"].rules


def test_a_sum_has_its_rare_term_and_none_of_its_counts_is_negative():
    rng = np.random.default_rng(0)
    total = rng.choice([11, 15, 38, 110], 3000)
    votes = pd.DataFrame({"nay": rng.binomial(total, 0.2), "absent": rng.binomial(3, 0.2, 3000), "total": total})
    votes["abstained"] = (np.arange(3000) % 150 == 0) * rng.integers(1, 4, 3000)
    votes["yea"] = total - votes[["nay", "absent", "abstained"]].sum(axis=1)
    made = sample({"votes": votes})["votes"]
    assert (made >= 0).all().all()
    assert (made.drop(columns="total").sum(axis=1) == made["total"]).all()
