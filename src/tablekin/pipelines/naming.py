"""The names of datasets and tags that the pipelines and the jobs share.

A table's data is stored as `T__KIND`, where `T` is its slug. Between stages it passes through *views*, which store
nothing themselves, so that the graph has one box for all tables: `typed@all-tables` is every `T__typed` by table name,
and `typed@T` is one. Kedro takes names that differ only after the `@` for one dataset.
"""

from collections.abc import Sequence

from tablekin.tables.slugs import slug

GPU = "gpu"  # tags a node that computes with torch
SHARDED = "sharded"  # tags a node that hands parts of its work to `shard_map`
ONCE = "once"  # tags a node that spends privacy, and so is skipped whenever nothing has changed

ALL = "all-tables"  # no slug has a hyphen
SPLIT = ("typed", "arranged", "layout", "examples", "sampled")  # the kinds that one node writes for all tables
COLLECTED = {"networks": "network", "metrics": "metrics", "synthetic": "synthetic"}  # views of what many nodes write

View = str | dict[str, str]  # the dataset that a view stands for, or one for each table


def dataset_of(table: str, kind: str) -> str:
    """The name of one of a table's datasets, such as `people__typed`."""
    return f"{slug(table)}__{kind}"


def each(tables: Sequence[str], kind: str) -> dict[str, str]:
    """The same for every table, by its name."""
    return {table: dataset_of(table, kind) for table in tables}


def whole(kind: str) -> str:
    """The view of all tables' datasets of a `SPLIT` kind."""
    return f"{kind}@{ALL}"


def views(tables: Sequence[str]) -> dict[str, View]:
    found: dict[str, View] = {name: each(tables, kind) for name, kind in COLLECTED.items()}
    for kind in SPLIT:
        found[whole(kind)] = members = each(tables, kind)
        found |= {f"{kind}@{name.removesuffix(f'__{kind}')}": name for name in members.values()}
    return found
