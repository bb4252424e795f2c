"""The seq2seq engine as users meet it."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.numpy import load_file
from stages import child_of, examples_of, planned

import tablekin
from tablekin import tokenization, training
from tablekin.errors import TablekinError
from tablekin.tokenization.tokens import as_frame
from tablekin.training.networks.seq2seq import settings as sizes
from tablekin.training.networks.seq2seq.network import TokenNetwork

TOP_WAGE = 9_876_543
QUICK = {"planning.engine": "seq2seq", "training.steps": 12, "training.epochs": 2, "training.width": 16}
SCHEMA = {
    "tables": {
        "people": {"primary_key": ["id"], "columns": {"wage": "numerical", "dose": "numerical"}},
        "clubs": {"primary_key": ["id"]},
        "seasons": {
            "primary_key": ["person", "year"],
            "foreign_keys": [{"columns": ["person"], "parent": "people"}, {"columns": ["club"], "parent": "clubs"}],
            "sort_by": ["year"],
            "rules": ["hits <= tries", "year >= people.born", "balance < tries"],
        },
    }
}


@pytest.fixture(scope="module")
def real():
    rng = np.random.default_rng(0)
    people = pd.DataFrame(
        {
            "id": np.arange(1, 61),
            "born": rng.integers(1990, 2005, 60),
            "wage": pd.array([TOP_WAGE, *[None] * 9, *rng.integers(900, 1100, 50)], "Int64"),
            "dose": rng.choice([1e-12, 3e-5, 2e20], 60),
        }
    )
    owners = np.repeat(np.arange(60), rng.integers(0, 8, 60))
    tries = rng.integers(0, 400, len(owners))
    seasons = {
        "person": owners + 1,
        "year": people["born"].to_numpy()[owners] + pd.Series(owners).groupby(owners).cumcount(),
        "club": rng.integers(1, 21, len(owners)),
        "tries": tries,
        "hits": rng.integers(tries + 1),
        "balance": tries - rng.integers(1, 60_000, len(owners)) / 100,
    }
    clubs = pd.DataFrame({"id": np.arange(1, 21), "seats": rng.integers(10, 900, 20)})
    return {"people": people, "clubs": clubs, "seasons": pd.DataFrame(seasons).round(2)}


@pytest.fixture(scope="module")
def saved(real, tmp_path_factory):
    """A model whose seasons reuse the network of people, and whose clubs have the other engine."""
    params = QUICK | {"planning.engines": {"clubs": "rows"}, "training.seq2seq.reuse_parent": True}
    model, folder = tablekin.fit(real, schema=SCHEMA, params=params), tmp_path_factory.mktemp("seq2seq") / "model"
    model.save(folder)
    return folder, model.sample()


def test_keys_rules_and_types_hold_however_little_was_learned(real, saved):
    _, fake = saved
    seasons = fake["seasons"].merge(fake["people"], left_on="person", right_on="id")
    assert len(seasons) == len(fake["seasons"]) > 200 and seasons["club"].isin(fake["clubs"]["id"]).all()
    assert not seasons.duplicated(["person", "year"]).any()
    assert seasons.eval("hits <= tries and year >= born and balance < tries").all()
    assert seasons["balance"].min() < 0 and seasons["balance"].round(2).equals(seasons["balance"])
    assert all(fake[name].dtypes.equals(real[name].dtypes) for name in real)


def test_a_saved_model_gives_the_same_tables(saved):
    folder, fake = saved
    for name, table in tablekin.load(folder).sample().items():
        pd.testing.assert_frame_equal(table, fake[name])


def test_an_extreme_value_is_in_neither_the_model_nor_the_output(saved):
    folder, fake = saved
    assert fake["people"]["wage"].max() < 1100 and fake["people"]["wage"].isna().any()
    assert not [file for file in folder.rglob("*.json") if str(TOP_WAGE) in file.read_text()]


def test_the_engine_is_chosen_per_table(saved):
    documents = [json.loads(file.read_text()) for file in saved[0].rglob("*.json")]
    engines = {each["table"]: each["engine"] for each in documents if "engine" in each}
    assert engines == {"people": "seq2seq", "clubs": "rows", "seasons": "seq2seq"}
    [vocabulary] = (json.loads(file.read_text()) for file in saved[0].rglob("vocabulary.json"))
    assert vocabulary["people"]["parts"]["people"]["codecs"]["wage"]["kind"] == "digits"
    assert vocabulary["clubs"]["parts"]["clubs"]["codecs"]["seats"]["kind"] == "number"


def test_a_reused_parent_stays_as_it_was_trained(saved):
    files = list(saved[0].rglob("*.safetensors"))
    parent, child = (load_file(next(each for each in files if name in str(each))) for name in ("people", "seasons"))
    weight = "gpt2.h.1.mlp.c_proj.weight"
    assert parent[f"rows.{weight}"].any()
    np.testing.assert_array_equal(child[f"rows.encoder.reader.{weight}"], parent[f"rows.{weight}"])


def test_the_examples_hold_no_rare_number(real):
    plan, tables = planned({"people": real["people"].assign(wage=np.geomspace(1e6, 9e6, 60).round())})
    people = plan.parts["people"].model_copy(update={"engine": "seq2seq"})
    plan = plan.model_copy(update={"parts": {"people": people}})
    arranged = tokenization.arrange(plan, tables, 0)["people"]
    codecs = tokenization.fit_codecs("people", plan, arranged)
    tokens = tokenization.encode("people", plan, codecs, arranged)["rows"]
    frame, codec = as_frame(people, codecs.parts["people"], tokens), codecs.parts["people"].codecs["wage"]
    assert not (frame.codes["wage"] == codec.encode(frame.numbers["wage"])).all(1)[5:-5].any()


@pytest.mark.parametrize("setting", [{"planning.digits.part": 1}, {"training.seq2seq.size": "large"}])
def test_its_settings_are_refused_without_it(real, setting, no_training):
    with pytest.raises(TablekinError, match="--engine seq2seq"):
        tablekin.fit(real, params=setting)


@pytest.fixture(scope="module")
def seasons(real):
    schema = {"people": {"primary_key": ["id"]}, "seasons": child_of("people", "person")}
    layout, examples = examples_of({name: real[name] for name in schema}, schema)["seasons"]
    parts = {
        label: part.model_copy(update={"engine": "seq2seq", "is_distilled": False})
        for label, part in layout.parts.items()
    }
    return layout.model_copy(update={"parts": parts}), examples


def test_out_of_memory_lowers_the_batch_and_then_the_size(seasons, monkeypatch, caplog):
    forward, tried = TokenNetwork.forward, []

    def cramped(network, batch):
        tried.append((network.shape.layers, len(batch) - 1))
        if network.shape.layers > 1:
            raise torch.OutOfMemoryError
        return forward(network, batch)

    for size, shape in {"large": (3, 24, 2), "medium": (2, 16, 2), "small": (1, 8, 2)}.items():
        monkeypatch.setitem(sizes.SHAPES, size, sizes.Shape(*shape))
    monkeypatch.setattr(TokenNetwork, "forward", cramped)
    settings = training.TrainingSettings(steps=1, batch_rows=16, seq2seq={"size": "large"})
    network, _ = training.train(*seasons, settings, 0)
    assert tried[:5] == [(3, 16), (3, 8), (2, 16), (2, 8), (1, 16)]
    assert (network.config.seq2seq.size, network.config.width) == ("small", 8)
    assert "starts again at size medium" in caplog.text and "starts again at size small" in caplog.text


def test_masked_training_resumes_to_the_same_weights(seasons, tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    settings = training.TrainingSettings(steps=6, epochs=2, width=8, seq2seq={"mask_rate": 0.2})
    with pytest.raises(KeyboardInterrupt):
        training.train(*seasons, settings, 0, checkpoint=tmp_path, watch=interrupt)
    resumed, unbroken = (training.train(*seasons, settings, 0, checkpoint=each)[0] for each in (tmp_path, None))
    np.testing.assert_equal(resumed.weights, unbroken.weights)


def test_a_child_that_cannot_reuse_its_parent_says_so(seasons, caplog):
    training.train(*seasons, training.TrainingSettings(steps=1, width=8, seq2seq={"reuse_parent": True}), 0)
    assert "'seasons' trains an encoder of its own" in caplog.text
