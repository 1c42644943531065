from dataclasses import replace

import pytest
import torch

from studyrun.estimators.recipe import RECIPES, Recipe
from studyrun.estimators.replicates import measure
from studyrun.estimators.training import fitting
from studyrun.estimators.variants import VARIANTS
from studyrun.tasks import GaussianMean
from studyrun.tasks.cell import Cell

pytestmark = [
    pytest.mark.cuda,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="torch sees no GPU"),
]

CELL = Cell("gaussian-mean", GaussianMean("mi", 5, 0.2), 1000)


@pytest.mark.parametrize(
    "recipe",
    [
        RECIPES["paper"],
        Recipe(variant="infonce", critic="separable"),
        Recipe(protocol="stream"),
        Recipe(critic="quadratic", debias=True, ensemble=2, averaging=0.9, weight_decay=0.1),
        Recipe(stopping="fixed", schedule="cosine", readout="midpoint", protocol="split"),
        *(Recipe(variant=name, negatives=7) for name in VARIANTS),
    ],
    ids=lambda recipe: f"{recipe.variant}-{recipe.critic}-{recipe.protocol}",
)
def test_agrees_with_the_cpu(recipe):
    short = recipe.replace(max_epochs=8, precision="float32")
    cpu, gpu = (measure(CELL, short, 4, device=device).estimates for device in ("cpu", "cuda"))
    assert gpu == pytest.approx(cpu, rel=1e-2, abs=5e-3)


def test_a_gpu_is_the_default_and_fits_stop_on_their_own():
    torch.cuda.reset_peak_memory_stats()
    found = measure(CELL, RECIPES["paper"], 20)
    assert torch.cuda.max_memory_allocated() > 0
    assert len(set(found.epochs)) > 1
    assert found.nmse < 0.05


def test_a_stack_too_large_for_the_card_is_split(monkeypatch):
    cell, recipe = replace(CELL, samples=20_000), RECIPES["paper"].replace(max_epochs=2)
    expected = measure(cell, recipe, 64, device="cuda").estimates
    monkeypatch.setattr(fitting, "stack_size", lambda *_: 64)
    torch.cuda.empty_cache()
    refusals = torch.cuda.memory_stats()["num_ooms"]
    torch.cuda.set_per_process_memory_fraction(3e8 / torch.cuda.mem_get_info()[1])
    try:
        found = measure(cell, recipe, 64, device="cuda").estimates
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > refusals
    assert found == pytest.approx(expected, abs=5e-3)
