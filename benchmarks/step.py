"""How far a training step is from the machine's rate of multiplying matrices, and where its time goes.

python benchmarks/step.py DATABASE TABLE
"""

import sys
import time
from collections import Counter
from collections.abc import Callable
from functools import partial

import torch
from torch.profiler import profile
from torch.utils.flop_counter import FlopCounterMode

from tablekin import parameters
from tablekin.orchestration.jobs import tasks
from tablekin.orchestration.jobs.job import Job
from tablekin.training import TrainingSettings
from tablekin.training.networks.compute import one_thread, second_core
from tablekin.training.networks.rows.batch import Batch
from tablekin.training.networks.rows.engine import RowsEngine
from tablekin.training.optimizer import Optimizer
from tablekin.training.step import learn, learn_in_halves

REPEATS, SIDE = 50, 512
PRODUCTS = ("aten::mm", "aten::addmm", "aten::bmm", "aten::baddbmm")
CPU = torch.device("cpu")


def seconds(work: Callable[[], object]) -> float:
    work()
    started = time.perf_counter()
    for _ in range(REPEATS):
        work()
    return (time.perf_counter() - started) / REPEATS


@one_thread()
def main(database: str, table: str) -> None:
    encoded = tasks.encode(Job(parameters.resolve({"source": database})))
    layout, examples = encoded.per_table("layout")[table], encoded.per_table("examples")[table]
    engine = RowsEngine(layout.parts["rows"], RowsEngine.configure(layout, TrainingSettings(), CPU))
    batch = Batch.from_examples(engine.layout, examples["rows"])[: engine.batch_rows(CPU) + 1]
    engine.initialise(batch, torch.Generator().manual_seed(0))
    optimizer = Optimizer(engine)
    optimizer.prepare(rate=1e-3, averaging=0.1)
    step = partial(learn, engine.network, optimizer, batch)
    with FlopCounterMode(display=False) as counter:
        step()
    work, square = counter.get_total_flops() / 1e9, torch.rand(SIDE, SIDE)
    peak = 2 * SIDE**3 / 1e9 / seconds(lambda: square @ square)
    print(f"One core multiplies matrices at {peak:.0f} GFLOPS. A step of {len(batch) - 1} rows is {work:.2f} GFLOP.")
    with second_core() as beside:
        for cores, each in enumerate([step, partial(learn_in_halves, engine.network, optimizer, beside, batch)], 1):
            took = seconds(each)
            print(f"Cores: {cores}. {1000 * took:.0f} ms, {work / took / (cores * peak):.0%} of their rate")
    with profile() as profiled:
        step()
    spent: Counter[str] = Counter()
    for event in profiled.key_averages():
        spent["products" if event.key in PRODUCTS else event.key] += event.self_cpu_time_total
    print(", ".join(f"{name} {took / spent.total():.0%}" for name, took in spent.most_common(12)))


if __name__ == "__main__":
    main(*sys.argv[1:])
