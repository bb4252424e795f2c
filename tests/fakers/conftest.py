from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from tablekin.columns import fakers
from tablekin.columns.kinds import fit_standin
from tablekin.kinds import Kind
from tablekin.privacy import ValueStatistics


def _fit(values, kind="id", *, name="c", type=None, unique=None, subjects=None, metadata=None, locale="en_US", **more):
    """Fits a column, and returns its stand-in as a model folder would give it back."""
    values = values if isinstance(values, pa.Array) else pa.array(values, type)
    field = pa.field(name, values.type, metadata=metadata)
    real = ValueStatistics(values, np.arange(len(values)) if subjects is None else np.asarray(subjects), 5)
    unique = kind == "id" if unique is None else unique
    column = fakers.FakedColumn.of("t", field, real, unique, locale)
    standin = fit_standin(Kind(kind), replace(column, **more))
    return fakers.StandIn.model_validate_json(standin.model_dump_json())


@pytest.fixture(scope="session")
def fit():
    return _fit


@pytest.fixture(scope="session")
def made():
    """The first `count` values of a column's stand-in."""

    def _made(values, kind="id", count=200, *, type=None, **options):
        values = values if isinstance(values, pa.Array) else pa.array(values, type)
        result = fakers.render(_fit(values, kind, **options), np.arange(count), values.type, seed=0)
        result.validate(full=True)
        assert result.type == values.type
        return result.to_pylist()

    return _made
