from importlib.metadata import EntryPoint

import numpy as np
import pytest

from tablekin import parameters
from tablekin.errors import TablekinError


def one(scored):
    return 1


def taken(metrics, metric):
    return {(at.data_pass, at.epoch): at.value for at in metrics.measurements if at.metric == metric}


def test_the_default_plan_written_out_trains_the_same_network(train_readings):
    written = {
        "passes": {"train": {"rows": "train", "learn": True, "batches": 5}, "validation": {"rows": "validation"}},
        "metrics": {"loss": {"function": "loss", "summary": "mean"}},
    }
    default, spelt_out = train_readings(steps=20), train_readings(epochs=4, **written)
    assert default[1] == spelt_out[1]
    assert np.array_equal(default[0].weights["rows.up"], spelt_out[0].weights["rows.up"])


def test_passes_and_metrics_run_when_the_plan_says(train_readings):
    count = {"function": f"{__name__}:one", "summary": "sum"}
    _, metrics = train_readings(
        epochs=4,
        passes={
            "train": {"batches": 6},
            "validation": {"epochs": {"every": 2}, "batches": 1},
            "test": {"rows": "holdout", "epochs": "last", "batches": 1},
            "extra": {"rows": "validation", "learn": True, "epochs": [3], "batches": 2},
        },
        metrics={"batches": count, "some": count | {"passes": ["train"], "epochs": [2], "batches": {"every": 3}}},
    )
    assert taken(metrics, "batches") == {
        **{("train", epoch): 6 for epoch in (1, 2, 3, 4)},
        **{("validation", 2): 1, ("validation", 4): 1, ("test", 4): 1, ("extra", 3): 2},
    }
    assert taken(metrics, "some") == {("train", 2): 2}
    assert metrics.planned_steps == max(metrics.curve("train")) == 26
    assert metrics.curve("test")[26] != metrics.curve("validation")[26]


def test_a_pass_that_scores_changes_no_weight(train_readings):
    plain = train_readings(steps=10)[0]
    watched = train_readings(steps=10, passes={"seen": {"rows": "train"}})[0]
    assert np.array_equal(plain.weights["rows.up"], watched.weights["rows.up"])


def test_a_metric_comes_from_an_entry_point(train_readings, monkeypatch):
    point = EntryPoint("one", f"{__name__}:one", "tablekin.metrics")
    monkeypatch.setattr("tablekin.training.metrics.entry_points", lambda group: [point] * (group == point.group))
    _, metrics = train_readings(steps=5, metrics={"mine": {"function": "one"}, "each": {"function": "loss_by_field"}})
    assert taken(metrics, "mine") == {("train", 1): 1, ("validation", 1): 1}
    assert {"level", "state"} <= {at.label for at in metrics.measurements if at.metric == "each"}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"metrics.x.function": "los"}, "Did you mean 'loss'"),
        ({"metrics.x.function": "no_such_module:f"}, "cannot be imported"),
        ({"metrics.loss.passes": ["trian"]}, "Did you mean 'train'"),
        ({"monitor": "validation.los"}, "Did you mean 'validation.loss'"),
        ({"passes.train.learn": False}, "no pass learns"),
        ({"passes.train.batches": 5, "steps": 9}, "leave out `steps`"),
        ({"passes.validation.epochs": [40]}, "training.epochs"),
    ],
)
def test_a_plan_that_cannot_run_is_refused_at_once(given, message):
    with pytest.raises(TablekinError, match=message):
        parameters.resolve({f"training.{name}": value for name, value in given.items()})
