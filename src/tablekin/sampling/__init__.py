"""Draws a synthetic database from a plan, codecs and networks. Torch is imported only when that begins."""

from tablekin.keys import Database
from tablekin.planning import Plan
from tablekin.sampling.inverse import restore
from tablekin.sampling.settings import SamplingSettings
from tablekin.sampling.sizes import check_sizes
from tablekin.tokenization import TableCodecs
from tablekin.training import TrainedNetwork

__all__ = ["SamplingSettings", "check_sizes", "restore", "sample"]


def sample(
    plan: Plan,
    codecs: dict[str, TableCodecs],
    networks: dict[str, TrainedNetwork],
    copied: Database,
    settings: SamplingSettings,
    seed: int,
) -> Database:
    """Every table as numbers, which `restore` turns into the source's types."""
    from tablekin.sampling.database import sample_database

    return sample_database(plan, codecs, networks, copied, settings, seed)
