"""Warm start: an earlier network's weights, moved to where a new plan and vocabulary want them. New ones are NaN.

O(weights), with one small least-squares fit for each field.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from torch import nn

from tablekin.model_folder import Fitted
from tablekin.planning import Plan
from tablekin.tokenization import TableCodecs
from tablekin.tokenization.encoder import FAMILY_FIELDS, RowEncoder
from tablekin.tokenization.fitting import by_part
from tablekin.training import TrainedNetwork
from tablekin.training.networks.engine import engine_named
from tablekin.training.networks.rows.embedding import OFFSET_CLASSES, Embedding, ranks, waves
from tablekin.training.networks.rows.head import CENTRE_SCALE, WINDOW, Head, group_fields
from tablekin.updating.field_mapping import NEW, NamedField, NamedFields, earlier_codes, predecessors

BY_SLOT = ("scale", "shift", "from_partner", "from_previous")

Weights = dict[str, np.ndarray]


def transfer_weights(table: str, model: Fitted, plan: Plan, vocabulary: dict[str, TableCodecs]) -> TrainedNetwork:
    trained, weights = model.networks[table], dict[str, np.ndarray]()
    for part in plan.parts_of(table):
        if part.name in model.plan.parts and (learned := trained.weights_of(part.label)):
            old = _Network(RowEncoder(model.plan.parts[part.name], model.plan, by_part(model.vocabulary)), trained)
            new = _Network(RowEncoder(part, plan, by_part(vocabulary)), trained)
            weights |= {f"{part.label}.{name}": value for name, value in _transferred(old, new, learned).items()}
    return TrainedNetwork(trained.config, weights)


class _Network:
    """The map of a network: which fields each of its weights belongs to."""

    def __init__(self, encoder: RowEncoder, trained: TrainedNetwork) -> None:
        self.layout, self.named = encoder.layout, NamedFields.of(encoder)
        self.module = engine_named(trained.config.engine)(self.layout, trained.config).network
        self.shapes = {name: tuple(value.shape) for name, value in self.module.state_dict().items()}
        groups = [[self.named.fields[index] for index in group] for group in group_fields(self.layout.fields)]
        self.heads = dict(zip(self._named(Head), groups, strict=True))
        self.embeddings = {name: self._embedded(name) for name in self._named(Embedding)}
        self.slots = [
            *(each.key for group in groups for each in group),
            *(("pointer", p) for p in self.named.parents),
        ]
        self.references = [(each.key, reference) for each in self.named.fields for reference in each.references]

    def _named(self, kind: type[nn.Module]) -> list[str]:
        return [name for name, module in self.module.named_modules() if isinstance(module, kind)]

    def _embedded(self, name: str) -> list[NamedField]:
        fields, context, parents = self.named
        if name.endswith(".embedding"):
            return list(parents.values())[int(name.split(".")[-2])]
        family = len(FAMILY_FIELDS)
        outside = list(zip(self.layout.context, context, strict=True))[family:]
        inherited = sorted((field.inherits, at) for at, (field, _) in enumerate(outside) if field.inherits is not None)
        return {
            "own": fields,
            "context": context,
            "place": context[:family],
            "encoder.owner": [outside[at][1] for _, at in inherited],
            "encoder.further": [meaning for field, meaning in outside if field.inherits is None],
        }[name]


def _transferred(old: _Network, new: _Network, learned: Weights) -> Weights:
    weights = {
        name: _resized(learned[name], shape)
        for name, shape in new.shapes.items()
        if name in learned and ".linear." not in name and ".corrections." not in name
    }
    for name, named in new.embeddings.items():
        if name in old.embeddings:
            moved = _embedding(named, old.embeddings[name], learned[f"{name}.free"], learned[f"{name}.smooth"])
            weights[f"{name}.free"], weights[f"{name}.smooth"] = moved
    for name, named in new.heads.items():
        weights |= _head(name, named, new.shapes, old, learned)
    for name in set(BY_SLOT) & set(weights):
        weights[name] = _take(learned[name], predecessors(new.slots, old.slots))
    if "offsets" in weights:
        by_reference = learned["offsets"].reshape(-1, OFFSET_CLASSES, new.shapes["offsets"][-1])
        moved_offsets = _take(by_reference, predecessors(new.references, old.references))
        weights["offsets"] = moved_offsets.reshape(new.shapes["offsets"])
    return {name: value.astype(np.float32) for name, value in weights.items()}


def _embedding(
    new: Sequence[NamedField], old: Sequence[NamedField], free: np.ndarray, smooth: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    starts, old_starts = (np.cumsum([0, *(each.field.size for each in fields)]) for fields in (new, old))
    new_free, new_smooth = _unknown((starts[-1], free.shape[1])), _unknown((len(new), *smooth.shape[1:]))
    for at, was in _pairs(new, old):
        vectors = free[old_starts[was] : old_starts[was + 1]]
        new_free[starts[at] : starts[at + 1]], new_smooth[at] = _vectors(new[at], old[was], vectors, smooth[was])
    return new_free, new_smooth


def _head(name: str, new: Sequence[NamedField], shapes: dict, old: _Network, learned: Weights) -> Weights:
    kinds = ("free", "smooth", "bias", "shape", "shape_bias")
    into = {kind: _unknown(shapes[f"{name}.{kind}"]) for kind in kinds}
    for old_name, earlier in old.heads.items():
        for at, was in _pairs(new, earlier):
            now, before, size = new[at], earlier[was], new[at].field.size
            free, smooth, bias, shape, shape_bias = (learned[f"{old_name}.{kind}"][was] for kind in kinds)
            vectors, smooth = _vectors(now, before, free.T[: before.field.size], smooth.T)
            into["free"][at, :, :size], into["smooth"][at] = vectors.T, smooth.T
            # A code that was split shares out its chance, and one that has grown gains.
            codes = earlier_codes(now, before)
            growth = (now.shares + 1e-4) / (_take(before.shares, codes) + 1e-4)
            into["bias"][at, 0, :size] = _take(bias[0], codes) + np.log(growth)
            moved = _shape(now, before, np.vstack([shape, shape_bias]), into["shape"].shape[-1])
            into["shape"][at], into["shape_bias"][at] = moved[:-1], moved[-1:]
    return {f"{name}.{kind}": value for kind, value in into.items()}


def _vectors(new: NamedField, old: NamedField, free: np.ndarray, smooth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each code keeps the sum of its free and its smooth vector, though its rank has moved."""
    codes, new_waves = earlier_codes(new, old), waves(new.field).numpy()
    shift = (_take(waves(old.field).numpy(), codes) - new_waves) @ smooth
    change = np.linalg.lstsq(new_waves, np.nan_to_num(shift))[0]
    return _take(free, codes) + shift - new_waves @ change, smooth + change


