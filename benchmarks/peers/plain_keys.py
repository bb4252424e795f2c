"""A database in the form that the peers take: keys of one column, and no lookup tables. And the way back."""

from dataclasses import dataclass
from graphlib import TopologicalSorter
from pathlib import Path

import pandas as pd
import yaml

KEY = "row_key"
MODELLED = ("categorical", "boolean", "numerical", "datetime")


@dataclass
class Plain:
    rows: pd.DataFrame
    kinds: dict[str, str]
    parents: dict[str, str]
    """The parent of each key column. The first is the owner."""


class Database:
    def __init__(self, folder: Path) -> None:
        self.schema = yaml.safe_load((folder / "schema.yml").read_text())["tables"]
        self.real = {name: read(folder / f"{name}.parquet") for name in self.schema}
        self.lookups = {name for name, table in self.schema.items() if not table.get("synthesize", True)}
        self.tables = {name: self.plain(name) for name in self.schema if name not in self.lookups}

    def links(self, name: str) -> dict[str, dict]:
        """The foreign keys to generated tables, by the column that stands for each."""
        keys = self.schema[name].get("foreign_keys", [])
        return {f"link_{index}": key for index, key in enumerate(keys) if key["parent"] not in self.lookups}

    def plain(self, name: str) -> Plain:
        table, real = self.schema[name], self.real[name]
        kinds = {column: kind for column, kind in table["columns"].items() if kind in MODELLED}
        for key in table.get("foreign_keys", []):
            if key["parent"] in self.lookups:
                kinds |= dict.fromkeys(key["columns"], "categorical")
        rows = real[list(kinds)].assign(**{KEY: real.index.astype(str)})
        for column, key in self.links(name).items():
            parents = pd.MultiIndex.from_frame(self.real[key["parent"]][key["parent_columns"]])
            found = pd.Series(parents.get_indexer(pd.MultiIndex.from_frame(real[key["columns"]])))
            rows[column] = found.astype(str).where(found >= 0)
        rows = rows.loc[real.sort_values(table.get("sort_by", []), kind="stable").index].reset_index(drop=True)
        return Plain(rows, kinds, {column: key["parent"] for column, key in self.links(name).items()})

    def write(self, drawn: dict[str, pd.DataFrame], folder: Path) -> None:
        """Restores the source's keys, columns and types. Ids and text, which no score reads, become row numbers."""
        done = {name: self.real[name] for name in self.lookups}
        for name in TopologicalSorter(
            {name: each.parents.values() for name, each in self.tables.items()}
        ).static_order():
            rows, real = drawn[name].reset_index(drop=True), self.real[name]
            rows = rows.assign(**{column: rows.index for column in real if column not in rows})
            for column, key in self.links(name).items():
                found = pd.Index(drawn[key["parent"]][KEY]).get_indexer(rows[column])
                for own, theirs in zip(key["columns"], key["parent_columns"], strict=True):
                    rows[own] = done[key["parent"]][theirs].reindex(found).array
            done[name] = pd.DataFrame({column: like(real[column], rows[column]) for column in real})
        folder.mkdir()
        for name, rows in done.items():
            rows.to_parquet(folder / f"{name}.parquet", index=False)


def read(file: Path) -> pd.DataFrame:
    return pd.read_parquet(file, dtype_backend="numpy_nullable")


def like(real: pd.Series, drawn: pd.Series) -> pd.Series:
    if pd.api.types.is_bool_dtype(real):
        return drawn.astype(str).str.lower().map({"true": True, "false": False}).astype(real.dtype)
    if pd.api.types.is_numeric_dtype(real):
        numbers = pd.to_numeric(drawn, errors="coerce").astype("Float64")
        return (numbers.round() if pd.api.types.is_integer_dtype(real) else numbers).astype(real.dtype)
    return drawn.astype(real.dtype)
