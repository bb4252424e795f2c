"""The datasets that kedro-viz can preview. No preview holds a real row, or a value from one."""

import html
import json
from collections.abc import Callable

from kedro_datasets._typing import JSONPreview, PlotlyPreview, TablePreview

from tablekin import evaluation
from tablekin.orchestration.datasets import AssociationsDataset, ParquetDataset, RecordDataset
from tablekin.planning import Plan
from tablekin.planning.plan import Derive
from tablekin.schema import Schema
from tablekin.storage.files.exact_parquet import open_parquet

MOST_COLUMNS = 60  # of a heat map
ROWS = 10


class SchemaDataset(RecordDataset):
    """The schema. Its preview has the keys and kinds; filters and rules may quote values."""

    def preview(self) -> JSONPreview:
        schema: Schema = self.load()
        shown = {"primary_key", "foreign_keys", "entity", "sort_by", "unique", "synthesize", "subject", "columns"}
        return JSONPreview(
            json.dumps(
                {name: table.model_dump(include=shown, exclude_defaults=True) for name, table in schema.tables.items()}
            )
        )


class PlanDataset(RecordDataset):
    """The plan. Its preview has the order of the tables and of their columns."""

    def preview(self) -> TablePreview:
        plan: Plan = self.load()
        rows = [
            [
                name,
                part.rows,
                "copied" if part.copied else part.engine,
                ", ".join(f"{link.parent} ({link.role})" for link in part.links),
                ", ".join(
                    step.column
                    for step in part.steps
                    if not isinstance(step, Derive) and not step.column.startswith("tablekin:")
                ),
            ]
            for name, part in plan.parts.items()
        ]
        return _table(["part", "rows", "engine", "parents", "drawn in this order"], rows)


class HeatMapDataset(AssociationsDataset):
    """A table's associations, previewed as a heat map."""

    def preview(self) -> PlotlyPreview:
        associations = self.load()
        names = [html.escape(name) for name in associations.columns[:MOST_COLUMNS]]  # Plotly reads some tags
        strengths = associations.matrix[:MOST_COLUMNS, :MOST_COLUMNS].astype(float).round(3).tolist()
        heat = {
            "type": "heatmap",
            "x": names,
            "y": names,
            "z": strengths,
            "zmin": 0,
            "zmax": 1,
            "colorscale": "Viridis",
        }
        axis = {"type": "category", "automargin": True}
        return PlotlyPreview({"data": [heat], "layout": {"xaxis": axis, "yaxis": axis}})


class ScoresDataset(RecordDataset):
    """The scores, previewed as the summary that ends a run."""

    def preview(self) -> TablePreview:
        lines = evaluation.summary(self.load()).splitlines()
        return _table(["of", "result"], [list(line.strip().partition(": ")[::2]) for line in lines])


class SyntheticDataset(ParquetDataset):
    """A table of the output. Its first rows are previewed only where its lineage shows that none is real."""

    is_made_up: Callable[[str], bool] | None = None  # of a version

    def preview(self) -> TablePreview:
        if not (self.is_made_up and self.is_made_up(str(self.resolve_load_version()))):
            return _table(["no preview"], [["These rows may be real, as those of a copied table and given rows are."]])
        with open_parquet(self.path) as file:
            first = next(file.iter_batches(ROWS), None)
            rows = (
                [["" if cell is None else str(cell) for cell in row.values()] for row in first.to_pylist()]
                if first
                else []
            )
            return _table(file.schema_arrow.names, rows)


def _table(columns: list[str], rows: list[list]) -> TablePreview:
    return TablePreview({"index": list(range(len(rows))), "columns": columns, "data": rows})
