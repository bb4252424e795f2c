import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from evaluation.shop import SCHEMA, failed, link, places, replaced, schema_of, score, shop, shuffled

from tablekin import evaluation
from tablekin.errors import TablekinError

REAL, OTHER, HOLDOUT = shop(1), shop(2), shop(3)


def test_a_true_holdout_passes_without_a_remark():
    scores = score(REAL, OTHER, holdout=HOLDOUT, target="member")
    assert scores.passed
    assert scores.findings == ()
    assert {relation.links for relation in scores.relations} == {1, 2, 3}
    assert all(abs(each.auc.value - 0.5) < 3 * each.auc.error for each in scores.detection)
    assert scores.utility.synthetic == pytest.approx(scores.utility.real, abs=0.06)
    assert scores.utility.real > 0.7
    assert scores.utility.tested_on_unseen


@pytest.mark.parametrize(("size", "other_size"), [(3, 3), (12, 12), (40, 40), (150, 15), (15, 300)])
def test_small_samples_raise_no_false_alarm(size, other_size):
    for seed in range(3):
        scores = score(shop(seed, size), shop(seed + 10, other_size), holdout=shop(seed + 20, size))
        assert scores.passed


@pytest.mark.parametrize("size", [200, 2_000, 8_000])
def test_the_reference_is_what_second_samples_of_that_size_score(size):
    def figures(seed):
        scores = score(shop(seed, 2_000), shop(seed + 10, size), full=False)
        columns = [column.shape for table in scores.tables for column in table.columns]
        pairs = [table.pairs.distance for table in scores.tables if table.pairs]
        return [np.mean([(each.value, each.reference) for each in group], axis=0) for group in (columns, pairs)]

    values, references = np.mean([figures(seed) for seed in range(4)], axis=0).T
    assert references == pytest.approx(values, rel=0.25)


def test_shuffled_columns_fail_on_fidelity():
    scores = score(REAL, shuffled(OTHER, "customers", "age", "salary", "member"), target="customers.age")
    assert not scores.passed
    assert "fidelity" in failed(scores)
    assert "privacy" not in failed(scores)
    assert {"customers.age"} <= set(places(scores, "fidelity"))
    assert places(scores, "utility") == ["customers.age"]
    assert "failed on fidelity" in evaluation.summary(scores)


def test_shuffled_foreign_keys_fail_on_relations_and_not_on_fidelity():
    scores = score(REAL, shuffled(OTHER, "orders", "customer"))
    assert "relations" in failed(scores)
    assert not failed(scores) & {"validity", "fidelity", "privacy"}
    assert {"orders → customers", "orders, row to row"} <= set(places(scores, "relations"))
    assert "lines → orders" not in places(scores, "relations")


def test_shuffled_links_of_a_table_of_keys_fail_on_relations():
    def papers(seed):
        random = np.random.default_rng(seed)
        first = random.integers(0, 400, 1_500)
        cites = pa.table({"citing": first, "cited": random.integers(0, 100, 1_500) * 4 + first % 4})
        return {"papers": pa.table({"id": np.arange(400), "field": np.arange(400) % 4}), "cites": cites}

    schema = schema_of(
        papers={"primary_key": ["id"], "protect": False, "columns": {"id": "id", "field": "categorical"}},
        cites={
            "foreign_keys": [link("citing", "papers"), link("cited", "papers")],
            "columns": {"citing": "id", "cited": "id"},
        },
    )
    assert score(papers(1), papers(2), schema).passed
    assert "relations" in failed(score(papers(1), shuffled(papers(2), "cites", "cited"), schema))


def test_a_column_that_came_out_as_noise_fails_even_in_a_small_table():
    def with_prizes(tables, seed):
        rank = np.random.default_rng(seed).integers(0, 3, 200)
        return tables | {"prizes": pa.table({"rank": rank, "medal": rank})}

    prizes = schema_of(prizes={"columns": {"rank": "numerical", "medal": "categorical"}})
    schema = SCHEMA.model_copy(update={"tables": SCHEMA.tables | prizes.tables})
    scores = score(with_prizes(REAL, 1), shuffled(with_prizes(OTHER, 2), "prizes", "medal"), schema, full=False)
    [finding] = scores.findings
    assert (finding.where, finding.level) == ("prizes.rank", "fail")
    assert "noise" in finding.problem and "medal" in finding.problem


def test_a_shifted_column_is_named_first_and_gives_the_rows_away():
    scores = score(REAL, replaced(OTHER, "orders", total=OTHER["orders"]["total"].to_numpy() + 60))
    assert [each for each in places(scores, "fidelity") if "(" not in each] == ["orders.total"]
    assert "fidelity" in failed(scores)
    orders = next(each for each in scores.detection if each.table == "orders")
    assert orders.auc.value > 0.9
    assert orders.giveaways[0].feature == "total"


def test_a_slightly_noisy_synthesizer_passes():
    noise = np.random.default_rng(0).normal(0, 6, len(OTHER["orders"]))
    scores = score(REAL, replaced(OTHER, "orders", total=(OTHER["orders"]["total"].to_numpy() + noise).round(2)))
    assert 0.5 < max(each.auc.value for each in scores.detection) < 0.7
    assert scores.passed


def test_wrong_family_sizes_and_missing_rates_are_found():
    one_each = {**OTHER, "lines": OTHER["lines"].take(np.unique(OTHER["lines"]["order"], return_index=True)[1])}
    scores = score(REAL, replaced(one_each, "customers", salary=pa.nulls(600, pa.float64())), full=False)
    assert "lines per orders" in places(scores, "relations")
    assert "customers.salary" in places(scores, "fidelity")


def test_another_scale_does_not_count_against_a_copied_table():
    assert score(REAL, shop(2, 3_000), full=False).findings == ()


def test_the_same_seed_gives_the_same_json_and_it_loads():
    first, second = (score(REAL, OTHER, holdout=HOLDOUT, max_rows=500) for _ in range(2))
    assert first.model_dump_json() == second.model_dump_json()
    assert evaluation.Scores.model_validate_json(first.model_dump_json()) == first


@pytest.mark.parametrize(
    ("target", "message"),
    [("customers.salry", "Did you mean 'customers.salary'"), ("id", "Several tables"), ("email", "of kind pii")],
)
def test_a_bad_target_is_refused(target, message):
    with pytest.raises(TablekinError, match=message):
        evaluation.check_target(evaluation.EvaluationSettings(target=target), SCHEMA)


def test_the_basic_checks_import_nothing_heavy():
    program = (
        "import sys; from evaluation.shop import score, shop; score(shop(1), shop(2), holdout=shop(3), full=False);"
        "print({'sklearn', 'scipy', 'torch', 'jinja2'} & set(sys.modules))"
    )
    run = subprocess.run(
        [sys.executable, "-c", program], cwd=Path(__file__).parents[1], capture_output=True, text=True, check=True
    )
    assert run.stdout.strip() == "set()"


def test_steered_output_fails_on_validity_and_privacy_alone():
    older = replaced(OTHER, "customers", age=OTHER["customers"]["age"].to_numpy() + 30)
    older["customers"] = older["customers"].append_column("mine", older["customers"]["id"])
    assert failed(score(REAL, older, full=False)) == {"fidelity"}
    scores = score(REAL, older, full=False, steered=True)
    assert scores.passed
    assert not scores.faults
    assert "customers.age" in places(scores, "fidelity")
    assert "on purpose" in evaluation.summary(scores)
    assert failed(score(REAL, older | {"orders": older["orders"][1:]}, full=False, steered=True)) == {"validity"}
