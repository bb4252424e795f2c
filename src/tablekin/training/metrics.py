"""The registry of metrics. Each turns a scored batch into values, which the plan then summarises."""

import pkgutil
from collections.abc import Callable, Mapping
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any, NamedTuple

from tablekin.errors import TablekinError, unknown_name

if TYPE_CHECKING:
    from torch import Tensor

ENTRY_POINTS = "tablekin.metrics"
NAN = float("nan")


class Scored(NamedTuple):
    """The losses of one batch, on the training device."""

    losses: "Tensor"  # [fields, rows] in nats; NaN where the network had nothing to predict
    fields: tuple[str, ...]
    bins: "Tensor"  # [rows]: the place of each row's validation bin among `bin_names`, or -1
    bin_names: tuple[str, ...]


# A number or a tensor, or several by label. NaN is left out of the summary.
MetricFunction = Callable[[Scored], Any | Mapping[str, Any]]


def loss(scored: Scored) -> "Tensor":
    """Nats a row."""
    return scored.losses.nansum(0).masked_fill(scored.losses.isnan().all(0), NAN)


def loss_by_field(scored: Scored) -> dict[str, "Tensor"]:
    return dict(zip(scored.fields, scored.losses, strict=True))


def loss_by_bin(scored: Scored) -> dict[str, "Tensor"]:
    return {name: loss(scored).masked_fill(scored.bins != at, NAN) for at, name in enumerate(scored.bin_names)}


def perplexity(scored: Scored) -> "Tensor":
    """Among how many equally likely codes a row's average field is chosen."""
    return scored.losses.nanmean(0).exp()


BUILT_IN: dict[str, MetricFunction] = {each.__name__: each for each in (loss, loss_by_field, loss_by_bin, perplexity)}


def find_metric(name: str) -> MetricFunction:
    if name in BUILT_IN:
        return BUILT_IN[name]
    installed = {point.name: point.value for point in entry_points(group=ENTRY_POINTS)}
    if name not in installed and ":" not in name and "." not in name:
        raise unknown_name("metric", name, [*BUILT_IN, *installed])
    try:
        function = pkgutil.resolve_name(installed.get(name, name))
    except (ImportError, AttributeError, ValueError) as error:
        raise TablekinError(
            f"The metric {name!r} cannot be imported ({error}). Install it, or set PYTHONPATH"
        ) from None
    if not callable(function):
        raise TablekinError(f"The metric {name!r} is not a function. Name one, as in `package.module:function`")
    return function
