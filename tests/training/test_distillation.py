"""A network that is taught by two teachers knows its members no better than strangers."""

import numpy as np
import pandas as pd
import pytest
import torch
from stages import child_of, examples_of

import tablekin
from tablekin.training import TrainingSettings, train
from tablekin.training.networks.engine import load_engine
from tablekin.training.networks.rows.batch import Batch


def clinic(protect=True):
    """A patient's own columns single them out, and say nothing of the drug that they always get."""
    rng = np.random.default_rng(0)
    patients = pd.DataFrame(rng.integers(12, size=(200, 8))).add_prefix("sign ").astype(str).add("x")
    doses = {"patient": np.arange(200).repeat(4), "drug": rng.choice(list("abcdefgh"), 200).repeat(4)}
    doses["nurse"] = rng.choice(list("ijklmnop"), 800)
    schema = {"patients": {"primary_key": ["id"]}, "doses": child_of("patients", "patient", primary_key=[], unique=[])}
    frames = {"patients": patients.assign(id=np.arange(200)), "doses": pd.DataFrame(doses)}
    return examples_of(frames, {name: each | {"protect": protect} for name, each in schema.items()})["doses"]


def members_advantage(layout, examples):
    network, _ = train(layout, examples, TrainingSettings(steps=120, monitor=None), 0)
    part, rows = layout.parts["rows"], examples["rows"]
    with torch.no_grad():
        losses = load_engine(part, "rows", network).network.eval()(Batch.from_examples(part, rows)).sum(0).numpy()
    is_member = rows["held_out"].to_numpy() == 0
    return losses[~is_member].mean() - losses[is_member].mean()


def test_members_are_no_likelier_than_strangers_unless_protection_is_off():
    assert members_advantage(*clinic()) < 0.15
    assert members_advantage(*clinic(protect=False)) > 0.5


def test_without_teachers_the_rate_falls_less_where_subjects_are_few():
    rng = np.random.default_rng(0)
    visits = pd.DataFrame(rng.integers(40, size=(6000, 4))).add_prefix("sign ").astype(str).add("x")
    frames = {"patients": pd.DataFrame({"id": np.arange(1500)}), "visits": visits.assign(patient=np.arange(6000) // 4)}
    schema = {"patients": {"primary_key": ["id"]}, "visits": child_of("patients", "patient", primary_key=[], unique=[])}
    layout, examples = examples_of(frames, schema)["visits"]
    parts = (
        layout.parts["rows"].model_copy(update={"is_distilled": False, "subjects": each}) for each in (1500, 20_000)
    )
    few, many = (members_advantage(layout.model_copy(update={"parts": {"rows": each}}), examples) for each in parts)
    assert few < 0.9 * many


@pytest.mark.parametrize(("subjects", "columns", "has_teachers"), [(500, 16, True), (8000, 2, True), (8000, 16, False)])
def test_a_table_of_some_thousand_rows_has_teachers_unless_subjects_and_columns_are_many(
    subjects, columns, has_teachers
):
    visits = pd.DataFrame(np.random.default_rng(0).choice(list("abc"), (8000, columns))).add_prefix("sign ")
    visits["patient"] = np.arange(8000) % subjects
    schema = {"patients": {"primary_key": ["id"]}, "visits": child_of("patients", "patient", primary_key=[], unique=[])}
    found = examples_of({"patients": pd.DataFrame({"id": np.arange(subjects)}), "visits": visits}, schema)
    assert found["visits"][0].parts["rows"].is_distilled == has_teachers


def test_many_subjects_of_one_row_do_not_hide_a_few_large_ones():
    patient = np.r_[np.arange(1000), np.arange(10).repeat(300)]
    visits = pd.DataFrame({"patient": patient, "ward": np.resize(list("abc"), len(patient))})
    schema = {"patients": {"primary_key": ["id"]}, "visits": child_of("patients", "patient", primary_key=[], unique=[])}
    found = examples_of({"patients": pd.DataFrame({"id": np.arange(1000)}), "visits": visits}, schema)
    assert found["visits"][0].parts["rows"].subjects < 30


def test_a_subject_lies_in_one_fold():
    _, examples = clinic()
    folds = examples["rows"]["subject"].to_numpy().reshape(200, 4) % 2
    assert (folds == folds[:, :1]).all() and folds.mean() == 0.5


def test_the_seasons_of_public_labels_are_learned_directly():
    rng = np.random.default_rng(0)
    seasons = pd.DataFrame({"team": np.repeat(list("abcdefgh"), 30), "year": np.tile(np.arange(1990, 2020), 8)})
    schema = {"seasons": {"primary_key": ["team", "year"], "columns": {"team": "categorical", "year": "numerical"}}}
    layout, _ = examples_of({"seasons": seasons.assign(wins=rng.integers(40, size=240))}, schema)["seasons"]
    assert "entities" in layout.parts and not layout.parts["rows"].is_distilled


def test_one_predictable_label_outlives_the_many_that_are_noise():
    rng = np.random.default_rng(0)
    signs = pd.DataFrame(rng.integers(30, size=(1500, 4))).add_prefix("sign ")
    ward, code = rng.integers(40, size=1500), rng.integers(60, size=1500)
    frame = signs.assign(ward=[f"ward {each}" for each in ward], code=[f"code {each}" for each in code])
    frame.loc[(ward >= 36) & (rng.random(1500) < 0.5), "code"] = "birth"
    model = tablekin.fit(frame, params={"training.steps": 120, "ordering.order": "file"})
    assert model.probabilities(frame[ward >= 36], "code")["birth"].mean() > 0.25  # 0.05 of all rows have it
