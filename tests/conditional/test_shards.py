"""A large sample is drawn in shards."""

import pandas as pd
import pytest
from in_pieces import in_pieces
from sampling.key_checks import fit, valid_sample
from sampling.random_databases import random_database

from tablekin import model_folder, sampling

SMALL_SHARDS = {"sampling.shard_rows": 1000}


@pytest.fixture(scope="module")
def draw(club_model, tmp_path_factory):
    club_model.save(folder := tmp_path_factory.mktemp("club") / "model")
    model, settings = model_folder.read_model(folder), sampling.SamplingSettings(shard_rows=1000)
    arguments = (sampling.Request(model.plan, model.vocabulary, model.lookup_tables, settings, 0), model.networks)
    return lambda **more: {name: table.to_pandas() for name, table in sampling.sample(*arguments, **more).items()}


def test_shards_make_one_valid_database_however_they_are_spread(club_model, valid):
    alone, threaded = (club_model.sample(params=SMALL_SHARDS | {"runner.workers": count}) for count in (1, 2))
    people = valid(alone)["people"]
    assert (len(people), people.email.is_unique) == (900, True)
    for name, table in alone.items():
        pd.testing.assert_frame_equal(table, threaded[name])


def test_steering_holds_across_shards(club_model, valid):
    weights = {"people": {"by": "tier", "shares": {"gold": 0.5}}}
    made = valid(
        club_model.sample(where="orders: amount > 9", weights=weights, rows={"orders": 1501}, params=SMALL_SHARDS)
    )
    assert (len(made["orders"]), made["orders"].amount.min()) == (1501, 10)
    assert (made["people"].tier == "gold").mean() == pytest.approx(0.5, abs=0.01)
    given = pd.DataFrame({"id": range(5000, 6000)})
    assert valid(club_model.sample(given={"people": given}, params=SMALL_SHARDS))["people"].id.equals(given.id)


def test_an_interrupted_sample_goes_on_from_its_finished_shards(draw, tmp_path):
    asked = []

    def failing(function, shards):
        yield from map(function, shards[:2])
        raise KeyboardInterrupt

    def counting(function, shards):
        asked.extend(shards)
        return map(function, shards)

    with pytest.raises(KeyboardInterrupt):
        draw(checkpoint=tmp_path, spread=failing)
    resumed = draw(checkpoint=tmp_path, spread=counting)
    assert asked == [2, 3]
    for name, table in draw().items():
        pd.testing.assert_frame_equal(table, resumed[name])


def test_restoring_in_pieces_changes_nothing(club_model):
    whole = club_model.sample(scale=0.3)
    with in_pieces():
        pieced = club_model.sample(scale=0.3)
    for name, table in whole.items():
        pd.testing.assert_frame_equal(table, pieced[name])


@pytest.mark.parametrize("seed", [1, 3, 5, 8])
def test_shards_keep_the_keys_of_any_schema(seed):
    model = fit(*random_database(seed))
    valid_sample(model, scale=4, shard_rows=sum(map(len, model.real.values())))
