"""Histogram gradient boosting, which the detector and the utility score train. O(trees * rows * features)."""

from typing import TypeAlias

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

Model: TypeAlias = HistGradientBoostingClassifier | HistGradientBoostingRegressor


def fit_trees(inputs: np.ndarray, targets: np.ndarray, classify: bool) -> Model:
    kind = HistGradientBoostingClassifier if classify else HistGradientBoostingRegressor
    model = kind(max_iter=45, learning_rate=0.15, early_stopping=False, random_state=0)
    # scikit-learn cannot bin a feature that is always missing.
    return model.fit(np.where(np.isnan(inputs).all(axis=0), 0, inputs), targets)
