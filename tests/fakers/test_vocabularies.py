"""Labels from public lists, and short text made of tokens."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from faker.providers import currency
from faker.providers.address import en_US

import tablekin
from tablekin.columns import fakers
from tablekin.columns.fakers import gazetteer

rng = np.random.default_rng(0)
WON = ["6-0", "6-1", "6-2", "6-3", "6-4", "7-5", "7-6(5)"]
LOST = ["0-6", "1-6", "2-6", "3-6", "4-6", "5-7", "6-7(5)"]
LISTS = {
    **{f"countries {n}": [each.spelt(n) for each in gazetteer.countries().values()] for n in (0, *gazetteer.CODES)},
    "state codes": list(en_US.Provider.states_abbr),
    "states": list(en_US.Provider.states),
    "currencies": [code.lower() for code, _ in currency.Provider.currencies],
}


def scores(count):
    sets = [(WON, WON), (WON, LOST, WON), (LOST, WON, WON)]
    return [" ".join(rng.choice(each) for each in sets[n % 3]) for n in range(count)]


def is_score(text):
    return re.fullmatch("WW|WLW|LWW", "".join("W" if s in WON else "L" if s in LOST else "?" for s in text.split()))


@pytest.mark.parametrize("members", LISTS.values(), ids=LISTS)
def test_rare_members_of_a_public_list_give_way_to_others_whichever_they_were(fit, members):
    common = members[:15]
    one, other = (fit(common * 5 + rare, "categorical", invented=15) for rare in (members[15:30], members[30:45]))
    assert one == other and len(set(one.listed)) == 15
    assert set(one.listed) <= set(members) - set(common)
    assert len(set(fakers.render(one, np.arange(400), pa.string(), 0, common).to_pylist()) - set(common)) == 400


def test_a_few_codes_that_are_also_countries_or_states_stay_plain_codes(fit):
    assert fit(["CA", "DE", "PA", "MA"] * 9, "categorical").maker.form == "patterned"


@pytest.mark.parametrize("kind", ["categorical", "text"])
def test_tokens_keep_their_places_and_a_rare_one_is_not_kept(fit, kind):
    doses = [
        f"{rng.choice([1, 2, 5, 10, 20, 25, 40, 50, 75, 100])} {rng.choice(['mg PO', 'ml IV', 'g PR'])} "
        + rng.choice(["BID", "TID", "QID", "QHS", "PRN", "q4h", "q6h", "q8h"])
        for _ in range(200)
    ]
    standin = fit([*doses, *[f"{n} mg PO ZQX" for n in (1, 2, 5, 10)], *["777 mg PO BID"] * 9], kind, invented=30)
    assert not re.search("ZQX|777", standin.maker.model_dump_json())
    made = fakers.render(standin, np.arange(30), pa.string(), 0).to_pylist()
    assert all(re.fullmatch(r"\d+ (mg PO|ml IV|g PR) \w{3}", text) for text in made) and len(set(made)) > 20
    assert kind == "text" or set(made).isdisjoint(doses)


def test_a_token_from_a_public_list_may_be_any_of_its_members(made):
    nations = LISTS["countries olympic"]
    ties = [f"Round {n % 3}: {nations[n]} vs {nations[n + 40]}" for n in range(40)]
    found = [re.fullmatch(r"Round [0-2]: (\w+) vs (\w+)", text) for text in made(ties, "categorical", 40)]
    assert {each[1] for each in found} - set(nations[:40]) and {each[2] for each in found} <= set(nations)


def test_the_tokens_of_one_subject_are_not_kept(fit):
    texts = [*scores(600), *(f"{each} 9-7" for each in WON)]
    standin = fit(texts, "categorical", subjects=np.arange(607).clip(max=600))
    assert standin.maker.form == "tokens" and "9-7" not in standin.model_dump_json()


def test_a_table_of_matches_has_real_nations_and_possible_scores():
    nations = LISTS["countries olympic"]
    matches = pd.DataFrame({"nat": rng.permutation(nations[:20] * 36 + nations[20:80] * 3), "score": scores(900)})
    matches.loc[:199, "nat"] = nations[80:130] * 4
    made = tablekin.fit({"matches": matches}, params={"training.steps": 10}).sample()["matches"]
    assert set(made.nat) <= set(nations) and made.nat.nunique() > 60
    assert made.score.map(is_score).all() and made.score.nunique() > 200
