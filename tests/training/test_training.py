from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from stages import child_of, examples_of

from tablekin.errors import TablekinError
from tablekin.training import TrainingSettings, train
from tablekin.training.examples import Examples, batch_at
from tablekin.training.networks.rows.batch import Batch
from tablekin.training.networks.rows.decoder import Decoder
from tablekin.training.networks.rows.network import RowNetwork


def whole(joined, name):
    layout, examples = joined[name]
    return Batch.from_examples(layout.parts["rows"], examples["rows"])


def trained(joined, name="readings", seed=0, **settings):
    network, metrics = train(*joined[name], TrainingSettings(width=16, **{"steps": 20} | settings), seed)
    return network, metrics.parts["rows"]


def test_unlike_batches_do_not_merge(joined):
    readings = whole(joined, "readings")
    assert len(Batch.merge([readings[:3], readings[:4]])) == 7
    with pytest.raises(TypeError, match="different layouts"):
        Batch.merge([readings, whole(joined, "sensors")])


def test_an_epoch_teaches_every_row_of_every_family_once_after_its_predecessor(joined):
    layout, table = joined["readings"][0].parts["rows"], joined["readings"][1]["rows"]
    for name, values in {"codes": np.arange(len(table)), "learn": np.ones(len(table))}.items():
        column = pa.FixedSizeListArray.from_arrays(values, 1)
        table = table.set_column(table.column_names.index(name), name, column)
    rows = Batch.from_examples(layout, table)
    shuffled = Examples(layout, table, torch.device("cpu")).shuffled(np.arange(len(rows)), np.random.default_rng(0))
    batches = [batch_at(shuffled, start, 50) for start in range(0, len(shuffled) - 1, 50)]
    taught = torch.cat([batch.codes[batch.learn[:, 0], 0] for batch in batches])
    assert sorted(taught.tolist()) == list(range(len(rows)))
    for batch in batches:
        numbers, lessons = batch.codes[:, 0].long(), batch.learn[:, 0]
        assert (batch.follows == rows.follows[numbers])[lessons].all()
        assert (numbers.diff()[batch.follows[1:]] == 1).all()


def test_validation_holds_out_whole_families(joined):
    examples = joined["readings"][1]["rows"]
    families = pd.Series(examples["held_out"].to_numpy()).groupby((examples["place"].to_numpy() == 0).cumsum())
    assert families.nunique().max() == 1
    assert (families.max() > 0).sum() == 6


def test_sampling_sees_the_logits_that_training_scores(joined):
    rows = whole(joined, "readings")[:20]
    network = RowNetwork(rows.layout, 16).eval()
    network.load_state_dict(
        {name[len("rows.") :]: torch.tensor(value) for name, value in trained(joined)[0].weights.items()}
    )
    decoder, loss = Decoder(network), 0
    memory, previous = np.zeros((1, decoder.memory_size), np.float32), np.full((1, len(rows.layout.fields)), -1)
    for row in (rows[at : at + 1] for at in range(len(rows))):
        state = decoder.begin(row.context.numpy(), memory, previous)
        for index, field in enumerate(rows.layout.fields):
            references = row.references[
                :, network.reference_starts[index] : network.reference_starts[index + 1]
            ].numpy()
            if field.learned and row.learn[0, index]:
                loss -= decoder.logits(state, index, references).log_softmax(1)[0, row.codes[0, index]]
            decoder.advance(state, index, row.codes[:, index].numpy(), references)
        memory, previous = decoder.remember(state, memory), row.codes.numpy()
    without_priors = replace(rows, priors=torch.zeros_like(rows.priors))  # the sampler adds its own
    assert float(loss) == pytest.approx(float(network(without_priors).sum()), rel=1e-4)


def test_the_seed_decides_the_weights(joined):
    first, again, other = (trained(joined, seed=seed, steps=5)[0].weights["rows.up"] for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_training_lowers_the_held_out_loss(joined):
    direct = {  # a student starts where its teacher ended
        name: (
            layout.model_copy(
                update={"parts": {"rows": layout.parts["rows"].model_copy(update={"is_distilled": False})}}
            ),
            rows,
        )
        for name, (layout, rows) in joined.items()
    }
    losses = list(trained(direct, steps=60)[1].curve("validation").values())
    assert min(losses) < losses[0] - 0.2


def test_noise_stops_on_a_plateau():
    noise = pd.DataFrame(np.random.default_rng(0).integers(0, 30, (300, 4)), columns=list("abcd"))
    _, metrics = trained(examples_of({"noise": noise}), "noise", steps=300)
    assert metrics.ending == "plateau"
    assert max(metrics.curve("train")) < 300


def test_a_loss_near_zero_ends_training():
    nearly_constant = pd.DataFrame({"a": np.arange(20_000) < 5})
    _, metrics = trained(examples_of({"t": nearly_constant}), "t", steps=400)
    assert metrics.ending == "nothing left to learn"
    assert max(metrics.curve("train")) < 400


def test_divergence_restarts_at_a_lower_rate(joined, caplog):
    network, metrics = trained(joined, learning_rate=30, steps=30)
    assert metrics.restarts > 0
    assert all(np.isfinite(weights).all() for weights in network.weights.values())
    assert "'readings' diverged" in caplog.text
    with pytest.raises(TablekinError, match=r"'readings' keeps diverging.*learning_rate"):
        trained(joined, learning_rate=1e12)


def test_running_out_of_memory_halves_the_batch(joined, monkeypatch, caplog):
    forward = RowNetwork.forward

    def cramped(network, batch, *more):
        if len(batch) > 40:
            raise RuntimeError("DefaultCPUAllocator: can't allocate memory")
        return forward(network, batch, *more)

    monkeypatch.setattr(RowNetwork, "forward", cramped)
    assert trained(joined, batch_rows=128, steps=5)[1].batch_rows <= 32
    assert "ran out of memory" in caplog.text


def test_a_high_rate_does_not_make_strong_weight_decay_diverge(joined):
    assert trained(joined, learning_rate=0.1, steps=60)[1].restarts == 0


def test_noise_is_added_in_training_alone_and_depends_only_on_the_batch(joined):
    rows, network = whole(joined, "readings")[:20], RowNetwork(joined["readings"][0].parts["rows"], 16)
    network.load_state_dict(
        {name[len("rows.") :]: torch.tensor(value) for name, value in trained(joined)[0].weights.items()}
    )
    noisy = network(rows)
    assert torch.equal(network(rows), noisy)
    assert not torch.allclose(network.eval()(rows), noisy)


@pytest.mark.parametrize("largest", [0.6, 0.99])
def test_skewed_families_neither_diverge_nor_use_up_the_steps(largest):
    rng, rows = np.random.default_rng(0), int(150 / (1 - largest))
    owners = np.where(np.arange(rows) < 150, rng.integers(1, 40, rows), 0)
    tickets = pd.DataFrame({"user": owners, "opened": rng.permutation(rows), "minutes": rng.integers(1, 500, rows)})
    tickets.loc[owners == 0, "minutes"] = None  # the largest family is also the easiest
    schema = {
        "users": {"primary_key": ["id"]},
        "tickets": child_of("users", "user", sort_by=["opened"], primary_key=[]),
    }
    joined = examples_of({"users": pd.DataFrame({"id": range(40)}), "tickets": tickets}, schema)
    for seed in range(6):
        metrics = trained(joined, "tickets", seed, steps=10)[1]
        assert (metrics.restarts, metrics.ending) == (0, "finished")
