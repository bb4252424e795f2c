"""How much to evaluate."""

from pydantic import Field

from tablekin.record import Record


class EvaluationSettings(Record):
    """The settings of an evaluation."""

    full: bool = False
    """Everything in the report. Otherwise only validity, leaks, columns, pairs and child counts."""
    target: str | None = None
    """A column, as `table.column`, that models trained on real and on synthetic rows should predict."""
    min_subjects: int = Field(5, ge=1)
    """A value that fewer subjects hold is rare: the report never shows it, and its reuse counts against privacy."""
    steered: bool = False
    """The output differs from the source on purpose, so that no difference fails it. A steered run sets this itself."""
    max_rows: int = Field(50_000, ge=100)
    """Fidelity is scored on a sample of larger tables. Keys, rules and copies are checked on every row."""
