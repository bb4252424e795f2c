"""Gives each label back the share that the mask of structural zeros takes from it. O(codes) a batch."""

import numpy as np

PRIOR_DRAWS = 5.0
MAX_LOGIT = 1.5


class Compensation:
    """Logits that give each label back the share that a mask takes from it.

    A network spreads a label over rows that cannot have it. If a third of its draws are refused, it is half as likely
    again in the other rows. The rates are counted as the batches go by.
    """

    def __init__(self, codes: int) -> None:
        self.drawn, self.kept = np.full((2, codes), PRIOR_DRAWS)
        self.logits = np.zeros(codes, np.float32)

    def count(self, drawn: np.ndarray, kept: np.ndarray) -> None:
        """The codes of a batch, before and after the refused ones were drawn again."""
        self.drawn += np.bincount(drawn, minlength=len(self.drawn))
        self.kept += np.bincount(kept, minlength=len(self.kept))
        self.logits = np.log(self.drawn / self.kept).clip(-MAX_LOGIT, MAX_LOGIT).astype(np.float32)
