"""A database too large for memory gets the scores that it would get in memory."""

import numpy as np
from evaluation.shop import SCHEMA, replaced, score, shop
from in_pieces import both_ways

from tablekin import ingest


def test_every_figure_is_the_same_and_one_broken_row_is_found():
    real = shop(1, size=250)
    owners = real["orders"]["customer"].to_numpy().copy()
    owners[-1] = 10**6
    synthetic = replaced(real, "orders", customer=owners)
    held_out = {name: ingest.subject_rows(SCHEMA, real, name) % 5 == 0 for name in real}
    whole, pieces = both_ways(lambda: score(real, synthetic, held_out=held_out), rows=700)
    assert pieces == whole
    assert [(fault.kind, fault.rows) for fault in pieces.faults] == [("foreign key", 1)]
    assert np.max([each.share.value for each in pieces.privacy.reuse]) > 0.7
