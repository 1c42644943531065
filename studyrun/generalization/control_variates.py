"""Cheap statistics that follow a block's bracket, and whose mean small groups of fits can give.

Each has the same expectation on a block as on a group. Both take centres of shape
(terms, fits, weights), in units of the noise.
"""

import numpy as np

from studyrun.generalization.mixtures import principal_axes
from studyrun.tasks.base import Array


class GaussianInformation:
    """For CMI: ½ log det(I + Σ), the information if the centres were Gaussian with a group's Σ."""

    group = 16

    def of_block(self, centres: Array) -> float:
        """Average the statistic over the groups that a block divides into."""
        groups = centres.reshape(-1, self.group, centres.shape[-1])
        lengths = np.linalg.svd(groups - groups.mean(1, keepdims=True), compute_uv=False)
        return float(0.5 * np.log1p(lengths**2 / (self.group - 1)).sum(1).mean())

    of_group = of_block


class ExplainedVariance:
    """For ISMI: half the share of W's variance that one point explains, summed over W's axes.

    Args:
        pilot: Centres of other fits, of shape (fits, weights), for the axes and their scales.
    """

    group = 4

    def __init__(self, pilot: Array) -> None:
        variances, axes = principal_axes(pilot)
        self._whitener = axes.T / np.sqrt(1 + variances)

    def of_block(self, centres: Array) -> float:
        """Estimate it as Var(G) − Var(G | z), which has the same luck as the bracket."""
        free, held = (centres @ self._whitener).var(1, ddof=1).sum(1)
        return float(free - held) / 2

    def of_group(self, centres: Array) -> float:
        """Estimate it as |E[G | z] − E[G]|², which is far less noisy."""
        shifts = (centres[1] - centres[0]) @ self._whitener
        return float((shifts.mean(0) ** 2 - shifts.var(0, ddof=1) / self.group).sum()) / 2
