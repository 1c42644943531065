"""`studyrun.nn.MutualInformation`, against the trainer and against a truth."""

import copy
import math

import numpy as np
import pytest
import torch

from studyrun.errors import UsageError
from studyrun.estimators.parts import Batch
from studyrun.estimators.recipe import Recipe
from studyrun.estimators.training.scoring import cyclic_partners
from studyrun.estimators.training.stack import Stack
from studyrun.estimators.variants import VARIANTS
from studyrun.nn import MutualInformation
from studyrun.tasks.gaussian_mean import GaussianMean
from studyrun.tasks.given import Given

SMALL = Recipe(width=8, depth=1, negatives=7, report_negatives=7, learning_rate=0.01)
TRAINABLE = [
    name
    for name in VARIANTS
    if Recipe(variant=name).estimator.needs(Recipe(variant=name)) <= Given().offers
]


def pairs(rows, seed=0):
    """Two columns a side, each pair with a correlation of 0.8."""
    x, noise = torch.randn(2, rows, 2, generator=torch.Generator().manual_seed(seed))
    return x, 0.8 * x + 0.6 * noise


def train(module, draw, steps, rate=0.01):
    optimiser = torch.optim.Adam(module.parameters(), rate)
    losses = []
    for step in range(steps):
        optimiser.zero_grad()
        (loss := module.loss(*draw(step))).backward()
        optimiser.step()
        losses.append(loss.item())
    return losses


@pytest.mark.parametrize("variant", TRAINABLE)
def test_it_takes_the_trainers_steps(variant):
    recipe = SMALL.replace(variant=variant)
    module, negatives = MutualInformation(2, 2, recipe), 7 * bool(VARIANTS[variant].negatives)

    def batch(step):
        x, y = pairs(32, step)
        return Batch(x[None], y[None], cyclic_partners(32, negatives, x.device)[None], Given())

    stack = Stack([recipe], batch(0).x, batch(0).y, [np.random.default_rng(0)])
    with torch.no_grad():
        for parameter, weight in zip(module.parameters(), stack.weights, strict=True):
            parameter.copy_(weight)
    theirs = [stack.step(batch(step)).losses.item() for step in range(6)]
    assert train(module, lambda step: pairs(32, step), 6) == pytest.approx(theirs, abs=1e-4)
    expected = stack.variant.readout(stack.score_all([batch(9)]), recipe).item()
    assert module(*pairs(32, 9)).item() == pytest.approx(expected, abs=1e-4)


def test_it_trains_an_encoder_to_the_truth_and_gives_each_rows_pmi():
    def images(seed, rows=128):
        x, y = pairs(rows, seed)
        return x[:, None, :, None].expand(-1, 1, 2, 4), y

    torch.manual_seed(0)
    encoder = torch.nn.Sequential(torch.nn.Conv2d(1, 2, (1, 4)), torch.nn.Flatten())
    recipe = SMALL.replace(variant="smile", clip=10, width=32, report_negatives=127)
    module = MutualInformation(4, 2, recipe, x_encoder=encoder)
    before = encoder[0].weight.clone()
    train(module, images, 300)
    assert not encoder[0].weight.allclose(before)
    with torch.no_grad():
        assert module.eval()(*images(999, 2000)).item() == pytest.approx(-math.log(0.36), abs=0.12)
        x, y = pairs(2000, 999)
        truth = (y**2 / 2 - (y - 0.8 * x) ** 2 / 0.72).sum(1)
        assert np.corrcoef(module.pmi(*images(999, 2000)), truth)[0, 1] > 0.9


@pytest.mark.parametrize("quantity", ["mi", "cmi"])
def test_a_rule_with_a_critic_on_sets_reaches_the_truth(quantity):
    task, rng = GaussianMean(quantity, 5, 0.3), np.random.default_rng(0)
    rule = SMALL.replace(variant="demi", critic="sets", preprocess="standardise")
    rule = rule.replace(batch_size="2*M^0.5", readout="midpoint", report_negatives=31)
    torch.manual_seed(0)
    columns = (side.shape[1] for side in task.sample(2, rng))
    module = MutualInformation(*columns, rule, masked=quantity == "cmi")
    train(module, lambda step: map(torch.tensor, task.sample(128, rng)), 200, rate=0.02)
    found = module.eval()(*map(torch.tensor, task.sample(4000, rng)))
    assert found.item() == pytest.approx(task.truth().value, abs=0.06)


@pytest.mark.parametrize("knobs", [{"variant": "mine-ema"}, {"critic": "quadratic"}])
def test_training_goes_on_alike_from_a_state_dict_or_a_copy(knobs):
    recipe = SMALL.replace(preprocess="standardise", **knobs)
    module, restored = (MutualInformation(2, 2, recipe) for _ in range(2))
    train(module, lambda step: pairs(64, step), 3)
    restored.load_state_dict(module.state_dict())
    twins = module, restored, copy.deepcopy(module)
    assert len({tuple(train(twin, lambda step: pairs(64, 5 + step), 2)) for twin in twins}) == 1


def test_it_compiles_as_one_graph():
    module = MutualInformation(2, 2, SMALL.replace(variant="mine-ema", preprocess="standardise"))
    twin = copy.deepcopy(module)
    for method in "loss", "forward", "pmi":
        compiled = torch.compile(getattr(twin, method), backend="eager", fullgraph=True)
        assert compiled(*pairs(32)).allclose(getattr(module, method)(*pairs(32)))


def test_mistakes_are_named():
    with pytest.raises(UsageError, match="ksg has no critic"):
        MutualInformation(2, 2, "ksg")
    with pytest.raises(UsageError, match="which these batches do not give"):
        MutualInformation(2, 2, "leave-one-out")
    with pytest.raises(UsageError, match=r"got shapes \(8, 2\) and \(8, 2\)"):
        MutualInformation(3, 2)(*pairs(8))
