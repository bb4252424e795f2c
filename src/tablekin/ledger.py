"""The guarantee of a differentially private model: what it covers, what it takes as public, and what was spent."""

from tablekin.record import Record


class Expense(Record):
    """What the measurements of one purpose cost, in zero-concentrated differential privacy."""

    table: str
    column: str
    purpose: str
    measurements: int
    rho: float
    delta: float  # the chance that a threshold lets through what one subject alone holds


class Ledger(Record):
    """The expenses add up to at most `rho`, which gives `epsilon` and `delta`."""

    epsilon: float
    delta: float
    rho: float
    terms: tuple[str, ...]  # who is protected, and what is public
    expenses: tuple[Expense, ...]

    @property
    def guarantee(self) -> str:
        return f"epsilon {self.epsilon:g} and delta {self.delta:g} for each subject"
