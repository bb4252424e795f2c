"""The real, the synthetic and the unseen rows that every score is computed from."""

from dataclasses import dataclass

import numpy as np

from tablekin.evaluation.database_view import DatabaseView
from tablekin.evaluation.scales import Scales, bin_count
from tablekin.evaluation.settings import EvaluationSettings
from tablekin.schema import Schema
from tablekin.tables.keys import Database

SCREENING_ROWS = 2_000


@dataclass(frozen=True)
class RowSubset:
    """A subset of the rows of every table of one database. A table without a mask is in it whole, or not at all."""

    view: DatabaseView
    masks: dict[str, np.ndarray]
    whole_by_default: bool = True

    def mask(self, name: str) -> np.ndarray:
        return self.masks[name] if name in self.masks else np.full(self.view.size(name), self.whole_by_default)

    def of(self, name: str) -> np.ndarray:
        return np.flatnonzero(self.mask(name))


class Comparison:
    """A real and a synthetic database on common scales, with the real rows that training saw and did not see."""

    def __init__(
        self,
        real: Database,
        synthetic: Database,
        schema: Schema,
        settings: EvaluationSettings,
        seed: int,
        holdout: Database | None,
        held_out: dict[str, np.ndarray] | None,
    ) -> None:
        self.schema, self.settings = schema, settings
        self.real = DatabaseView("real", real, real, schema, seed)
        self.synthetic = DatabaseView("synthetic", synthetic, real, schema, seed)
        self.scales = Scales(self.real, settings.min_subjects, settings.max_rows)
        masks = {name: np.asarray(mask, bool) for name, mask in (held_out or {}).items()}
        self.training = RowSubset(self.real, {name: ~mask for name, mask in masks.items()})
        self.held_out = self.unseen = RowSubset(self.real, masks, whole_by_default=False)
        if holdout is not None:
            self.unseen = RowSubset(DatabaseView("holdout", holdout, real, schema, seed), {})

    @property
    def views(self) -> tuple[DatabaseView, DatabaseView]:
        return self.real, self.synthetic

    @property
    def generated(self) -> list[str]:
        """The tables that were not copied and have rows in both databases."""
        return [name for name, table in self.schema.tables.items() if table.synthesize and self.has_rows(name)]

    def has_rows(self, name: str) -> bool:
        return all(view.size(name) for view in self.views)

    def size_ratio(self, real_rows: int, synthetic_rows: int, *tables: str) -> float:
        """Synthetic to real sample size. Equal samples of unequal tables still differ in their number of subjects."""
        wholes = [self.synthetic.size(name) / self.real.size(name) for name in tables]
        return min(synthetic_rows / max(real_rows, 1), *wholes)


def most_correlated_columns(comparison: Comparison, name: str, limit: int) -> list[str]:
    """All learned columns or, in a wide table, those that are most correlated with another."""
    columns = list(comparison.scales.of(name))
    if len(columns) <= limit or not comparison.real.size(name):
        return columns[:limit]
    rows = comparison.real.sample(name, SCREENING_ROWS)
    binned = comparison.scales.bins(comparison.real, name, columns, rows, bin_count(len(rows))).astype(np.float32)
    binned -= binned.mean(axis=1, keepdims=True)
    binned /= np.maximum(np.linalg.norm(binned, axis=1, keepdims=True), 1e-9)
    correlations = np.abs(binned @ binned.T)
    np.fill_diagonal(correlations, 0)
    return [columns[index] for index in np.sort(np.argsort(-correlations.max(axis=1), kind="stable")[:limit])]
