"""What a user asks of a table's weights, in training or in sampling."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from tablekin.record import Record

Share = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Weighting(Record):
    """The weights of one table's rows: a `column` of ready ones, or those that move `by` towards a histogram."""

    column: str | None = Field(None, description="A column of ready weights, such as a survey's.")
    by: tuple[str, ...] = Field((), max_length=2, description="The one or two columns to rebalance.")
    shares: dict[str, Share] = Field({}, description="Target shares of some labels. The others divide the rest.")
    bins: Any = Field(None, description="A number of equal bins, or their edges, or either for each column by name.")
    histogram: tuple[Share, ...] | tuple[tuple[Share, ...], ...] = Field((), description="Heights. Default: flat.")
    outside: Literal["keep", "drop", "nearest"] = Field("keep", description="What happens to values beyond the bins.")
    smoothing: float = Field(0, ge=0, allow_inf_nan=False, description="A Gaussian kernel's deviation, in bins.")
    strength: Literal["inverse", "sqrt"] = Field("inverse", description="Weights by the density's inverse or its root.")
    cap: float | None = Field(None, ge=1, description="How far a bin is boosted at most. Default: 100 if flat.")

    @field_validator("by", mode="before")
    @classmethod
    def _one_or_more(cls, names: Any) -> Any:
        return (names,) if isinstance(names, str) else names

    @field_validator("shares", mode="before")
    @classmethod
    def _labels_as_text(cls, shares: Any) -> Any:
        return {str(label): share for label, share in shares.items()} if isinstance(shares, dict) else shares

    @model_validator(mode="after")
    def _is_one_request(self) -> Self:
        asked = set(self.model_dump(exclude_defaults=True))
        if bool(self.column) == bool(self.by):
            raise ValueError("set either `by`, the columns to rebalance, or `column`, which holds ready weights")
        for name, companions in (("column", {"cap"}), ("shares", {"by", "cap"})):
            if name in asked and (others := asked - companions - {name}):
                raise ValueError(f"`{name}` does not go with `{min(others)}`")
        if self.shares and (len(self.by) > 1 or not 0 <= sum(self.shares.values()) <= 1 + 1e-6):
            raise ValueError("`shares` are for one column, and add up to 1 at most")
        if len(set(self.by)) < len(self.by):
            raise ValueError("`by` names a column twice")
        if isinstance(self.bins, dict) and set(self.bins) - set(self.by):
            raise ValueError("`bins` names a column that `by` does not")
        for bins in map(self.bins_of, self.by):
            if not (bins is None or (type(bins) is int and 0 < bins <= 1000) or (bins and type(bins) in (list, tuple))):
                raise ValueError("`bins` takes a number up to 1000 or a list, or one of those for each column by name")
        return self

    def bins_of(self, column: str) -> Any:
        return self.bins.get(column) if isinstance(self.bins, dict) else self.bins
