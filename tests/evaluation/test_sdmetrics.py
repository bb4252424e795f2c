"""SDMetrics scores similarity, which is one minus the distance here."""

import pytest
from evaluation.shop import replaced, schema_of, score, shop, shuffled

pytest.importorskip("sdmetrics", reason="install it with: pip install --no-deps sdmetrics copulas")

from sdmetrics.column_pairs import ContingencySimilarity
from sdmetrics.multi_table import CardinalityShapeSimilarity
from sdmetrics.single_column import KSComplement, MissingValueSimilarity, TVComplement

REAL, OTHER = shop(1), shuffled(shop(2, 400), "orders", "customer")
OTHER = replaced(OTHER, "customers", age=OTHER["customers"]["age"].to_numpy() + 5)
FRAMES = [{name: table.to_pandas(date_as_object=False) for name, table in side.items()} for side in (REAL, OTHER)]


@pytest.fixture(scope="module")
def scores():
    return score(REAL, OTHER, full=False)


def distance(similarity):
    return pytest.approx(1 - similarity, abs=1e-4)


def test_columns_agree(scores):
    columns = [(table.name, column) for table in scores.tables for column in table.columns]
    assert len(columns) == 8
    for name, column in columns:
        real, synthetic = (frames[name][column.name] for frames in FRAMES)
        metric = KSComplement if column.kind in ("numerical", "datetime") else TVComplement
        assert column.shape.value == distance(metric.compute(real, synthetic))
        assert column.missing.value == distance(MissingValueSimilarity.compute(real, synthetic))


def test_pairs_of_categories_agree():
    columns = {"city": "categorical", "member": "boolean"}
    sides = ({"customers": side["customers"].select(list(columns))} for side in (REAL, OTHER))
    (pair,) = score(*sides, schema_of(customers={"columns": columns}), full=False).tables[0].pairs.worst
    real, synthetic = (frames["customers"][["city", "member"]] for frames in FRAMES)
    assert pair.distance.value == distance(ContingencySimilarity.compute(real, synthetic))


def test_child_counts_agree(scores):
    for label, parent, child, key in [
        ("orders per customers", "customers", "orders", "customer"),
        ("lines per orders", "orders", "lines", "order"),
    ]:
        relationship = {
            "parent_table_name": parent,
            "parent_primary_key": "id",
            "child_table_name": child,
            "child_foreign_key": key,
        }
        metadata = {"tables": {parent: {"columns": {}}, child: {"columns": {}}}, "relationships": [relationship]}
        ours = next(counts for counts in scores.child_counts if counts.label == label)
        assert ours.distance.value == distance(CardinalityShapeSimilarity.compute(*FRAMES, metadata))
