"""What every score starts from."""

from dataclasses import dataclass

import numpy as np

from tablekin.evaluation.database_view import Side
from tablekin.evaluation.scales import Scales, bin_count
from tablekin.evaluation.settings import EvaluationSettings
from tablekin.schema import Schema
from tablekin.tables.keys import Database

SCREENING_ROWS = 2_000


@dataclass(frozen=True)
class Rows:
    """Some rows of every table on one side. A table without a mask counts whole, or not at all."""

    side: Side
    masks: dict[str, np.ndarray]
    whole_by_default: bool = True

    def mask(self, name: str) -> np.ndarray:
        return self.masks[name] if name in self.masks else np.full(self.side.size(name), self.whole_by_default)

    def of(self, name: str) -> np.ndarray:
        return np.flatnonzero(self.mask(name))


class Comparison:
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
        self.real = Side("real", real, real, schema, seed)
        self.synthetic = Side("synthetic", synthetic, real, schema, seed)
        self.scales = Scales(self.real, settings.min_subjects, settings.max_rows)
        masks = {name: np.asarray(mask, bool) for name, mask in (held_out or {}).items()}
        self.training = Rows(self.real, {name: ~mask for name, mask in masks.items()})
        if holdout is None:
            self.unseen = Rows(self.real, masks, whole_by_default=False)
        else:
            self.unseen = Rows(Side("holdout", holdout, real, schema, seed), {})

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.real, self.synthetic

    @property
    def generated(self) -> list[str]:
        """The tables that were not copied and have rows on both sides."""
        return [name for name, table in self.schema.tables.items() if table.synthesize and self.has_rows(name)]

    def has_rows(self, name: str) -> bool:
        return all(side.size(name) for side in self.sides)

    def size_ratio(self, real_rows: int, synthetic_rows: int, *tables: str) -> float:
        """Synthetic to real sample size. Equal samples of unequal tables still differ in their number of subjects."""
        wholes = [self.synthetic.size(name) / self.real.size(name) for name in tables]
        return min(synthetic_rows / max(real_rows, 1), *wholes)


def telling_columns(comparison: Comparison, name: str, limit: int) -> list[str]:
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
