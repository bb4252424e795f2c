"""Random schemas and data in every supported shape, at several sizes."""

import logging

import numpy as np
import pytest
from sampling.key_checks import fit
from sampling.random_databases import random_database

from tablekin import sampling
from tablekin.errors import TablekinError

pytestmark = pytest.mark.usefixtures("without_teachers")


# In 28 a key comes back around a cycle, 220 cuts one cycle twice, and in 235 a distinct id outlives its link.
@pytest.mark.parametrize(
    "seed", [*range(6), 28, 220, 235, *(pytest.param(at, marks=pytest.mark.slow) for at in range(6, 20))]
)
def test_no_key_bound_or_row_is_lost(seed, caplog):
    model, rng = fit(*random_database(seed)), np.random.default_rng(seed)
    name = str(rng.choice(sorted(name for name, table in model.real.items() if len(table))))
    rows = {name: max(int(len(model.real[name]) * rng.uniform(0.5, 2)), 1)}
    for settings in ({"scale": 0.01}, {"scale": 0.3}, {"scale": 1}, {"scale": 3}, {"rows": rows}):
        if not can_be_met(model, settings):
            assert "rows" in settings
            continue
        caplog.clear()
        with caplog.at_level(logging.WARNING):
            made = model.sample(seed, **settings)
        capped = [message for message in caplog.messages if "stops at" in message]
        assert [fault for fault in model.faults(made) if not (capped and "too few rows" in fault)] == [], settings
        assert caplog.messages == capped
        assert all(len(made[name]) == size for name, size in settings.get("rows", {}).items())


def test_an_overfull_hierarchy_gives_up_its_bound_with_a_warning_and_forms_no_loop(caplog):
    model = fit(*random_database(244))
    [fault] = model.faults(model.sample(244, scale=3))
    assert fault.startswith("t4: too many rows under t4")
    assert "rows of table 't4' have fewer or more children in 't4'" in caplog.text


def test_a_small_database_whose_cycle_does_not_close_is_drawn_again():
    model = fit(*random_database(119))
    for seed in range(2):
        assert model.faults(model.sample(seed)) == []


def can_be_met(model, settings):
    try:
        sampling.check_sizes(model.plan, sampling.SamplingSettings(**settings))
    except TablekinError as error:
        assert any(limit in str(error) for limit in ("at most", "at least", "is copied"))
        return False
    return True
