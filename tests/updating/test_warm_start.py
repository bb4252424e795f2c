"""The old weights must mean the same in their new places."""

import re

import numpy as np
import pandas as pd
import pytest
import torch

from tablekin import parameters, tokenization
from tablekin.orchestration.jobs import tasks
from tablekin.orchestration.jobs.job import Job
from tablekin.training.examples import Examples
from tablekin.training.networks.engine import load_engine
from tablekin.updating.warm_start import transfer_weights

SCHEMA = {
    "tables": {
        "shops": {"primary_key": ["id"], "protect": False, "columns": {"id": "id"}},
        "people": {"primary_key": ["id"], "columns": {"id": "id", "year": "numerical"}},
        "visits": {
            "foreign_keys": [{"columns": ["person"], "parent": "people"}, {"columns": ["shop"], "parent": "shops"}],
            "sort_by": ["year"],
            "columns": {"year": "numerical"},
        },
    }
}


def database(first, count, years, towns):
    random = np.random.default_rng(first)
    town = random.choice(list(towns), count, p=list(towns.values()))
    people = pd.DataFrame({"id": first + np.arange(count), "town": town, "year": random.integers(*years, count)})
    people["tongue"] = np.where(random.random(count) < 0.95, np.char.add(town, "ish"), "other")
    visits = people.loc[people.index.repeat(3), ["id", "year"]].rename(columns={"id": "person"})
    visits["year"] += np.tile([0, 1, 3], count) + (random.random(3 * count) < 0.1)
    visits["shop"] = random.integers(0, 20, len(visits))
    shops = pd.DataFrame({"id": range(20), "kind": ["x", "y"] * 10})
    return {"shops": shops, "people": people, "visits": visits.reset_index(drop=True)}


OLD = database(0, 400, (2000, 2020), {"a": 0.5, "b": 0.3, "c": 0.2})
NEW = database(1000, 300, (2015, 2030), {"c": 0.8, "d": 0.2})


def fit(frames, earlier=None, **given):
    settings = parameters.resolve({"planning.discover_rules": False}, given)
    return tasks.fit(Job(settings, frames=frames, schema=SCHEMA, earlier=earlier))[0]


def losses(model, table, network):
    """By field, on the old rows, as the model's plan and vocabulary write them."""
    job = Job(parameters.resolve({}), frames=OLD, schema=SCHEMA)
    plan, typed = model.plan, tasks.read(job).per_table("typed")
    sized = {name: part.model_copy(update={"rows": len(typed[name])}) for name, part in plan.parts.items()}
    plan = plan.model_copy(update={"parts": sized})
    arranged = tokenization.arrange(plan, typed, 0)
    tokens = {name: tokenization.encode(name, plan, model.vocabulary[name], arranged[name]) for name in typed}
    layout, examples = tokenization.join_context(plan, model.vocabulary, tokens)[table]
    part = layout.parts["rows"]
    batch = Examples(part, examples["rows"], torch.device("cpu"), None).read(np.arange(300))
    with torch.no_grad():
        means = load_engine(part, "rows", network).network.eval()(batch).mean(1)
    return dict(zip((field.name for field in part.fields), means.tolist(), strict=True))


@pytest.fixture(scope="module")
def old():
    return fit(OLD, **{"training.steps": 60})


@pytest.mark.parametrize("engine", ["rows", "seq2seq"])
def test_with_nothing_changed_every_weight_stays(engine, old):
    model = old if engine == "rows" else fit(OLD, **{"planning.engine": engine, "training.steps": 2})
    for table, network in model.networks.items():
        carried = transfer_weights(table, model, model.plan, model.vocabulary).weights
        kept = {name: each for name, each in network.weights.items() if not re.search("linear|corrections", name)}
        assert set(carried) == set(kept)
        for name, weights in kept.items():
            is_padding = np.isnan(carried[name]) & ("heads" in name)
            np.testing.assert_allclose(np.where(is_padding, weights, carried[name]), weights, atol=1e-4, err_msg=name)


def test_what_was_learned_survives_codes_that_move_and_ranges_that_grow(old):
    new = fit(NEW, old, **{"training.steps": 1})
    towns = [model.vocabulary["people"].parts["people"].codecs["town"].kept for model in (old, new)]
    assert len(towns[1]) == 4
    assert towns[1][0] == towns[0][2]
    for table, field in (("people", "tongue"), ("people", "town"), ("visits", "year")):
        start = transfer_weights(table, old, new.plan, new.vocabulary)
        start.weights.update({name: np.nan_to_num(value) for name, value in start.weights.items()})
        start.weights.update({name: value for name, value in new.networks[table].weights.items() if ".linear." in name})
        assert losses(new, table, start)[field] < losses(old, table, old.networks[table])[field] + 0.3
