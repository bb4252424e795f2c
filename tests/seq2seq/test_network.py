"""The network on made-up codes: what sampling computes must be what training learned."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from tablekin.tokenization.encoder import FAMILY_FIELDS
from tablekin.tokenization.layout import Field, Layout, Pointer, TableLayout
from tablekin.training import TrainedNetwork, TrainingSettings
from tablekin.training.networks.compute import one_thread
from tablekin.training.networks.rows.batch import Batch
from tablekin.training.networks.seq2seq.engine import Seq2SeqEngine
from tablekin.training.networks.seq2seq.stacks import LongReader

CPU = torch.device("cpu")
NOTHING = np.empty((1, 0), int)


@pytest.fixture(autouse=True)
def single_threaded():
    with one_thread():
        yield


def fields(count, **options):
    return [Field(name=f"f{at}", size=4 + at % 5, ordered=at % 2 == 0, **options) for at in range(count)]


def layout(own=5, context=None, pointers=(), **options):
    outside = [] if context is None else [*FAMILY_FIELDS, *fields(context)]
    described = [Pointer(field=at, describe=fields(2), deferred=deferred) for at, deferred in pointers]
    own_fields = [*fields(own - 1), Field(name="last", size=9, ordered=True, references=2)]
    return Layout(fields=own_fields, context=outside, pointers=described, history=bool(outside), rows=99, **options)


CASES = {
    "root": (layout(), {}),
    "child": (layout(context=3), {}),
    "child of a bare parent": (layout(context=0), {}),
    "pointers": (layout(context=3, pointers=[(0, False), (2, True), (3, False)]), {}),
    "long context": (layout(3, context=21), {"tokens": 8}),
    "wide root": (layout(20), {"tokens": 8}),
    "wide child": (layout(20, context=3, pointers=[(6, False), (13, False)]), {"tokens": 8}),
}


def engine_for(part, seed=0, **options):
    """With every weight random, so that every path counts."""
    table, settings = (
        TableLayout(table="t", vocabulary="", parts={"rows": part}),
        TrainingSettings(width=16, seq2seq=options),
    )
    engine, generator = Seq2SeqEngine(part, Seq2SeqEngine.configure(table, settings, CPU)), torch.Generator()
    for parameter in engine.network.parameters():
        parameter.data.normal_(0, 0.4, generator=generator.manual_seed(seed := seed + 1))
    return engine


def batch_of(part, follows):
    rng, rows = np.random.default_rng(0), len(follows)

    def codes(fields):
        return torch.tensor(rng.integers([field.size for field in fields], size=(rows, len(fields))))

    return Batch(
        part,
        codes=codes(part.fields),
        learn=torch.ones(rows, len(part.fields), dtype=torch.bool),
        references=torch.tensor(rng.integers(-1, 8, (rows, 2))),
        recalled=torch.empty(rows, 0, dtype=torch.long),
        priors=torch.empty(rows, 0, dtype=torch.int8),
        context=codes(part.context),
        parents=codes([field for pointer in part.pointers for field in pointer.describe]),
        rivals=torch.zeros(rows, len(part.pointers), dtype=torch.long),
        follows=torch.tensor(follows) & part.history,
        weights=torch.ones(rows),
        bins=torch.zeros(rows),
        subjects=torch.zeros(rows),
    )


def decode(decoder, batch, memory):
    """One row of each family, with the trials and reorderings of the sampler. Gives losses, queries and memory."""
    part, codes, references = batch.layout, batch.codes.numpy(), batch.references.numpy()
    order = np.arange(len(batch))
    state, losses, queries = decoder.begin(batch.context.numpy(), memory, codes), np.zeros(codes.T.shape), []
    pointers = {pointer.field: index for index, pointer in enumerate(part.pointers)}
    for index, field in enumerate(part.fields):
        near = references[order] if field.references else NOTHING
        logits = decoder.logits(trial := state.take(np.arange(len(order))), index, near)
        losses[index, order] = -logits.log_softmax(1).numpy()[np.arange(len(order)), codes[order, index]]
        decoder.advance(trial, index, 0 * order, near)
        trial.take(order[:1])
        if index in pointers:
            queries.append(decoder.queries(state, pointers[index], codes[order, index])[np.argsort(order)])
        decoder.advance(state, index, codes[order, index], near)
        if index in pointers and not part.pointers[at := pointers[index]].deferred:
            decoder.join(state, at, batch.parents.numpy()[order, 2 * at : 2 * at + 2])
        if index % 2:
            state, order = state.take(shuffle := np.roll(np.arange(len(order)), 1)), order[shuffle]
    return losses, queries, decoder.remember(state.take(np.argsort(order)), memory)


@pytest.mark.parametrize("case", CASES)
@torch.no_grad()
def test_cached_decoding_equals_the_uncached_pass(case):
    part, options = CASES[case]
    engine = engine_for(part, **options)
    # Families of six, three and one rows, which end together. Training sees the last window of each.
    lengths, window = np.array([6, 3, 1]), engine.network.sequence.window
    batch = batch_of(part, (np.arange(6) > 6 - lengths[:, None]).ravel())
    decoder = engine.decoder(CPU)
    memory = np.zeros((3, decoder.memory_size), np.float32)
    for tick in range(5 - window, 6):
        rows = batch[torch.arange(3) * 6 + tick]
        losses, queries, memory = decode(decoder, rows, memory * rows.follows.numpy()[:, None])
    windows = batch[(torch.arange(3)[:, None] * 6 + torch.arange(6 - window, 6)).ravel()]
    rivals = torch.full_like(windows.rivals, -1)
    rivals[window - 1 :: window], windows.follows[::window] = 0, False
    for index, (pointer, query) in enumerate(zip(part.pointers, queries, strict=True)):
        keys = decoder.keys(index, rows.parents.numpy()[:, 2 * index : 2 * index + 2])
        losses[pointer.field] -= torch.tensor(query @ keys.T).log_softmax(1).diagonal().numpy()
    expected = engine.network(replace(windows, rivals=rivals))[:, window - 1 :: window]
    np.testing.assert_allclose(losses, expected, rtol=2e-4, atol=2e-4)


@torch.no_grad()
def test_a_row_sees_its_context_and_the_earlier_rows_of_its_family_only():
    part, _ = CASES["child"]
    network, batch = engine_for(part).network, batch_of(part, [False, True, True, False])

    def changed_by(name, row):
        other = getattr(batch, name).clone()
        other[row] = (other[row] + 1) % 4
        return (network(replace(batch, **{name: other})) - network(batch)).abs().gt(1e-6).any(0).tolist()

    assert changed_by("codes", 1) == changed_by("context", 1) == [False, True, True, False]


@torch.no_grad()
def test_a_wide_row_comes_in_groups_that_see_the_earlier_ones():
    part, options = CASES["wide root"]
    network, batch = engine_for(part, **options).network, batch_of(part, [False])
    assert [group.stop - group.start for group in network.sequence.groups] == [7, 8, 8]
    other = batch.codes.clone()
    other[0, 3] = (other[0, 3] + 1) % 4
    assert (network(replace(batch, codes=other)) != network(batch))[:, 0].tolist() == [False] * 3 + [True] * 17


def test_led_reads_only_a_context_that_is_too_long():
    part, options = CASES["long context"]
    assert isinstance(engine_for(part, **options).network.encoder.reader, LongReader)
    assert not isinstance(engine_for(part).network.encoder.reader, LongReader)


@pytest.mark.parametrize("case", CASES)
def test_a_training_step_never_reads_a_value_on_the_host(case):
    part, options = CASES[case]
    network, meta = engine_for(part, mask_rate=0.1, **options).network, torch.device("meta")
    losses = network.to(meta)(batch_of(part, [False] + [True] * 8).to(meta))
    losses.sum().backward()
    assert losses.shape == (len(part.fields), 9)


def test_targets_are_masked_at_the_set_rate_in_training_only():
    part, _ = CASES["root"]
    engine, batch = engine_for(part, mask_rate=0.3), batch_of(part, [False] * 1000)
    engine.reseed(7)
    first, second = engine.network(batch), engine.network(batch)
    assert (first == 0).float().mean(1).tolist() == pytest.approx([0.3] * 5, abs=0.05)
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(0.09, abs=0.02)
    engine.reseed(7)
    assert engine.network(batch).equal(first)
    with torch.no_grad():
        whole = engine.network(batch)
    after_a_mask = (first[0] == 0) & (first[1] != 0)
    assert whole.all() and (first[1] != whole[1])[after_a_mask].all()


@torch.no_grad()
def test_a_reused_encoder_reads_the_parent_as_its_own_network_does():
    above = layout()
    inherited = [field.model_copy(update={"inherits": at}) for at, field in enumerate(above.fields)]
    below = layout(owner=("up", "rows")).model_copy(update={"context": (*FAMILY_FIELDS, *fields(2), *inherited)})
    parent, child = engine_for(above), engine_for(below, seed=99, reuse_parent=True)
    weights = {f"rows.{name}": value.numpy() for name, value in parent.network.state_dict().items()}
    table = TableLayout(table="up", vocabulary="", parts={"rows": above})
    child.inherit({"up": (table, TrainedNetwork(parent.config, weights))})
    context, row = batch_of(below, [False]).context, batch_of(above, [False])
    row = replace(row, codes=context[:, -5:])
    expected = parent.network.read(parent.network.inputs(row)[None], None, row.follows[None])[0]
    np.testing.assert_allclose(child.network.encode(context)[:, :6], expected, atol=1e-5)
    learning = {name for name, each in child.network.encoder.named_parameters() if each.requires_grad}
    assert learning == {"further.free", "further.smooth"}
