"""Target first, weights in training, and validation that covers a range."""

import numpy as np
import pandas as pd
import pytest
from kedro.pipeline import Pipeline
from stages import planned

import tablekin
from tablekin import tokenization
from tablekin.errors import TablekinError
from tablekin.orchestration.jobs import tasks
from tablekin.orchestration.jobs.job import Job
from tablekin.parameters import resolve
from tablekin.planning.validation.coverage import Coverage
from tablekin.tables.frames import HELD_OUT


@pytest.fixture(scope="module")
def homes():
    """A skewed price, whose dearest homes are unlike the others."""
    rng = np.random.default_rng(0)
    price = rng.lognormal(4, 0.8, 30_000).round()
    homes = pd.DataFrame({"rooms": rng.poisson(np.log(price)), "area": (price * rng.uniform(1, 2, 30_000)).round()})
    style = np.where(price > 500, homes["rooms"] % 5, rng.integers(5, size=len(price)))
    return homes.assign(view=price > 250, style=np.array(list("abcde"))[style], price=price)


def test_a_target_comes_first_and_is_never_computed(homes):
    homes = homes[:500].assign(total=homes["area"] + homes["rooms"])
    job = Job(resolve({"ordering.first.homes": ["total", "view"]}), frames={"homes": homes})
    plan = job.run(job.pipelines["ingest"] + job.pipelines["ordering"], keep=["plan"]).load("plan")
    first, second, *rest = plan.parts["homes"].steps
    assert (first.column, first.given, second.column) == ("total", None, "view")
    assert any(step.given for step in rest)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"ordering.first.home": "price"}, "Did you mean 'homes'"),
        ({"ordering.first.homes": "prise"}, "Did you mean 'price'"),
        ({"training.weights.homes.by": "prise"}, "Did you mean 'price'"),
        ({"training.validation.home.column": "price"}, "Did you mean 'homes'"),
        ({"training.validation.homes": {"column": "view", "cover": "extremes"}}, "cannot cover the extremes"),
    ],
)
def test_a_wrong_name_is_refused_before_training(homes, no_training, params, message):
    with pytest.raises(TablekinError, match=message):
        tablekin.fit({"homes": homes[:500]}, params=params)


def test_weights_teach_rare_rows_and_leave_the_distribution(homes):
    def fitted(**params):
        common = {"ordering.first.homes": "price", "training.validation.homes": {"column": "price", "bins": 3}}
        job = Job(resolve(common, {"training.steps": 60, **params}), frames={"homes": homes})
        stages = sum((job.pipelines[stage] for stage in tasks.FITTING), Pipeline([]))
        catalog = job.run(stages, keep=[*tasks.MODEL, "homes__metrics"])
        losses = {
            at.label: at.value
            for at in catalog.load("homes__metrics").parts["rows"].measurements
            if at.data_pass != "train"
        }
        return tablekin.Model(job.fitted(catalog)), list(losses.values())

    (_, plain), (model, weighted) = fitted(), fitted(**{"training.weights.homes": {"by": "price", "smoothing": 2}})
    assert len(plain) == 4  # the whole, and each bin
    assert weighted[-1] < plain[-1] - 0.1
    assert (model.sample()["homes"]["price"] > 250).mean() == pytest.approx((homes["price"] > 250).mean(), abs=0.01)


@pytest.mark.parametrize("cover", ["bins", "extremes"])
def test_validation_covers_the_range_with_whole_families(sensors, cover):
    plan, tables = planned(*sensors)
    coverage = {"readings": Coverage(column="at", bins=20, cover=cover)}
    usual, rows = (
        tokenization.arrange(plan, tables, 0, each)["readings"]["rows"].to_pandas() for each in ({}, coverage)
    )
    assert rows.groupby("sensor")[HELD_OUT].nunique().max() == 1

    def is_covered(rows):
        held_out = rows["at"][rows[HELD_OUT] > 0]
        if cover == "extremes":
            return {rows["at"].min(), rows["at"].max()} <= set(held_out)
        return np.histogram(held_out, 10, (rows["at"].min(), rows["at"].max()))[0].all()

    assert is_covered(rows)
    assert not is_covered(usual)
