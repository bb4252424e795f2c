import numpy as np
import pyarrow as pa
import pytest
from evaluation.shop import SCHEMA, failed, link, places, replaced, schema_of, score, shop

from tablekin import evaluation, ingest

REAL, OTHER, HOLDOUT = shop(1), shop(2), shop(3)
HELD_OUT = {name: ingest.subject_rows(SCHEMA, REAL, name) >= 520 for name in ("customers", "orders", "lines")}


def near_copy():
    """The training subjects under new names, and with no row left exactly as it was."""
    copy = {name: table.filter(~HELD_OUT[name]) if name in HELD_OUT else table for name, table in REAL.items()}
    customers, strangers = copy["customers"], OTHER["customers"].slice(0, len(copy["customers"]))
    copy = replaced(copy, "orders", total=copy["orders"]["total"].to_numpy() + 0.01)
    names = {column: strangers[column].combine_chunks() for column in ("name", "email")}
    return replaced(copy, "customers", salary=pa.array(customers["salary"].to_numpy() + 1, from_pandas=True), **names)


@pytest.mark.parametrize("unseen", [{}, {"holdout": HOLDOUT}, {"held_out": HELD_OUT}], ids=["none", "holdout", "masks"])
def test_a_copy_fails_on_privacy_alone(unseen):
    scores = score(REAL, dict(REAL), **unseen)
    assert not scores.passed
    assert failed(scores) == {"privacy"}
    assert {"customers", "orders", "customers.email"} <= set(places(scores, "privacy"))


def test_a_holdout_that_is_the_real_data_does_not_excuse_a_copy():
    assert "orders" in places(score(REAL, REAL, holdout=REAL), "privacy")


@pytest.mark.parametrize("full", [False, True])
def test_a_near_copy_fails_and_logs_a_warning_that_names_the_table(full, caplog):
    scores = score(REAL, near_copy(), held_out=HELD_OUT, full=full)
    assert failed(scores) == {"privacy"}
    (closeness,) = scores.privacy.closeness
    assert closeness.unseen_subjects == 80
    assert closeness.attack_auc.value > 0.95
    assert [record.args[0] for record in caplog.records] == ["customers"]


def test_with_a_holdout_of_equal_size_a_near_copy_is_closer_to_training():
    (closeness,) = score(REAL, near_copy(), holdout=HOLDOUT).privacy.closeness
    assert closeness.closer_to_training.value > 0.95
    assert closeness.distance_to_training < closeness.distance_to_unseen / 5


def test_new_subjects_log_no_warning_and_the_errors_are_honest(caplog):
    runs = [
        score(shop(seed, 150), shop(seed + 100, 150), holdout=shop(seed + 200, 40), full=False) for seed in range(40)
    ]
    assert not caplog.records
    for figure in ("attack_auc", "closer_to_training"):
        estimates = [getattr(scores.privacy.closeness[0], figure) for scores in runs]
        deviations = np.array([(each.value - 0.5) / each.error for each in estimates])
        assert abs(deviations.mean()) < 0.5
        assert 0.7 < deviations.std() < 1.3


def test_subjects_held_out_by_the_branch_raise_no_false_alarm(caplog):
    random = np.random.default_rng(0)
    usual, branch = random.normal(size=(3, 40)), np.arange(2_000) // 50

    def clients(branch):
        columns = {
            name: each[branch] + random.normal(0, 0.7, len(branch)) for name, each in zip("xyz", usual, strict=True)
        }
        return {"branches": pa.table({"id": np.arange(40)}), "clients": pa.table({"branch": branch, **columns})}

    schema = schema_of(
        branches={"columns": {"id": "id"}},
        clients={
            "foreign_keys": [link("branch", "branches")],
            "columns": {"branch": "id", **dict.fromkeys("xyz", "numerical")},
        },
    )
    usual[:, 36:] += 2  # the four unseen branches happen to be unusual
    scores = score(clients(branch), clients(branch % 36), schema, held_out={"clients": branch >= 36}, full=False)
    assert scores.privacy.closeness[0].attack_auc.value > 0.58
    assert not caplog.records


def test_without_unseen_subjects_the_scores_say_so():
    scores = score(REAL, OTHER)
    assert scores.privacy.closeness == ()
    assert scores.privacy.subjects == {"customers": 0}
    assert "no unseen subjects" in evaluation.summary(scores)
    assert "There were none for customers" in evaluation.render_report(scores)


def test_reused_emails_fail_while_shared_first_names_do_not():
    emails = REAL["customers"]["email"].to_pylist()[:90] + OTHER["customers"]["email"].to_pylist()[90:]
    scores = score(REAL, replaced(OTHER, "customers", email=[email.upper() for email in emails]))
    assert places(scores, "privacy")[0] == "customers.email"
    assert "customers.name" not in places(scores, "privacy")
    assert failed(scores) == {"privacy"}
    assert next(each for each in scores.privacy.reuse if each.columns == ("name",)).share.value > 0.02


