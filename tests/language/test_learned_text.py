"""Learned text, from the command line to the output and the report."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from stages import planned
from tickets import AGENT, SECRET_PHRASE, SECRET_WORD, TONES, help_desk

import tablekin
from tablekin import language
from tablekin.errors import TablekinError
from tablekin.language.context import Rows
from tablekin.language.model import WINDOW, LanguageModel
from tablekin.training import TrainingSettings

LONGEST = 140  # characters, which a tenth of the synthetic texts would exceed


@pytest.fixture(scope="module")
def run(tablekin_command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    (folder / "real").mkdir()
    for name, frame in help_desk().items():
        frame.to_parquet(folder / "real" / f"{name}.parquet")
    rules = {"tables": {"tickets": {"rules": [f"LENGTH(body) <= {LONGEST}"]}}}
    (folder / "real" / "schema.yml").write_text(json.dumps(rules))
    places = ("--output", folder / "out", "--report", folder / "report.html", "--workspace", folder / "workspace")
    params = f"training.steps=10,training.text_steps=40,model={folder / 'model'}"
    tablekin_command("run", folder / "real", "--learn-text", *places, "--params", params)
    return folder


@pytest.fixture(scope="module")
def output(run):
    tickets, customers = (pd.read_parquet(run / "out" / f"{name}.parquet") for name in ("tickets", "customers"))
    return tickets.merge(customers)


def test_the_tone_follows_the_row(output):
    for rating, tones in TONES.items():
        assert output.body[output.rating == rating].str.contains("|".join(tones)).mean() > 0.9
        assert output.body[output.rating != rating].str.contains("|".join(tones)).mean() < 0.1


def test_names_and_numbers_are_those_of_the_synthetic_row(output):
    assert output.apply(lambda row: f"I am {row.first_name}," in row.body, axis=1).mean() > 0.9
    assert output.apply(lambda row: f"ticket {row.ticket_id}." in row.body, axis=1).mean() > 0.9
    assert output.body.str.contains(r"write to \S+@\S+,|call \+[\d ]+,").mean() > 0.9
    assert output.body.str.len().max() <= LONGEST


def test_nothing_of_few_subjects_and_no_name_gets_out(run, output):
    files = [run / "report.html", run / "report.json", *(run / "model").rglob("*.json")]
    text = " ".join([*output.body, *(file.read_text() for file in files)])
    phrase = SECRET_PHRASE.split()
    secrets = [SECRET_WORD, AGENT, "Xyab", "real.test", *(" ".join(phrase[at : at + 5]) for at in range(6))]
    assert [each for each in secrets if each in text] == []


def test_the_saved_model_writes_the_same_and_keeps_given_text(run, output):
    model = tablekin.load(run / "model")
    assert sorted(model.sample()["tickets"].body) == sorted(output.body)
    given = pd.DataFrame({"body": ["My own words."] * 5})
    assert model.sample(given={"tickets": given})["tickets"].body.tolist() == given.body.tolist()
    filled = model.fill({"tickets": pd.DataFrame({"rating": [5] * 10})})["tickets"]
    assert filled.body.str.contains("|".join(TONES[5])).mean() > 0.7


def test_the_report_scores_the_text(run):
    scores = json.loads((run / "report.json").read_text())
    [text] = scores["texts"]
    assert (text["table"], text["column"], text["kind"]) == ("tickets", "body", "language") and text["bars"]
    assert 0.3 < text["auc"]["value"] <= 1
    assert "learned text" in (run / "report.html").read_text()


def test_copied_passages_fail_another_tools_output():
    rng = np.random.default_rng(0)
    vocabulary = [a + b for a in ("ba", "de", "ki", "lo", "mu") for b in ("rat", "sen", "tol", "vim")]
    real, other = ([" ".join(rng.choice(vocabulary, 12)) for _ in range(200)] for _ in range(2))

    def findings(texts):
        frames = (pd.DataFrame({"note": each, "size": rng.integers(9, size=200)}) for each in (real, texts))
        return [each["problem"] for each in tablekin.evaluate(*frames).to_dict()["findings"] if each["stops_delivery"]]

    assert findings(other) == []
    [problem] = findings([f"so {text[12:]} then" for text in real])
    assert "eight words in a row" in problem


def test_a_text_model_needs_learned_text(shop_frames, no_training):
    with pytest.raises(TablekinError, match="Add --learn-text"):
        tablekin.fit(shop_frames, params={"training.text_model": "any"})


def test_a_pretrained_model_from_a_folder_and_texts_beyond_the_window(tmp_path, monkeypatch):
    import tokenizers
    import transformers

    monkeypatch.setattr("tablekin.language.calibration.STEPS", ())
    pieces = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0, "red": 1, "blue": 2}, unk_token="?"))
    pieces.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    transformers.PreTrainedTokenizerFast(tokenizer_object=pieces).save_pretrained(tmp_path)
    shape = {"n_embd": 8, "n_layer": 1, "n_head": 1, "n_positions": WINDOW, "bos_token_id": 0, "eos_token_id": 0}
    source = transformers.GPT2LMHeadModel(transformers.GPT2Config(vocab_size=3, **shape))
    source.save_pretrained(tmp_path)
    frames = {"t": pd.DataFrame({"id": range(60), "note": ["red blue " * WINDOW] * 60})}
    plan, tables = planned(frames, {"t": {"columns": {"note": "language"}}})
    lexicon, corpus = language.gather_corpus(plan, tables, {"t": np.arange(60) < 2}, 0)

    model = language.train(lexicon, corpus, TrainingSettings(text_model=str(tmp_path), text_steps=1), 0)
    embeddings = model.weights["decoder.transformer.wte.weight"]
    assert embeddings[lexicon.tokens.index(" blue")] == pytest.approx(
        source.transformer.wte.weight[2].tolist(), abs=1e-3
    )

    endless = model.weights | {"bias": model.weights["bias"] - 99 * (np.arange(len(lexicon.tokens)) == 0).astype("f")}
    hostile = model.config.model_copy(update={"decoder": model.config.decoder | {"attn_implementation": "some/code"}})
    writer, rows = language.Writer(LanguageModel(hostile, endless), "cpu"), Rows(plan, tables, "t", np.arange(1))
    [texts] = writer.write(lexicon.tables[0], rows, np.ones((1, 1), bool), 0, lambda _: None)
    assert texts.type == pa.large_string() and len(texts[0].as_py().split()) > 1.5 * WINDOW

    with pytest.raises(TablekinError, match="cannot be loaded"):
        (empty := tmp_path / "empty").mkdir()
        language.train(lexicon, corpus, TrainingSettings(text_model=str(empty)), 0)
