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