def _shape(new: NamedField, old: NamedField, shape: np.ndarray, columns: int) -> np.ndarray:
    """The weights, with the bias as last row, of the peak and of each reference's pull and bonuses."""
    count, old_count = ((size - 2) // (WINDOW + 1) for size in (columns, shape.shape[1]))
    references = np.r_[predecessors(new.references, old.references), [NEW] * (count - len(new.references))].astype(int)
    sharpness, centre = shape[:, 0].copy(), shape[:, 1].copy()
    pulls = _take(shape[:, 2 : 2 + old_count].T, references).T
    bonuses = _take(shape[:, 2 + old_count :].T.reshape(old_count, WINDOW, len(shape)), references)
    codes = earlier_codes(new, old)[:-1]
    # Values beyond the old range squeeze the ranks of those within it, and the peak must follow them.
    within = (codes > 0) & (codes < old.field.size - 2)
    if new.field.ordered and len(np.unique(codes[within])) > 1:
        slope, offset = np.polyfit(
            ranks(old.field).numpy()[codes[within]] - 0.5, ranks(new.field).numpy()[within] - 0.5, 1
        )
        centre = slope * centre - offset / CENTRE_SCALE * np.nansum(pulls, 1)
        centre[-1] += offset / CENTRE_SCALE
        sharpness[-1] -= np.log(slope)
    return np.column_stack([sharpness, centre, pulls, bonuses.reshape(-1, len(shape)).T])


def _pairs(new: Sequence[NamedField], old: Sequence[NamedField]) -> Iterator[tuple[int, int]]:
    found = predecessors([each.key for each in new], [each.key for each in old])
    return ((at, was) for at, was in enumerate(found) if was != NEW)


def _take(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return np.concatenate([values, _unknown((1, *values.shape[1:]))])[positions]


def _resized(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    resized, common = _unknown(shape), tuple(map(slice, np.minimum(values.shape, shape)))
    resized[common] = values[common]
    return resized


def _unknown(shape: tuple[int, ...]) -> np.ndarray:
    return np.full(shape, np.nan, np.float32)