def test_one_real_email_is_remarked_on():
    emails = [REAL["customers"]["email"][0].as_py(), *OTHER["customers"]["email"].to_pylist()[1:]]
    scores = score(REAL, replaced(OTHER, "customers", email=emails))
    assert scores.passed
    assert places(scores, "privacy") == ["customers.email"]


@pytest.mark.parametrize(
    ("kind", "words", "numbers", "is_leak"),
    [
        ("text", "Orion Product {:03}", range(1, 301), False),
        ("text", "Remarks on ticket {}", range(1001, 1301), False),
        ("text", "Orion Product {:05}", np.random.default_rng(0).choice(90_000, 300, replace=False), True),
        ("text", "Account {}", range(40_001_001, 40_001_301), True),
        ("text", "SSN 123-45-{:04}", range(1, 301), True),
        ("text", "Payslip of John Smith {}", range(1, 301), True),
        ("pii", "Patient {:03}", range(1, 301), True),
    ],
)
def test_equal_counters_are_no_leak_but_numbers_that_tell_something_are(kind, words, numbers, is_leak):
    real = {"t": pa.table({"name": list(map(words.format, numbers))})}
    scores = score(real, {"t": real["t"][::-1]}, schema_of(t={"columns": {"name": kind}}), full=False)
    assert failed(scores) - {"fidelity"} == ({"privacy"} if is_leak else set())


def test_a_copy_of_the_gaps_in_a_counter_is_a_leak():
    def remarks(seed):
        numbers = np.random.default_rng(seed).choice(1_000, 300, replace=False)
        return {"t": pa.table({"note": [f"Complaint about order {each}" for each in numbers]})}

    schema = schema_of(t={"columns": {"note": "text"}})
    other, copy = (score(remarks(1), remarks(seed), schema, full=False) for seed in (2, 1))
    assert other.passed and failed(copy) == {"privacy"}


def test_rows_that_many_subjects_share_are_no_copies():
    table = {"votes": pa.table({"choice": np.arange(600) % 3})}
    assert score(table, table, schema_of(votes={"columns": {"choice": "categorical"}})).passed


def test_an_exempt_table_may_be_copied_and_the_page_says_that_it_was_not_checked():
    table = {"parts": pa.table({"weight": np.random.default_rng(0).random(200)})}
    scores = score(table, table, schema_of(parts={"protect": False, "columns": {"weight": "numerical"}}))
    assert scores.passed
    assert "about nobody, and not checked: parts" in evaluation.render_report(scores)


def test_an_attack_on_a_handful_of_unseen_subjects_stays_out_of_the_summary():
    summary = evaluation.summary(score(REAL, OTHER, holdout=shop(3, size=8), full=False))
    assert "too few unseen subjects to judge closeness for customers" in summary
    assert "membership attack on customers" not in summary


def visits(seed, busy):
    """Rows of few possible values. Real ones gather on `busy` days, which a model's do not."""
    random = np.random.default_rng(seed)
    days = random.choice(365, 2_000, p=random.dirichlet(np.full(365, 1 if busy else 1_000)))
    kinds = np.where(np.arange(2_000) < 60, 9 + np.arange(2_000) // 4, random.choice(9, 2_000, p=[0.6] + [0.05] * 8))
    return {"visits": pa.table({"day": np.datetime64("2020-01-01") + days, "kind": kinds, "code": kinds % 3})}


def test_few_possible_rows_and_an_odd_holdout_fail_a_copy_but_no_smooth_output():
    schema = schema_of(visits={"columns": {"day": "datetime", "kind": "categorical", "code": "categorical"}})
    real, held_out = visits(1, busy=True), {"visits": np.arange(2_000) < 60}
    outputs = visits(2, busy=False), {"visits": real["visits"][60:]}
    smooth, copy = (score(real, each, schema, held_out=held_out, full=False) for each in outputs)
    assert smooth.privacy.reuse[0].share.value > 0.3
    assert not any("copies" in each.problem for each in smooth.findings)
    assert any(each.level == "fail" and "exact copies" in each.problem for each in copy.findings)


def test_a_serial_number_with_gaps_is_hit_by_chance_and_its_copy_still_fails():
    def raids(seed):
        random = np.random.default_rng(seed)
        hurt = random.integers(1, 500, 4_000) * (random.random(4_000) < 0.2)
        return {"raids": pa.table({"group": random.choice(40_000, 4_000, replace=False), "hurt": hurt})}

    schema, real = schema_of(raids={"columns": {"group": "numerical", "hurt": "numerical"}}), raids(1)
    other, copy = (score(real, each, schema, full=False) for each in (raids(2), dict(real)))
    assert other.privacy.reuse[0].share.value > 0.05 and other.passed
    assert failed(copy) == {"privacy"}
