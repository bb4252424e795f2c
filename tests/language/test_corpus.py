"""What the decoder is shown of real texts, and what is stored of them."""

import logging

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stages import planned
from tickets import AGENT, SECRET_PHRASE, SECRET_WORD, help_desk

from tablekin import ingest, language
from tablekin.errors import TablekinError
from tablekin.language import words
from tablekin.language.context import Slot
from tablekin.language.model import MARK
from tablekin.schema import Schema
from tablekin.storage.read_settings import ReadSettings


def gathered(frames, table="tickets", column="body"):
    plan, tables = planned(frames, {table: {"columns": {column: "language"}}})
    held_out = {name: np.zeros(len(each), bool) for name, each in tables.items()}
    return language.gather_corpus(plan, tables, held_out, 0)


@pytest.fixture(scope="module")
def corpus():
    return gathered(help_desk())


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.text(st.sampled_from(list("aZé9.-@/:'(中 \n😀")), max_size=20), min_size=1, max_size=4))
def test_tokens_give_their_texts_back(texts):
    tokens = words.split(pa.array(texts))
    again = words.joined(tokens.texts, np.bincount(tokens.rows, minlength=len(texts)))
    assert [each.split() for each in again.to_pylist()] == [each.split() for each in texts]


def test_no_name_number_contact_or_rare_word_is_stored(corpus):
    stored = corpus[0].model_dump_json().replace('","', "").lower()
    assert "parcel" in stored
    assert [each for each in (SECRET_WORD, AGENT.lower(), "xyab", "real.test") if each in stored] == []
    assert [token for token in corpus[0].tokens if sum(map(str.isdigit, token)) > 2] == []


def test_values_of_the_row_and_its_parent_become_slots(corpus):
    slots = {(len(each.path), each.column) for each in corpus[0].fillers if isinstance(each, Slot)}
    assert slots == {(0, "ticket_id"), (1, "first_name")}


def test_a_phrase_of_one_subject_counts_once_and_has_gaps(corpus):
    lexicon, examples = corpus[0], corpus[1]["examples"].to_pylist()
    own = [each for each in examples if SECRET_PHRASE in "".join(lexicon.tokens[at] for at in each["targets"]).lower()]
    weights = np.sum([each["weights"] for each in own], axis=0)[3:-2]
    assert len(own) == 8 and weights.max() < 1.4
    assert all((weights[at : at + 4] == 0).any() for at in range(len(weights) - 3))
    assert np.median(examples[-1]["weights"]) == 1


def test_a_column_with_too_little_text_is_made_up(caplog):
    with caplog.at_level(logging.WARNING):
        lexicon, examples = gathered(help_desk(count=30))
    assert not lexicon.tokens and not examples and "is made up and not learned" in caplog.text


def kinds(declared, learn_text=True):
    columns = {name: [f"we rang {row} times and nobody came" for row in range(60)] for name in ("first", "second")}
    table = pa.table(columns | {"file": [f"/srv/scan_{row}.pdf" for row in range(60)], "size": np.arange(60) % 7})
    schema, asked = (
        ingest.read_schema({"tables": {"t": {"columns": declared}}}),
        ingest.IngestSettings(learn_text=learn_text),
    )
    return list(ingest.prepare({"t": table}, schema, Schema(), asked, ReadSettings())[1].tables["t"].columns.values())[
        :3
    ]


def test_which_columns_are_learned():
    assert kinds({}, learn_text=False) == ["text", "text", "text"]
    assert kinds({"first": "language"}, learn_text=False) == ["language", "text", "text"]
    assert kinds({}) == kinds({"first": "text"}) == ["language", "language", "text"]
    assert kinds({"first": "text", "second": "language"}) == ["text", "language", "text"]
    with pytest.raises(TablekinError, match="'size' is declared language but holds no plain text"):
        kinds({"size": "language"})


def test_a_handle_is_masked_unless_it_is_named_for_a_label():
    firms = np.resize(["Acme", "Anna"], 200)
    bodies = [f"@{firm}Help we asked @qzx{row % 3} and nobody came" for row, firm in enumerate(firms)]
    lexicon = gathered({"tickets": pd.DataFrame({"firm": firms, "body": bodies})})[0]
    assert sorted(token.rstrip("0123456789") for token in lexicon.tokens if "@" in token) == [" @AcmeHelp", f" @{MARK}"]
