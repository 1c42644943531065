"""From a critic's weights and a batch to its scores. The trainer and `studyrun.nn` share this."""

from collections.abc import Sequence

import torch
from torch import Tensor

from studyrun.errors import UsageError
from studyrun.estimators.parts import Batch, Part
from studyrun.estimators.variants import Scores


def cyclic_partners(rows: int, negatives: int, device: torch.device) -> Tensor:
    """Return (rows, 1 + negatives) row numbers: each row itself, then the rows that follow it.

    Shifts of rows that are in random order are derangements, and never repeat a pair.
    """
    numbers = torch.arange(rows, device=device)
    return (numbers[:, None] + numbers[: 1 + negatives]) % rows


def score(parts: Sequence[Part], weights: Sequence[Sequence[Tensor]], batch: Batch) -> Scores:
    """Score a batch with a critic and any baseline, given the weights of each of those `parts`."""
    # Apple's GPUs have no float64.
    precision = torch.float32 if batch.x.is_mps else torch.float64
    scores, *baseline = (
        part(of_part, batch).to(precision) for part, of_part in zip(parts, weights, strict=True)
    )
    if scores.shape != batch.partners.shape:
        raise UsageError(
            f"{type(parts[0]).__name__} must return (fits, rows, 1 + negatives) scores, "
            f"here {tuple(batch.partners.shape)}, got {tuple(scores.shape)}"
        )
    first, product = torch.split(scores, [1, scores.shape[-1] - 1], -1)
    joint = first.squeeze(-1)
    return Scores(joint, product, baseline[0] if baseline else torch.zeros_like(joint))
