"""Rows that choose among a catalogue's: students, their courses and their exams."""

import numpy as np
import pandas as pd
import pytest
from stages import child_of

import tablekin

COURSES, EXAMS, STUDENTS = 8, 5, 400


def college():
    """A student sits most exams of their own course, and on time unless the exam may be sat early."""
    rng = np.random.default_rng(0)
    courses = pd.DataFrame({"module": list("AABBCCDD"), "term": ["spring", "autumn"] * 4, "days": [240, 268] * 4})
    exams = courses.loc[courses.index.repeat(EXAMS), ["module", "term"]].reset_index(drop=True)
    exams = exams.assign(id=exams.index, due=rng.integers(10, 240, len(exams)))
    course = rng.integers(COURSES, size=STUDENTS)
    students = courses.iloc[course, :2].assign(id=range(STUDENTS), credits=30 * (1 + course // 2) + course % 2)
    student, nth = np.nonzero(rng.random((STUDENTS, EXAMS)) < 0.8)
    exam = course[student] * EXAMS + nth
    early = rng.integers(200, size=len(exam)) * (exam % 7 == 0)
    sat = exams["due"].to_numpy()[exam] + rng.integers(-2, 3, len(exam)) - early
    results = pd.DataFrame({"student": student, "exam": exam, "sat": sat})
    return {"courses": courses, "exams": exams, "students": students, "results": results}


def keys(**catalogues):
    in_course = {"primary_key": "id", "foreign_keys": [{"columns": ["module", "term"], "parent": "courses"}]}
    results = child_of("students", "student", sort_by="sat")
    results["foreign_keys"].append({"columns": "exam", "parent": "exams"})
    courses = {"primary_key": ["module", "term"], **catalogues}
    return {"courses": courses, "exams": in_course | catalogues, "students": in_course, "results": results}


@pytest.fixture(scope="module")
def results():
    schema = {"tables": keys(synthesize=False)}
    output = tablekin.fit(college(), schema=schema, params={"training.steps": 30}).sample()
    joined = output["results"].merge(output["students"], left_on="student", right_on="id")
    return joined.merge(output["exams"], left_on="exam", right_on="id", suffixes=("", " of exam"))


def test_a_lookup_row_shares_its_ancestor_with_the_row(results):
    assert (results["module"] + results["term"] == results["module of exam"] + results["term of exam"]).mean() > 0.99


def test_a_sort_column_follows_the_lookup_row_that_mostly_tells_it(results):
    assert (results["sat"] - results["due"]).abs().le(2).mean() > 0.7


def test_the_rows_under_a_kept_key_keep_their_nature():
    tables = {name: college()[name] for name in ("courses", "students")}
    schema = {"tables": {name: keys()[name] for name in tables}}
    output = tablekin.fit(tables, schema=schema).sample()
    assert output["students"].groupby("module")["credits"].mean().tolist() == pytest.approx([30, 60, 90, 120], abs=9)


def test_a_kept_key_does_not_make_its_row_a_copy():
    rng = np.random.default_rng(0)
    courses = pd.MultiIndex.from_product([list("ABCDEF"), list("wxyz")], names=["module", "term"]).to_frame(False)
    courses["days"] = np.tile([240, 241, 268, 269], 6) - 7 * (courses.index % 5 == 0)
    students = courses.iloc[rng.integers(len(courses), size=600), :2].assign(id=range(600))
    real, schema = {"courses": courses, "students": students}, {name: keys()[name] for name in ("courses", "students")}
    made = real | {"courses": courses.assign(days=np.tile([240, 241, 268, 269], 6))}
    assert "exact copies in courses" not in repr(tablekin.evaluate(real, made, schema={"tables": schema}))


def test_a_large_lookup_keeps_its_diamond_its_repeats_and_its_quantities():
    rng = np.random.default_rng(0)
    parties = pd.DataFrame({"id": range(1200), "country": np.arange(1200) // 60, "size": rng.lognormal(size=1200)})
    polls = pd.DataFrame({"id": range(200), "country": rng.integers(20, size=200)})
    poll = np.arange(200).repeat(6)
    party = 60 * polls["country"].to_numpy()[poll] + rng.random((200, 60)).argsort()[:, :6].ravel()
    votes = (np.log(parties["size"].to_numpy()[party]) + rng.normal(size=1200)).round(2)
    results = pd.DataFrame({"poll": poll, "country": party // 60, "party": party, "votes": votes})
    tables = {"countries": pd.DataFrame({"id": range(20)}), "parties": parties, "polls": polls, "results": results}
    links = {"poll": "polls", "country": "countries", "party": "parties"}
    schema = {name: {"primary_key": "id", **child_of("countries", "country")} for name in ("parties", "polls")}
    schema["results"] = {"foreign_keys": [{"columns": name, "parent": links[name]} for name in links], "unique": []}
    schema["countries"], schema["results"]["primary_key"] = {"primary_key": "id", "synthesize": False}, []
    schema["parties"]["synthesize"] = False
    output = tablekin.fit(tables, schema={"tables": schema}, params={"training.steps": 20}).sample()
    made = output["results"].merge(output["polls"], left_on="poll", right_on="id", suffixes=("", " of poll"))
    assert (made["country"] == made["country of poll"]).all() and (made["party"] // 60 == made["country"]).all()
    assert not made.duplicated(["poll", "party"]).any()
    assert made["votes"].corr(np.log(made["party"].map(parties["size"]))) > 0.4  # the real ones 0.7


def test_a_family_repeats_its_own_rare_lookup_row():
    rng = np.random.default_rng(0)
    lines = pd.DataFrame({"order": np.arange(400).repeat(2), "product": rng.integers(3000, size=400).repeat(2)})
    lines.loc[::4, "product"] = rng.integers(3000, size=200)
    tables = {"orders": pd.DataFrame({"id": range(400)}), "products": pd.DataFrame({"id": range(3000)}), "lines": lines}
    links = [{"columns": name, "parent": f"{name}s"} for name in ("order", "product")]
    schema = {"orders": {"primary_key": "id"}, "products": {"primary_key": "id", "synthesize": False}}
    output = tablekin.fit(tables, schema={"tables": schema | {"lines": {"foreign_keys": links}}}).sample()
    assert output["lines"].duplicated().mean() == pytest.approx(0.25, abs=0.07)


def test_an_id_in_a_key_recurs_as_in_the_source_though_its_rows_are_near_in_time():
    rng = np.random.default_rng(0)
    film, user = np.nonzero(rng.random((20, 100)) < np.linspace(0.1, 0.7, 20)[:, None])
    ratings = pd.DataFrame({"film": film, "user_id": user, "day": 10 * user + rng.integers(5, size=len(user))})
    schema = {"films": {"primary_key": "id"}, "ratings": child_of("films", "film", primary_key=["film", "user_id"])}
    tables = {"films": pd.DataFrame({"id": range(20)}), "ratings": ratings}
    made = tablekin.fit(tables, schema={"tables": schema}, params={"training.steps": 2}).sample()["ratings"]
    assert made["user_id"].nunique() < 110 and not made.duplicated(["film", "user_id"]).any()
