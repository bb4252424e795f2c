"""After training, a network is corrected where many subjects agree that it is wrong."""

import numpy as np
import pandas as pd
import torch
from stages import child_of, examples_of

import tablekin
from tablekin.training import TrainingSettings, train
from tablekin.training.networks.engine import load_engine
from tablekin.training.networks.rows.batch import Batch

BARELY_TRAINED = {"training.steps": 1, "ordering.order": "file", "planning.discover_rules": False}


def test_a_spike_under_one_label_is_learned_however_short_the_training():
    rng = np.random.default_rng(0)
    make, year = rng.choice(list("abcdefgh"), 1200), rng.integers(1980, 2020, 1200)
    planes = pd.DataFrame({"make": make, "year": np.where((make == "c") & (rng.random(1200) < 0.6), 1997, year)})
    rows = tablekin.fit(planes, params=BARELY_TRAINED).sample(scale=3)["table"]
    shares = rows["year"].eq(1997).groupby(rows["make"] == "c").mean()
    assert shares[True] > 0.45 and shares[False] < 0.1


def gain_by_corrections(is_tied):
    """Where `is_tied` of a row and its patient says so, the ward predicts the drug. The table has no linear path."""
    rng, rows = np.random.default_rng(0), np.arange(30_000)
    ward, drug = rng.choice(list("abcd"), len(rows)), rng.choice(list("ijklmnop"), len(rows))
    tied = is_tied(rows, patient := rows // 30)
    ward[tied], drug[tied] = "z", np.where(rng.random(tied.sum()) < 0.7, "i", drug[tied])
    frames = {
        "patients": pd.DataFrame({"id": range(1000)}),
        "doses": pd.DataFrame({"patient": patient, "ward": ward, "drug": drug}),
    }
    schema = {"patients": {"primary_key": ["id"]}, "doses": child_of("patients", "patient", primary_key=[], unique=[])}
    layout, examples = examples_of(frames, schema)["doses"]
    trained, _ = train(layout, examples, TrainingSettings(steps=1), 0)
    network = load_engine(part := layout.parts["rows"], "rows", trained).network.eval().requires_grad_(False)
    batch = Batch.from_examples(part, examples["rows"])
    wards = batch.codes[:, 0].long()
    tied = wards == wards.bincount().argmin()
    corrected = network(batch)[-1, tied].sum()
    network.output.corrections.keep(torch.empty(0))
    return network(batch)[-1, tied].sum() - corrected


def test_what_a_few_subjects_repeat_causes_no_correction():
    assert gain_by_corrections(lambda rows, patient: patient < 10) < 10
    assert gain_by_corrections(lambda rows, patient: rows % 100 == 0) > 100
