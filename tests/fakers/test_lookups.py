"""Labels that lie in a table of their own, or that have an id beside them."""

import numpy as np
import pandas as pd
import pytest
from ingest.detect import detected

import tablekin

PLATFORMS = ["Wii", "PS2", "X360", "Quuxbox", "Zorblet"]
rng = np.random.default_rng(0)


def shop():
    """Of the last two platforms, one has many sales but one buyer, and the other has none."""
    sales = pd.DataFrame({"id": range(1, 301), "customer_id": rng.integers(1, 61, 300)})
    sales["platform_id"] = np.where(sales.customer_id == 1, 4, rng.integers(1, 4, 300))
    sales.loc[:9, ["customer_id", "platform_id"]] = 1, 4
    return {
        "customers": pd.DataFrame({"id": range(1, 61), "age": rng.integers(20, 70, 60)}),
        "platform": pd.DataFrame({"id": range(1, 6), "platform_name": PLATFORMS}),
        "sales": sales,
    }


def test_a_list_under_any_name_keeps_the_labels_that_enough_subjects_use(tmp_path):
    model = tablekin.fit(shop(), params={"training.steps": 2})
    assert list(model.sample()["platform"].platform_name) == [*PLATFORMS[:3], "Platform-4", "Platform-5"]
    model.save(tmp_path / "model")
    assert not any(b"Quuxbox" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_its_printed_schema_still_hides_the_rare_labels():
    said = {"platform": {"synthesize": False, "keep_common": ["platform_name"], "columns": {"platform_name": "text"}}}
    assert detected(shop(), said)["platform"].made_up_in_copy == ["platform_name"]


@pytest.mark.parametrize(
    "change",
    [
        {"price": range(5)},
        {"platform_name": [f"{each} Oyelaran" for each in ("Bisi", "Dayo", "Femi", "Kemi", "Tunde")]},
        {"platform_name": ["王伟", "李娜", "张敏", "刘洋", "陈静"]},
    ],
)
def test_a_table_with_measures_or_people_is_no_such_list(change):
    tables = shop()
    assert detected(tables | {"platform": tables["platform"].assign(**change)})["platform"].synthesize


def test_an_id_goes_with_the_label_that_it_stands_for():
    tables, events = shop(), np.r_[rng.integers(12, size=260), 12 + np.arange(40) // 2]
    tables["sales"] = tables["sales"].assign(
        event_id=[f"E-{7 * each + 100}" for each in events], event_name=[f"Fair {each}" for each in events]
    )
    made = tablekin.fit(tables, params={"training.steps": 2}).sample()["sales"]
    common = made[made.event_name.isin([f"Fair {each}" for each in range(12)])]
    assert (
        len(common) > 150
        and (common.event_id.str[2:].astype(int) == 7 * common.event_name.str[5:].astype(int) + 100).all()
    )


def test_a_few_codes_get_no_invented_ones():
    people = pd.DataFrame({"id": range(30), "marital": list("S" * 12 + "M" * 8 + "DDDDWWWWPP")})
    assert set(tablekin.fit({"people": people}, params={"training.steps": 2}).sample()["people"].marital) == {"S", "M"}
