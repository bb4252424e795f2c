import numpy as np
import pandas as pd
import pytest
from stages import child_of, examples_of

from tablekin.training import TrainingSettings, train


@pytest.fixture(scope="session")
def sensors():
    """Frames and schema of sensors whose readings wander; the first has a family many windows long."""
    rng = np.random.default_rng(0)
    sensors = pd.DataFrame({"id": np.arange(60), "kind": rng.choice(["a", "b"], 60), "size": rng.normal(size=60)})
    owners = np.repeat(sensors["id"], np.r_[400, rng.integers(1, 12, 59)])
    readings = pd.DataFrame({"sensor": owners, "at": np.arange(len(owners)) * 3 + rng.integers(0, 3, len(owners))})
    readings["level"] = rng.normal(size=len(owners)).cumsum().round(1)
    readings["state"] = np.where(readings["level"].diff() > rng.normal(size=len(owners)), "up", "down")
    schema = {
        "sensors": {"primary_key": ["id"]},
        "readings": child_of("sensors", "sensor", sort_by=["at"], primary_key=[]),
    }
    return {"sensors": sensors, "readings": readings}, schema


@pytest.fixture(scope="session")
def joined(sensors):
    return examples_of(*sensors)


@pytest.fixture(scope="session")
def train_readings(joined):
    def run(examples=None, start=None, checkpoint=None, watch=None, **settings):
        settings = TrainingSettings(**{"width": 16, "batch_rows": 32} | settings)
        network, metrics = train(*(examples or joined)["readings"], settings, 0, start, checkpoint, watch)
        return network, metrics.parts["rows"]

    return run
