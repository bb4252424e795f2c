"""The shape of a network's input and output: all that it knows about a table."""

from tablekin.planning.settings import EngineName
from tablekin.record import Record

# The shapes of saved weights depend on these.
LABELS, BUMPS = 24, 6
MAX_FEATURES = 1200


class Field(Record):
    """One small vocabulary. Its last code stands for a missing value."""

    name: str
    size: int
    ordered: bool = False
    learned: bool = True  # otherwise it is only read
    references: int = 0
    recalls: int = 0  # lists of the codes that the family has had
    has_prior: bool = False  # then examples hold logits that are added to the network's
    partner: int | None = None  # an earlier field that it reads directly
    inherits: int | None = None  # in a context, the owner's field that it repeats

    @property
    def features(self) -> int:
        """In a linear path: a normal score, its square, B-splines and whether it is missing; or common labels."""
        return 3 + BUMPS if self.ordered else min(self.size, LABELS)


class Pointer(Record):
    """What the network needs to choose a further parent."""

    field: int  # the parent is chosen after this field
    describe: tuple[Field, ...]
    deferred: bool  # later fields are drawn before the parent is known


class Layout(Record):
    """The fields, context and pointers of one part's network."""

    fields: tuple[Field, ...]
    context: tuple[Field, ...]
    pointers: tuple[Pointer, ...]
    history: bool
    rows: int
    engine: EngineName = "rows"
    is_small: bool = False
    subjects: int | None = None  # their effective number, or None if the rows need no protection
    is_distilled: bool = False  # then its examples have folds
    owner: tuple[str, str] | None = None  # the table, and the label of its part
    shards: tuple[int, ...] = (0,)  # the first row of each, which begins a family
    bins: tuple[str, ...] = ()  # that validation covers
    weighted_from: int | None = None  # the first field that the rows' weights apply to

    @property
    def has_linear_path(self) -> bool:
        """Its size is the square of the features."""
        return self.is_small and sum(field.features for field in (*self.fields, *self.context)) <= MAX_FEATURES

    @property
    def is_trainable(self) -> bool:
        return bool(self.rows and (self.pointers or any(field.learned for field in self.fields)))


class TableLayout(Record):
    """The layouts of a table's parts."""

    table: str
    vocabulary: str  # a hash of the plan and the codecs that give the codes their meaning
    parts: dict[str, Layout]

    @property
    def owners(self) -> list[str]:
        """The other tables that its families lie under."""
        return [layout.owner[0] for layout in self.parts.values() if layout.owner and layout.owner[0] != self.table]

    @property
    def work(self) -> float:
        """Grows with the time that training takes."""
        return sum(layout.rows**0.5 * (len(layout.fields) + 5) for layout in self.parts.values())
