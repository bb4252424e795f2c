"""After training, a network is corrected where many subjects agree that it is wrong."""

import numpy as np
import pandas as pd
from stages import child_of, examples_of

import tablekin
from tablekin.training import TrainingSettings, train
from tablekin.training.networks.rows.corrections import Correction

BARELY_TRAINED = {"training.steps": 1, "ordering.order": "file", "planning.discover_rules": False}


def test_a_spike_under_one_label_is_learned_however_short_the_training():
    rng = np.random.default_rng(0)
    make, year = rng.choice(list("abcdefgh"), 1200), rng.integers(1980, 2020, 1200)
    planes = pd.DataFrame({"make": make, "year": np.where((make == "c") & (rng.random(1200) < 0.6), 1997, year)})
    rows = tablekin.fit(planes, params=BARELY_TRAINED).sample(scale=3)["table"]
    shares = rows["year"].eq(1997).groupby(rows["make"] == "c").mean()
    assert shares[True] > 0.45 and shares[False] < 0.1


def is_corrected(is_tied):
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
    part = layout.parts["rows"]
    found = [Correction(*each) for each in trained.weights_of("rows")["output.corrections.table"]]
    wards = examples["rows"]["codes"].combine_chunks().flatten().to_numpy()[::2]
    condition = (len(part.context), np.bincount(wards).argmin())
    return any(each.field == 1 and (each.input, each.low) == condition for each in found)


def test_what_a_few_subjects_repeat_causes_no_correction():
    assert not is_corrected(lambda rows, patient: patient < 10)
    assert is_corrected(lambda rows, patient: rows % 100 == 0)
