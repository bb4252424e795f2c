"""Histogram gradient boosting, which the detector and the utility score train. O(trees * rows * features)."""

from typing import TypeAlias

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from tablekin.evaluation.features import Feature

Model: TypeAlias = HistGradientBoostingClassifier | HistGradientBoostingRegressor


def fit_trees(features: list[Feature], inputs: np.ndarray, targets: np.ndarray, classify: bool) -> Model:
    model = (HistGradientBoostingClassifier if classify else HistGradientBoostingRegressor)(
        max_iter=40,
        learning_rate=0.2,
        max_leaf_nodes=16,
        early_stopping=False,
        categorical_features=[feature.categorical for feature in features],
        random_state=0,
    )
    # scikit-learn cannot bin a feature that is always missing.
    return model.fit(np.where(np.isnan(inputs).all(axis=0), 0, inputs), targets)
