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


def corrections_of(frames, schema, table):
    layout, examples = examples_of(frames, schema)[table]
    network, _ = train(layout, examples, TrainingSettings(steps=1), 0)
    part = layout.parts["rows"]
    return load_engine(part, "rows", network).network.eval(), Batch.from_examples(part, examples["rows"])


def test_a_spike_under_one_label_is_learned_however_short_the_training():
    rng = np.random.default_rng(0)
    make, year = rng.choice(list("abcdefgh"), 1200), rng.integers(1980, 2020, 1200)
    planes = pd.DataFrame({"make": make, "year": np.where((make == "c") & (rng.random(1200) < 0.6), 1997, year)})
    rows = tablekin.fit(planes, params=BARELY_TRAINED).sample(scale=3)["table"]
    shares = rows["year"].eq(1997).groupby(rows["make"] == "c").mean()
    assert shares[True] > 0.45 and shares[False] < 0.1


def test_what_a_few_subjects_repeat_causes_no_correction():
    def corrected_losses(subjects):
        rng, patient = np.random.default_rng(0), np.arange(6000) // 30
        ward, drug = rng.choice(list("abcd"), 6000), rng.choice(list("ijklmnop"), 6000)
        is_tied = (patient < subjects) if subjects < 200 else (np.arange(6000) % 31 == 0)
        ward[is_tied], drug[is_tied] = "z", np.where(rng.random(is_tied.sum()) < 0.7, "i", drug[is_tied])
        doses = pd.DataFrame({"patient": patient, "ward": ward, "drug": drug})
        schema = {
            "patients": {"primary_key": ["id"]},
            "doses": child_of("patients", "patient", primary_key=[], unique=[]),
        }
        schema["doses"]["sort_by"] = []
        network, rows = corrections_of({"patients": pd.DataFrame({"id": range(200)}), "doses": doses}, schema, "doses")
        with torch.no_grad():
            names = [each.name for each in rows.layout.fields]
            after, later = network(rows), max(map(names.index, ("ward", "drug")))
            network.output.corrections.keep(torch.empty(0))
            return float((network(rows) - after)[later].sum())

    assert corrected_losses(subjects=5) < 10 < 50 < corrected_losses(subjects=200)
