"""What a CPU can check of the GPU path. Only the tests marked `gpu` record a CUDA graph.

Torch's meta device holds no data, so whatever waits for a value or is shaped by one fails on it.
"""

import numpy as np
import pandas as pd
import pytest
import torch
from stages import examples_of
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import tablekin
from tablekin.errors import TablekinError
from tablekin.training import TrainingSettings, step
from tablekin.training.examples import batch_at
from tablekin.training.networks.compute import one_thread, second_core
from tablekin.training.networks.engine import engine_named
from tablekin.training.networks.rows.batch import Batch
from tablekin.training.optimizer import Optimizer

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


class NothingFromTheHost(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        assert all(each.is_meta or not each.dim() for each in tensors), function
        return function(*args, **(kwargs or {}))


@pytest.fixture(scope="module")
def visits():
    """Examples with history, context, references and a pointer."""
    rng = np.random.default_rng(0)
    people, places = (pd.DataFrame({"id": np.arange(40), "size": rng.integers(9, size=40)}) for _ in range(2))
    visits = pd.DataFrame(rng.integers(40, size=(300, 3)), columns=["person", "place", "day"])
    keys = [{"columns": ["person"], "parent": "people"}, {"columns": ["place"], "parent": "places"}]
    schema = {name: {"primary_key": ["id"]} for name in ("people", "places")}
    schema["visits"] = {"foreign_keys": keys, "sort_by": ["day"], "primary_key": []}
    return examples_of({"people": people, "places": places, "visits": visits}, schema)["visits"]


def engine_and_batch(visits, name="rows"):
    layout, examples = visits
    kind = engine_named(name)
    engine = kind(layout.parts["rows"], kind.configure(layout, TrainingSettings(), torch.device("cpu")))
    batch = Batch.from_examples(layout.parts["rows"], examples["rows"])
    engine.initialise(batch, torch.Generator().manual_seed(0))
    return engine, batch


@pytest.mark.parametrize("name", ["rows", "seq2seq"])
def test_a_step_has_fixed_shapes_and_never_waits_for_the_host(visits, name):
    engine, batch = engine_and_batch(visits, name)
    engine.network.to("meta")
    optimizer, batch = Optimizer(engine), batch.to(torch.device("meta"))
    with NothingFromTheHost():
        optimizer.prepare(0.01, 0.1)
        losses = step.learn(engine.network, optimizer, batch)
    assert losses.shape == batch.codes.T.shape


@pytest.mark.parametrize("name", ["rows", "seq2seq"])
@one_thread()
def test_bf16_gives_about_the_same_losses(visits, name):
    engine, batch = engine_and_batch(visits, name)
    optimizer = Optimizer(engine)
    for _ in range(5):
        optimizer.prepare(0.01, 1)
        with torch.autocast("cpu", torch.bfloat16, cache_enabled=False):
            coarse = engine.network(batch)
        exact = engine.network(batch).detach()
        optimizer.step(optimizer.gradient(coarse.sum() / len(batch)))
    assert not torch.equal(coarse, exact)
    assert torch.allclose(coarse.sum(1), exact.sum(1), rtol=0.02)


@one_thread()
def test_two_cores_learn_what_one_does_from_a_batch_that_parts_between_families(visits):
    learned = []
    with second_core() as beside:
        for learn in (
            step.learn,
            lambda network, optimizer, batch: step.learn_in_halves(network, optimizer, beside, batch),
        ):
            engine, batch = engine_and_batch(visits)
            middle = next(at for at in range(20, 100) if not batch.follows[at + 1])
            batch, optimizer = batch_at(batch, 0, 2 * middle), Optimizer(engine)
            batch.rivals.fill_(-1)  # a half has fewer rivals
            engine.network.eval()  # and other noise
            optimizer.prepare(0.01, 1)
            learned.append((learn(engine.network, optimizer, batch), optimizer.mean))
    for whole, halves in zip(*learned, strict=True):
        assert whole.abs().sum() > 0
        assert torch.allclose(whole, halves, atol=1e-5)


def test_the_graph_wrapper_copies_each_batch_into_fixed_tensors_and_each_result_out(visits, monkeypatch):
    """No CUDA graph is recorded here. The double, like a graph, reuses one result; capture itself needs a GPU."""

    def record(work):
        result = work().clone()
        return lambda: result.copy_(work())

    monkeypatch.setattr(step, "record", record)
    batch, read = engine_and_batch(visits)[1], []
    batches = [batch[at : at + 9] for at in range(8)]
    results = list(map(step.GraphedStep(lambda batch: read.append(batch.codes) or batch.codes), batches))
    assert all(map(torch.equal, results, (each.codes for each in batches)))
    assert len({codes.data_ptr() for codes in read[step.EAGER_STEPS :]}) == 1


def test_a_step_that_cannot_be_recorded_runs_as_it_is_with_a_warning(visits, monkeypatch, caplog):
    def refuse(work):
        raise RuntimeError("operation not permitted when stream is capturing")

    monkeypatch.setattr(step, "record", refuse)
    batch, graphed = engine_and_batch(visits)[1], step.GraphedStep(lambda batch: batch.codes)
    assert all(torch.equal(graphed(batch[at : at + 9]), batch.codes[at : at + 9]) for at in range(8))
    assert caplog.text.count("cannot be recorded") == 1


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_cuda_without_a_gpu_is_refused(train_readings):
    with pytest.raises(TablekinError, match="finds no CUDA GPU"):
        train_readings(device="cuda")


@pytest.mark.gpu
@needs_gpu
def test_a_gpu_learns_as_much_as_a_cpu_from_a_recorded_step(train_readings, caplog):
    on_cpu, on_gpu = (train_readings(steps=60, device=name)[1].curve("train")[60] for name in ("cpu", "cuda"))
    assert on_gpu == pytest.approx(on_cpu, rel=0.05)
    assert "cannot be recorded" not in caplog.text


@pytest.mark.gpu
@needs_gpu
@pytest.mark.parametrize("engine", ["rows", "seq2seq"])
@pytest.mark.parametrize(("trains", "samples"), [("cuda", "cpu"), ("cpu", "cuda")])
def test_a_model_samples_on_the_other_device(shop_frames, shop_schema, engine, trains, samples):
    params = {"training.device": trains, "training.steps": 10, "planning.engine": engine}
    tables = tablekin.fit(shop_frames, schema=shop_schema, params=params).sample(params={"sampling.device": samples})
    assert len(tables["customers"]) == len(shop_frames["customers"])
    assert tables["Order Lines"]["customer"].isin(tables["customers"]["id"]).all()
