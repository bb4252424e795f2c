"""What may be remembered: only what enough different subjects hold."""

import numpy as np
from pydantic import Field

from tablekin.record import Record


class PrivacySettings(Record):
    min_subjects: int = Field(5, ge=1, description="A value held by fewer subjects is not kept; 1 keeps every value.")
    locale: str = Field("en_US", description="The Faker locale of made-up personal data.")


def holders(groups: np.ndarray, subjects: np.ndarray, size: int) -> np.ndarray:
    """How many different subjects each of `size` groups of rows has."""
    stride = int(subjects.max(initial=0)) + 1
    return np.bincount(np.unique(groups * stride + subjects) // stride, minlength=size)


def safe_range(values: np.ndarray, subjects: np.ndarray, min_subjects: int) -> tuple[float, float]:
    """The range that is left without the most extreme subjects, ending on no single subject's value."""
    low, high = -_safe_top(-values, subjects, min_subjects), _safe_top(values, subjects, min_subjects)
    return min(low, high), max(low, high)


def _safe_top(values: np.ndarray, subjects: np.ndarray, min_subjects: int) -> float:
    descending = np.argsort(-values, kind="stable")
    tops = values[descending[np.sort(np.unique(subjects[descending], return_index=True)[1])]]
    # With very few subjects, cutting `min_subjects` off each end would leave nothing.
    top = tops[min(min_subjects, max(len(tops) // 4, 1)) - 1]
    below = values[values < top]
    if len(np.unique(subjects[values == top])) >= min_subjects or not len(below):
        return float(top)
    return float(top / 2 + below.max() / 2)
