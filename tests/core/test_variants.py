"""Each loss and read-out against arithmetic by hand, on scores that are logs of round numbers."""

from math import log

import pytest
import torch

from studyrun.estimators.recipe import Recipe
from studyrun.estimators.training.knobs import variant_of
from studyrun.estimators.variants import VARIANTS, Scores

JOINT = [4, 2]
PRODUCT = [[1, 8], [1 / 4, 3 / 4]]  # their mean is 5/2
BASELINE = [2, 1]
KNOBS = {"clip": log(2), "penalty": 0.5, "alpha": 0.5, "decay": 0.75}

MEAN_JOINT = log(8) / 2
DV = MEAN_JOINT - log(5 / 2)
CLIPPED = MEAN_JOINT - log((1 + 2 + 1 / 2 + 3 / 4) / 4)
PENALTY = 0.5 * log(5 / 2) ** 2
JS_LOSS = log(5 / 4 * 3 / 2) / 2 + log(2 * 9 * 5 / 4 * 7 / 4) / 4
NWJ = MEAN_JOINT - 5 / 2 / 2.718281828459045
TUBA = 1 + log(2) - (1 / 2 + 4 + 1 / 4 + 3 / 4) / 4
INFONCE = log(4 / (13 / 3) * 2 / 1) / 2
ROW_PARTITIONS = log(4 / (9 / 2) * 2 / (1 / 2)) / 2
# Baselines of I_α, as ½·mean + ½·q. Without each negative: 4, 9/4 and 19/16, 17/16.
# Without the positive: 13/4 and 3/4.
I_ALPHA = (
    1
    + log(4 / 4 * 4 / (9 / 4) * 2 / (19 / 16) * 2 / (17 / 16)) / 4
    - (9 / (13 / 4) + 1 / (3 / 4)) / 4
)
LIKELIHOOD_LOSS = -log(4 * 2 * 2 * 1) / 2

EXPECTED = {  # (training loss, read-out)
    "mine": (-DV, DV),
    "mine-ema": (1 - MEAN_JOINT, DV),
    "smile": (JS_LOSS, CLIPPED),
    "remine": (PENALTY - DV, DV),
    "smile-remine": (PENALTY - CLIPPED, CLIPPED),
    "demi": (JS_LOSS, MEAN_JOINT),
    "dv": (-DV, DV),
    "uba": (-INFONCE, ROW_PARTITIONS),
    "tuba": (-TUBA, TUBA),
    "nwj": (-NWJ, NWJ),
    "js": (JS_LOSS, 1 + MEAN_JOINT - 5 / 2),
    "infonce": (-INFONCE, INFONCE),
    "i-alpha": (-I_ALPHA, I_ALPHA),
    "barber-agakov": (LIKELIHOOD_LOSS, log(2)),
    "entropy-difference": (LIKELIHOOD_LOSS, log(2)),
    "variational-upper": (LIKELIHOOD_LOSS, log(2)),
    "leave-one-out": (-ROW_PARTITIONS, ROW_PARTITIONS),
    "infonce-true": (-INFONCE, INFONCE),
    "nwj-true": (LIKELIHOOD_LOSS, TUBA),
}


def scores_for(variant):
    baseline = BASELINE if variant.baseline else [1, 1]
    return Scores(
        *(torch.tensor([v], dtype=torch.float64).log() for v in (JOINT, PRODUCT, baseline))
    )


@pytest.mark.parametrize("name", VARIANTS)
def test_loss_and_readout(name):
    variant, recipe = VARIANTS[name], Recipe(variant=name, **KNOBS)
    scores = scores_for(variant)
    if variant.update:
        scores = scores._replace(state=variant.update(scores, recipe))
    found = variant.training_loss(scores, recipe).item(), variant.readout(scores, recipe).item()
    assert found == pytest.approx(EXPECTED[name], abs=1e-12)


def test_the_moving_average_is_the_denominator_of_the_gradient():
    variant, recipe = VARIANTS["mine-ema"], Recipe(variant="mine-ema", **KNOBS)
    scores = scores_for(variant)._replace(state=torch.tensor([log(10)], dtype=torch.float64))
    scores = scores._replace(state=variant.update(scores, recipe))
    average = 0.75 * 10 + 0.25 * 5 / 2
    assert scores.state.exp().item() == pytest.approx(average)
    variant.training_loss(
        scores._replace(product=scores.product.requires_grad_()), recipe
    ).backward()
    assert torch.allclose(scores.product.grad, scores.product.exp() / 4 / average)


@pytest.mark.parametrize(("penalty", "clip"), [(0.01, 2.0), (0.05, 1.0)])
def test_smile_remine_drifts_off_its_cliff(penalty, clip):
    """A constant critic knows nothing of the data, yet its best offset reports 1/(2λ) − τ."""
    recipe = Recipe(variant="smile-remine", penalty=penalty, clip=clip)
    offsets = torch.linspace(0, 100, 10_001, dtype=torch.float64)[:, None]
    scores = Scores(offsets, offsets[..., None], torch.zeros_like(offsets))
    best = variant_of(recipe).training_loss(scores, recipe).argmin()
    assert variant_of(recipe).readout(scores, recipe)[best] == pytest.approx(0.5 / penalty - clip)
