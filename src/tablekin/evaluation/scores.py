"""The figures of an evaluation. They hold names of tables and columns, and no rare value."""

from typing import Literal

from tablekin.kinds import Kind
from tablekin.record import Record
from tablekin.schema import Schema

Area = Literal["validity", "fidelity", "relations", "detection", "utility", "privacy"]
Level = Literal["fail", "remark"]
ReuseKind = Literal["rows", "subjects", "personal"]
ReferenceGroup = Literal["unseen subjects", "other real subjects"]
FaultKind = Literal[
    "missing table",
    "empty table",
    "extra table",
    "missing column",
    "extra column",
    "column order",
    "type",
    "type width",
    "missing values",
    "primary key",
    "unique",
    "foreign key",
    "distinct",
    "rule",
    "unchecked rule",
]


class Finding(Record):
    area: Area
    level: Level
    where: str
    problem: str
    advice: str


class Fault(Record):
    kind: FaultKind
    table: str
    columns: tuple[str, ...] = ()
    rows: int = 0
    detail: str = ""


class Distance(Record):
    """How far synthetic data is from real data, from 0 to 1.

    A second real sample of the synthetic one's size would score about `reference`, and seldom above `limit`.
    """

    value: float
    reference: float
    limit: float

    @property
    def excess(self) -> float:
        return max(0.0, self.value - self.limit)


class Bar(Record):
    """Shares of real and synthetic rows, withheld where too few real subjects stand behind them."""

    label: str
    real: float | None
    synthetic: float | None


class ColumnScore(Record):
    name: str
    kind: Kind
    shape: Distance
    missing: Distance
    bars: tuple[Bar, ...] = ()

    @property
    def excess(self) -> float:
        return max(self.shape.excess, self.missing.excess)


class PairScore(Record):
    left: str
    right: str
    distance: Distance
    dependence: float
    """The real pair's distance from independence, or 0 where chance could explain it."""
    kept: float | None
    """The share of that dependence which the synthetic pair shows."""


class Pairs(Record):
    """Many pairs of columns, summed up."""

    count: int
    rows: int
    distance: Distance
    dependence: float
    kept: float | None
    worst: tuple[PairScore, ...]
    most_lost: PairScore | None


class HeatMap(Record):
    columns: tuple[str, ...]
    real: list[list[float]]
    synthetic: list[list[float]]


class TableScores(Record):
    name: str
    real_rows: int
    synthetic_rows: int
    columns: tuple[ColumnScore, ...] = ()
    pairs: Pairs | None = None
    heat_map: HeatMap | None = None
    sequence: Pairs | None = None


class Relation(Record):
    """Pairs of one column from each end of a path of links."""

    tables: tuple[str, ...]
    label: str
    direct: bool
    """One link, or a path through tables that hold nothing but keys."""
    pairs: Pairs

    @property
    def links(self) -> int:
        return len(self.tables) - 1


class ChildCounts(Record):
    table: str
    label: str
    distance: Distance
    bars: tuple[Bar, ...] = ()


class Estimate(Record):
    """A figure and its standard error, which counts subjects and not rows."""

    value: float
    error: float

    @property
    def is_unclear(self) -> bool:
        """No finding is no praise where the margin is this wide."""
        return self.error > 0.075


class Giveaway(Record):
    feature: str
    auc_drop: float


class Detection(Record):
    table: str
    rows: int
    auc: Estimate
    giveaways: tuple[Giveaway, ...]


class Utility(Record):
    table: str
    column: str
    metric: Literal["AUC", "R²"]
    real: float
    synthetic: float
    guessing: float
    training_rows: int
    test_rows: int
    tested_on_unseen: bool


class Closeness(Record):
    """Synthetic subjects against as many training subjects as unseen ones. Both figures are ideally 0.5."""

    subject: str
    unseen_subjects: int
    attack_auc: Estimate
    closer_to_training: Estimate
    distance_to_training: float
    distance_to_unseen: float


class Reuse(Record):
    """How much of the synthetic data equals something rare in the real data, as a mean over subjects."""

    kind: ReuseKind
    table: str
    columns: tuple[str, ...] = ()
    share: Estimate
    reference: Estimate
    reference_from: ReferenceGroup
    matches_by_chance: bool = False


class Privacy(Record):
    subjects: dict[str, int]
    """The protected subject tables, with the number of their subjects that training never saw."""
    closeness: tuple[Closeness, ...] = ()
    reuse: tuple[Reuse, ...] = ()


class Learning(Record):
    """How one network's loss fell, in nats a row."""

    table: str
    part: str
    ending: str
    losses: dict[str, dict[int, float]]
    """By data pass, then by step."""
    by_bin: dict[str, float] = {}
    """The last loss of unlearned rows in each validation bin."""


class Scores(Record):
    passed: bool
    findings: tuple[Finding, ...]
    full: bool
    steered: bool = False
    min_subjects: int
    database_schema: Schema
    filtered: tuple[str, ...] = ()
    """The tables of which a filter or a fraction chose the real rows."""
    checks: dict[str, int]
    faults: tuple[Fault, ...]
    tables: tuple[TableScores, ...]
    child_counts: tuple[ChildCounts, ...]
    relations: tuple[Relation, ...] = ()
    detection: tuple[Detection, ...] = ()
    target: str | None = None
    utility: Utility | None = None
    privacy: Privacy
    training: tuple[Learning, ...] = ()
