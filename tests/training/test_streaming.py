import threading
from contextlib import closing

import numpy as np
import pytest
import torch
from in_pieces import both_ways, in_pieces
from stages import examples_of, planned

from tablekin import tokenization
from tablekin.training.examples import Examples
from tablekin.training.loader import Loader
from tablekin.training.settings import LoaderSettings


@pytest.fixture(scope="module")
def sharded(sensors):
    with in_pieces(800):
        return examples_of(*sensors)


def loader_of(sharded, **settings):
    layout, tables = sharded["readings"]
    examples = Examples(layout.parts["rows"], tables["rows"], torch.device("cpu"), memory_mb=0)
    return closing(Loader(examples, np.ones(len(tables["rows"]), bool), 16, LoaderSettings(**settings), seed=0))


def assert_same(first, second):
    assert first[1] == second[1]
    assert all(np.array_equal(weights, second[0].weights[name]) for name, weights in first[0].weights.items())


def test_shards_keep_families_whole_and_change_no_example(sharded, joined):
    layout, tables = sharded["readings"]
    shards = list(layout.parts["rows"].shards)
    assert len(shards) > 3
    assert not tables["rows"]["place"].to_numpy()[shards].any()
    assert tables["rows"].equals(joined["readings"][1]["rows"])


def test_a_long_table_is_arranged_as_a_short_one_is(sensors):
    frames, schema = sensors
    plan, tables = planned(frames | {"readings": frames["readings"].sample(frac=1, random_state=0)}, schema)
    whole, pieced = both_ways(lambda: tokenization.arrange(plan, tables, 0))
    for name in tables:
        exact = [column for column in whole[name]["rows"].column_names if ":level:" not in column]  # ranked by a sample
        assert whole[name]["rows"].to_pandas()[exact].equals(pieced[name]["rows"].to_pandas()[exact])


@pytest.mark.parametrize("shards", ["mix", "whole"])
@pytest.mark.parametrize("workers", [1, 2, 3])
def test_a_round_holds_each_row_once_and_workers_share_no_shard(sharded, shards, workers, monkeypatch):
    monkeypatch.setattr("tablekin.training.loader.BLOCK", 4)
    with loader_of(sharded, shards=shards, workers=workers) as loader:
        count = len(loader.shards) - 1
        loads = {load: loader.rows_of(load) for load in range(count, 2 * count)}
        assert sorted(np.concatenate(list(loads.values()))) == list(range(len(loader.chosen)))
        for load, rows in loads.items():
            read = set(np.searchsorted(loader.shards, rows, side="right") - 1)
            own = set(range(loader.worker_of(load), count, workers))
            assert read == own if shards == "mix" else len(read) == 1 and read <= own


def test_batches_never_end_and_are_read_on_another_thread(sharded, monkeypatch):
    threads, read = set(), Examples.read
    monkeypatch.setattr(Examples, "read", lambda *given: threads.add(threading.current_thread()) or read(*given))
    with loader_of(sharded) as loader:
        assert {len(loader.next_batch()) for _ in range(300)} == {17}
    assert threads and threading.current_thread() not in threads


def test_streaming_trains_the_same_network(sharded, train_readings):
    assert_same(train_readings(sharded, steps=40), train_readings(sharded, steps=40, loader={"memory_mb": 0}))


def test_training_resumes_to_the_same_network(sharded, train_readings, tmp_path):
    epochs = []

    def interrupt(part, measurements):
        epochs.append(measurements[0].epoch)
        if epochs[-1] == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_readings(sharded, checkpoint=tmp_path, watch=interrupt, steps=40)
    assert_same(
        train_readings(sharded, checkpoint=tmp_path, watch=interrupt, steps=40), train_readings(sharded, steps=40)
    )
    assert len(epochs) > 5 and epochs == list(range(1, len(epochs) + 1))


def test_a_checkpoint_that_was_cut_short_is_passed_over(train_readings, tmp_path):
    whole = train_readings(checkpoint=tmp_path, steps=5)
    files = list(tmp_path.glob("*.safetensors"))
    assert len(files) == 3  # two teachers and the student
    for file in files:
        file.write_bytes(file.read_bytes()[:-100])
    assert_same(train_readings(checkpoint=tmp_path, steps=5), whole)
