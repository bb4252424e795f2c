"""A membership inference attack with the model in hand: a subject that the networks find likely was in training.

A subject's loss is calibrated by linear regression, for the rarity of its values. It costs one forward pass over some
rows of a sample of the subjects.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from tablekin.evaluation.comparison import Comparison
from tablekin.evaluation.estimates import auc, auc_error, estimate
from tablekin.evaluation.groups import positions_in
from tablekin.evaluation.privacy.points import FEWEST_SUBJECTS, subjects_among, widening
from tablekin.evaluation.privacy.trained import TrainedTable
from tablekin.evaluation.scores import Membership
from tablekin.tables import chunks
from tablekin.tables.frames import TRAINING, occurrence
from tablekin.tokenization.tokens import SOURCE_ROW
from tablekin.training.networks.compute import choose_device, one_thread
from tablekin.training.networks.engine import load_engine
from tablekin.training.networks.rows.batch import Batch

MAX_SUBJECTS = 600  # of each group
ROWS_PER_SUBJECT = 32
BATCH_ROWS = 256
COUNTED_ROWS = 50_000  # for the marginals


class _Scores(NamedTuple):
    """How much likelier each subject's rows are than expected, in standard deviations; NaN for one that has none."""

    values: np.ndarray
    widening: float  # of the AUC's error, for the uncertainty of the calibration


def attack_model(
    comparison: Comparison, subject: str, tables: list[str], trained: Mapping[str, TrainedTable]
) -> Iterator[Membership]:
    """On each table about the subject, and on all of them together."""
    random = comparison.real.random("likelihood", subject)
    members, strangers = (subjects_among(rows, subject) for rows in (comparison.training, comparison.held_out))
    members, strangers = (
        random.permutation(each)[:MAX_SUBJECTS] for each in (members, np.setdiff1d(strangers, members))
    )
    if min(len(members), len(strangers)) < FEWEST_SUBJECTS:
        return
    subjects = np.r_[members, strangers]
    is_member = np.arange(len(subjects)) < len(members)
    found = {
        name: _calibrated(_totals(comparison, name, trained[name], subjects, is_member), is_member)
        for name in tables
        if name in trained
    }
    attacks: dict[tuple[str, ...], _Scores] = {(name,): each for name, each in found.items() if each}
    if len(attacks) > 1:
        together = np.array([each.values for each in attacks.values()])
        summed = np.where(np.isnan(together).all(axis=0), np.nan, np.nansum(together, axis=0))
        attacks[sum(attacks, ())] = _Scores(summed, max(each.widening for each in attacks.values()))
    for names, scores in attacks.items():
        ours, theirs = (scores.values[among & ~np.isnan(scores.values)] for among in (is_member, ~is_member))
        widened = scores.widening * widening(comparison, comparison.held_out, subject, len(theirs))
        figure = estimate(auc(ours, theirs), auc_error(len(ours), len(theirs)) * widened)
        yield Membership(subject=subject, tables=names, unseen_subjects=len(theirs), auc=figure)


def _totals(
    comparison: Comparison, name: str, trained: TrainedTable, subjects: np.ndarray, is_member: np.ndarray
) -> np.ndarray:
    """For each subject: its rows, the network's loss, and the losses under all and the training rows' marginals."""
    totals = np.zeros((4, len(subjects)))
    for label, layout in trained.layout.parts.items():
        if not layout.is_trainable:
            continue
        examples, source_rows = trained.examples[label], trained.arranged[label][SOURCE_ROW].to_numpy()
        owners = positions_in(subjects, comparison.real.subjects(name)[source_rows])
        is_trained = examples["held_out"].to_numpy() == TRAINING
        # A row that follows another owner than its subject may be held out though its subject is not.
        rows = np.flatnonzero((owners >= 0) & (is_member[owners] == is_trained))
        if len(rows := rows[occurrence(owners[rows]) < ROWS_PER_SUBJECT]):
            counted = np.arange(0, len(examples), -(-len(examples) // COUNTED_ROWS))
            batch, known = (Batch.from_examples(layout, chunks.take(examples, each)) for each in (rows, counted))
            batch = replace(batch, follows=batch.follows & torch.from_numpy(np.diff(rows, prepend=-2) == 1))
            # Beside a linear path the marginals are smoothed, and so do not tell the training rows' counts.
            seen = is_trained[counted] | layout.has_linear_path
            marginal = (_marginal_losses(batch, known, among) for among in (counted >= 0, seen))
            figures = batch.learn.any(1).numpy(), _losses(trained, label, batch), *marginal
            totals += [np.bincount(owners[rows], each, len(subjects)) for each in figures]
    return totals


def _calibrated(totals: np.ndarray, is_member: np.ndarray) -> _Scores | None:
    """An analysis of covariance. None if either group has too few subjects with rows.

    Held-out subjects are not quite strangers: bins were cut to hold equally many of all rows, so theirs have fewer
    training rows. Even an untrained network would tell them by that, and so it is regressed out too.
    """
    known = totals[0] > 0
    if min((known & is_member).sum(), (known & ~is_member).sum()) < FEWEST_SUBJECTS:
        return None
    counts, members = totals[0, known], is_member[known].astype(float)
    losses, by_all, by_training = totals[1:, known] / counts
    covariates = np.column_stack([np.ones(len(counts)), by_all, by_training - by_all, np.log(counts), 1 / counts])
    slopes = np.linalg.lstsq(np.column_stack([covariates, members]), losses)[0][:-1]
    residuals, values = losses - covariates @ slopes, np.full(len(known), np.nan)
    values[known] = (residuals.mean() - residuals) / (residuals.std() or 1)
    unexplained = members - covariates @ np.linalg.lstsq(covariates, members)[0]
    return _Scores(values, members.std() / max(unexplained.std(), 1e-3))


@torch.no_grad()
@one_thread()
def _losses(trained: TrainedTable, label: str, batch: Batch) -> np.ndarray:
    device = choose_device(trained.device)
    network, losses = load_engine(batch.layout, label, trained.network).network.eval().to(device), []
    for start in range(0, len(batch), BATCH_ROWS):
        some = batch[start : start + BATCH_ROWS]
        some.follows[0] = False
        losses.append(network(some.to(device)).float().sum(0).cpu().numpy())
    return np.concatenate(losses)


def _marginal_losses(batch: Batch, known: Batch, among: np.ndarray) -> np.ndarray:
    """Each row's loss under the fields' frequencies `among` the known rows."""
    losses = np.zeros(len(batch))
    for at, field in enumerate(batch.layout.fields):
        counts = np.bincount(known.codes[:, at].numpy()[known.learn[:, at].numpy() & among], minlength=field.size) + 0.5
        learned = batch.learn[:, at].numpy()
        losses[learned] -= np.log(counts / counts.sum())[batch.codes[:, at].numpy()[learned]]
    return losses
