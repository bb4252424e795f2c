"""What a CPU can check of the GPU path. Only the tests marked `gpu` record a CUDA graph.

Torch's meta device holds no data, so whatever waits for a value or is shaped by one fails on it.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import torch
from stages import examples_of
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import tablekin
from tablekin.errors import TablekinError
from tablekin.sampling import state
from tablekin.training import TrainingSettings, step, table
from tablekin.training.examples import Examples, batch_at
from tablekin.training.networks import compute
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


@pytest.fixture
def events(monkeypatch):
    """A double of CUDA's streams, which lists what happens on which. Capture itself needs a GPU."""
    log, current = [], ["default"]

    class Stream(str):
        def wait_stream(self, other):
            log.append(f"{self} waits for {other}")

    @contextmanager
    def stream(chosen):
        before, current[0] = current[0], chosen
        yield
        current[0] = before

    @contextmanager
    def graph(_, stream, **options):
        current[0] = stream
        log.append("capture")
        yield
        raise RuntimeError("operation not permitted when stream is capturing")  # before the stream is given back

    doubles = {"Stream": lambda: Stream("side"), "current_stream": lambda: Stream(current[0]), "stream": stream}
    doubles |= {"graph": graph, "CUDAGraph": object, "set_stream": lambda chosen: current.__setitem__(0, chosen)}
    for name, double in doubles.items():
        monkeypatch.setattr(torch.cuda, name, double)
    return log


def test_the_graph_wrapper_copies_each_batch_into_fixed_tensors_and_each_result_out(visits, events, monkeypatch):
    def record(work, _):
        result = work().clone()  # like a graph, it has one result
        return lambda: result.copy_(work())

    monkeypatch.setattr(step, "record", record)
    batch, read = engine_and_batch(visits)[1], []
    batches = [batch[at : at + 9] for at in range(8)]
    results = list(map(step.GraphedStep(lambda batch: read.append(batch.codes) or batch.codes, list), batches))
    assert all(map(torch.equal, results, (each.codes for each in batches)))
    assert len({codes.data_ptr() for codes in read[step.EAGER_STEPS :]}) == 1


def test_a_capture_follows_warm_up_and_loaders_and_if_it_fails_gives_the_stream_back(visits, events, caplog):
    def learn(batch):
        events.append(f"step on {torch.cuda.current_stream()}")
        return batch.codes

    batch, graphed = engine_and_batch(visits)[1], step.GraphedStep(learn, lambda: events.append("loaders are idle"))
    assert all(torch.equal(graphed(batch[at : at + 9]), batch.codes[at : at + 9]) for at in range(5))
    warm_up = ["side waits for default", "step on side", "default waits for side"] * step.EAGER_STEPS
    assert events == [*warm_up, "loaders are idle", "capture", "step on side", *["step on default"] * 2]
    assert caplog.text.count("cannot be recorded") == 1


def test_tables_take_turns_on_a_gpu(visits, monkeypatch):
    log = []

    def train(*_):
        log.append("begins")
        time.sleep(0.05)
        log.append("ends")

    monkeypatch.setattr(table, "choose_device", lambda _: torch.device("cuda"))
    monkeypatch.setattr(table.TableTrainer, "_train", train)
    trainer = table.TableTrainer(*visits, TrainingSettings(), 0, None, None, None, {})
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: trainer.run(), range(3)))
    assert log == ["begins", "ends"] * 3


def test_a_gpu_that_cannot_run_a_kernel_is_not_chosen(monkeypatch, caplog):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(compute, "_gpu_problem", compute._gpu_problem.__wrapped__)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", fail)
    assert compute.choose_device("auto").type == "cpu"
    assert "no kernel image" in caplog.text
    with pytest.raises(TablekinError, match="cannot run on this GPU"):
        compute.choose_device("cuda")


@pytest.mark.parametrize(
    "message",
    ["CUDA error: CUBLAS_STATUS_ALLOC_FAILED", "CUDA error: out of memory", "DefaultCPUAllocator: not enough memory"],
)
def test_examples_that_do_not_fit_are_streamed(visits, message, monkeypatch):
    def fail(*_):
        raise RuntimeError(message)

    with monkeypatch.context() as patch:
        patch.setattr(Batch, "to", fail)
        examples = Examples(visits[0].parts["rows"], visits[1]["rows"], torch.device("cpu"))
    assert len(examples.read(np.arange(5))) == 5


def test_sampling_goes_on_on_the_cpu_when_the_gpu_is_full(shop_model, monkeypatch, caplog):
    load = state.load_decoder

    def load_decoder(*arguments):
        if arguments[-1].type == "cuda":
            raise torch.OutOfMemoryError("CUDA out of memory")
        return load(*arguments)

    monkeypatch.setattr(state, "choose_device", lambda name: torch.device("cpu" if name == "cpu" else "cuda"))
    monkeypatch.setattr(state, "load_decoder", load_decoder)
    assert len(tablekin.load(shop_model).sample()["customers"]) == 80
    assert "GPU ran out of memory" in caplog.text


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
