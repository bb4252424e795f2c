"""The figures of an evaluation. They hold names of tables and columns, and no rare value."""

from typing import Literal

from tablekin.kinds import Kind
from tablekin.record import Record
from tablekin.schema import Schema

Area = Literal["validity", "fidelity", "relations", "detection", "utility", "privacy"]
Level = Literal["fail", "remark"]
MatchKind = Literal["rows", "subjects", "personal"]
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
    """One thing that is wrong, in plain words, and what to do about it."""

    area: Area
    level: Level
    where: str
    problem: str
    advice: str


class Fault(Record):
    """One way in which a table differs in shape from the real one, or breaks a key or rule."""

    kind: FaultKind
    table: str
    columns: tuple[str, ...] = ()
    rows: int = 0
    detail: str = ""


class Distance(Record):
    """A distance between synthetic and real data, from 0 to 1.

    A second real sample of the synthetic one's size would score about `reference`, and seldom above `limit`.
    """

    value: float
    reference: float
    limit: float

    @property
    def excess(self) -> float:
        return max(0.0, self.value - self.limit)


class Bar(Record):
    """A bar of a chart: shares of real and synthetic rows, withheld where too few real subjects stand behind them."""

    label: str
    real: float | None
    synthetic: float | None


class ColumnScore(Record):
    """The distances of one column's values and of its share of missing values."""

    name: str
    kind: Kind
    shape: Distance
    missing: Distance
    bars: tuple[Bar, ...] = ()

    @property
    def excess(self) -> float:
        return max(self.shape.excess, self.missing.excess)


class PairScore(Record):
    """The joint distribution of two columns, compared."""

    left: str
    right: str
    distance: Distance
    dependence: float
    """The real pair's distance from independence, or 0 where chance could explain it."""
    kept: float | None
    """The share of that dependence which the synthetic pair shows."""


class Pairs(Record):
    """A summary of many pairs of columns."""

    count: int
    rows: int
    distance: Distance
    dependence: float
    kept: float | None
    worst: tuple[PairScore, ...]
    most_lost: PairScore | None


class HeatMap(Record):
    """Cramér's V between a table's columns."""

    columns: tuple[str, ...]
    real: list[list[float]]
    synthetic: list[list[float]]


class TableScores(Record):
    """The fidelity scores within one table."""

    name: str
    real_rows: int
    synthetic_rows: int
    columns: tuple[ColumnScore, ...] = ()
    pairs: Pairs | None = None
    heat_map: HeatMap | None = None
    sequence: Pairs | None = None


class Relation(Record):
    """The pairs of one column from each end of a path of links."""

    tables: tuple[str, ...]
    label: str
    direct: bool
    """One link, or a path through tables that hold nothing but keys."""
    pairs: Pairs

    @property
    def links(self) -> int:
        return len(self.tables) - 1


class ChildCounts(Record):
    """The distance between the real and the synthetic numbers of children over one foreign key."""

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


class FeatureImportance(Record):
    """The AUC that the detector loses when one feature is shuffled."""

    feature: str
    auc_drop: float


class Detection(Record):
    """The result of a classifier two-sample test on one table's rows."""

    table: str
    rows: int
    auc: Estimate
    giveaways: tuple[FeatureImportance, ...]


class Utility(Record):
    """The scores on real rows of two models, one trained on real rows and one on synthetic rows."""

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
    """The distances to the closest record, of training subjects against unseen ones. Both figures are ideally 0.5."""

    subject: str
    unseen_subjects: int
    attack_auc: Estimate
    closer_to_training: Estimate
    distance_to_training: float
    distance_to_unseen: float


class ExactMatches(Record):
    """The share of the synthetic data that equals something rare in the real data, as a mean over subjects."""

    kind: MatchKind
    table: str
    columns: tuple[str, ...] = ()
    share: Estimate
    reference: Estimate
    reference_from: ReferenceGroup
    matches_by_chance: bool = False


class Privacy(Record):
    """The privacy scores of all subject tables."""

    subjects: dict[str, int]
    """The protected subject tables, with the number of their subjects that training never saw."""
    closeness: tuple[Closeness, ...] = ()
    reuse: tuple[ExactMatches, ...] = ()


class LossCurves(Record):
    """One network's loss during training, in nats a row."""

    table: str
    part: str
    ending: str
    losses: dict[str, dict[int, float]]
    """By data pass, then by step."""
    by_bin: dict[str, float] = {}
    """The last loss of unlearned rows in each validation bin."""


class Scores(Record):
    """The whole result of an evaluation."""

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
    training: tuple[LossCurves, ...] = ()
    source: str | None = None
    """The name of the real data's file, folder or database."""
