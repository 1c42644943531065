"""Cheap views of a variable, in which dependence of many kinds shows as plain correlation."""

import numpy as np

from studyrun.data.variables import Variable
from studyrun.estimators.preprocessing import normal_scores, standardise
from studyrun.tasks.base import Array

_MOST_LABELS = 32  # of a column; the rarer ones have no indicator
_WAVES = 64


def scores(variable: Variable) -> Array:
    """Normal scores of measurements and indicators of labels, each with a spread of 1."""
    columns = []
    for nominal, column in zip(variable.nominal, variable.values.T, strict=True):
        if nominal:
            labels, counts = np.unique(column, return_counts=True)
            common = labels[np.argsort(-counts, kind="stable")[:_MOST_LABELS]]
            columns += [column == label for label in common]
        else:
            columns.append(normal_scores(column[:, None])[:, 0])
    return standardise(np.transpose(columns).astype(float))


def waves(points: Array, rng: np.random.Generator) -> Array:
    """Random Fourier features (Rahimi and Recht, 2007), from slow to quick."""
    directions = rng.normal(size=(points.shape[1], _WAVES)) / np.sqrt(points.shape[1])
    phases = points @ (directions * np.geomspace(0.5, 4, _WAVES))
    return np.hstack([np.cos(phases), np.sin(phases)])


def basis(features: Array, most: int) -> Array:
    """At most so many orthonormal columns, along the directions that vary the most."""
    variances, directions = np.linalg.eigh(features.T @ features)
    kept = np.flatnonzero(variances > 1e-8 * len(features))[::-1][:most]
    return np.asarray(features @ (directions[:, kept] / np.sqrt(variances[kept])))
