from collections import Counter
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
import torch

from studyrun.estimators.devices import on_device
from studyrun.estimators.estimator import Sample
from studyrun.estimators.recipe import RECIPES, Recipe
from studyrun.estimators.replicates import Request, measure, measure_together
from studyrun.estimators.training import epochs, fitting
from studyrun.estimators.training.graphs import SlowStepWarning
from studyrun.estimators.variants import VARIANTS, Kind, Variant
from studyrun.estimators.variants.mine import donsker_varadhan
from studyrun.tasks import GaussianMean, Staircase
from studyrun.tasks.cell import Cell

pytestmark = [
    pytest.mark.cuda,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="torch sees no GPU"),
    pytest.mark.filterwarnings("error:The training step runs without"),
]

CELL = Cell("gaussian-mean", GaussianMean("mi", 5, 0.2), 1000)
CMI = Cell("gaussian-mean", GaussianMean("cmi", 5, 0.2), 1000)
STAIRS = Cell("staircase", Staircase(dimension=2, levels=2, rise=0.4), 2000)
CASES = {
    "paper": (CELL, RECIPES["paper"]),
    "separable": (CELL, Recipe(variant="infonce", critic="separable")),
    "stream": (STAIRS, Recipe(protocol="stream", batch_size=50)),
    "quadratic": (
        CELL,
        Recipe(critic="quadratic", debias=True, ensemble=2, averaging=0.9, weight_decay=0.1),
    ),
    "selection": (CMI, Recipe(critic="selection", variant="infonce", negatives=7, width=32)),
    **{
        f"{critic} on {cell.task.quantity}": (cell, Recipe(critic=critic, negatives=7, width=16))
        for critic in ("sorted", "deep-sets")
        for cell in (CELL, CMI)
    },
    "fixed": (
        CELL,
        Recipe(stopping="fixed", schedule="cosine", weight_decay=1, readout="midpoint"),
    ),
    **{name: (CELL, Recipe(variant=name, negatives=7, width=32)) for name in VARIANTS},
}


def plainly(monkeypatch):
    monkeypatch.setattr(epochs, "Replayed", lambda function, state: function)


@pytest.mark.parametrize(("cell", "recipe"), CASES.values(), ids=CASES)
def test_a_replayed_fit_is_the_plain_one_and_the_cpus(cell, recipe, monkeypatch):
    short = recipe.replace(max_epochs=8, precision="float32")
    cpu, gpu = (measure(cell, short, 4, device=device).estimates for device in ("cpu", "cuda"))
    assert gpu == pytest.approx(cpu, rel=1e-3, abs=1e-3)
    plainly(monkeypatch)
    assert gpu == pytest.approx(measure(cell, short, 4, device="cuda").estimates, abs=1e-4)


@pytest.mark.parametrize("cost", [0, 2**20, 2**60])
def test_fits_stop_as_on_the_cpu_whenever_they_leave_the_stack(cost, monkeypatch):
    monkeypatch.setitem(epochs._COST_OF_DROPPING, "cuda", cost)
    recipe = Recipe(variant="smile", width=16, depth=2, learning_rate=0.01, patience=3)
    cpu, gpu = (measure(CELL, recipe, 12, device=device) for device in ("cpu", "cuda"))
    assert gpu.epochs == cpu.epochs
    assert len(set(gpu.epochs)) > 3
    assert gpu.estimates == pytest.approx(cpu.estimates, abs=1e-3)


def test_recipes_that_differ_in_numbers_share_a_replayed_stack():
    base = Recipe(variant="smile-remine", width=16, max_epochs=8, schedule="cosine")
    changes = {"clip": 0.3}, {"penalty": 2, "weight_decay": 1}, {"learning_rate": 0.01}
    recipes = [base.replace(**change) for change in changes]
    requests = [Request(CELL, recipe, range(2), 0, "measure") for recipe in recipes]
    for recipe, found in zip(recipes, measure_together(requests, device="cuda"), strict=True):
        expected = measure(CELL, recipe, 2, device="cpu").estimates
        assert found.estimates == pytest.approx(expected, abs=1e-3)


def test_a_gpu_is_the_default():
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    assert measure(CELL, RECIPES["paper"], 20).nmse < 0.05
    assert torch.cuda.max_memory_allocated() > before


def test_an_epoch_has_one_transfer_and_one_wait():
    def calls(max_epochs):
        recipe = RECIPES["paper"].replace(max_epochs=max_epochs, patience=100)
        with torch.profiler.profile() as profile:
            measure(CELL, recipe, 4, device="cuda")
        return Counter(event.name for event in profile.events())

    calls(3)
    ten_epochs = calls(13) - calls(3)
    assert sum(n for name, n in ten_epochs.items() if name.startswith("Memcpy HtoD")) == 10
    assert sum(n for name, n in ten_epochs.items() if name.endswith("Synchronize")) == 10
    assert ten_epochs["cudaGraphLaunch"] == 10 * (5 + 1)


def reads_a_value(scores, recipe):
    return -donsker_varadhan(scores, recipe) * (1 if scores.joint.sum().item() < 1e9 else 2)


def counts_its_calls(scores, recipe, calls=count()):  # noqa: B008
    return next(calls) - donsker_varadhan(scores, recipe)


@pytest.mark.parametrize(
    ("loss", "cause"), [(reads_a_value, "on the host"), (counts_its_calls, "other values")]
)
def test_a_loss_that_cannot_be_replayed_runs_plainly_and_says_so(loss, cause):
    recipe = Recipe(variant=Variant("Own", Kind.LOWER, donsker_varadhan, loss), max_epochs=4)
    with pytest.warns(SlowStepWarning, match=cause):
        found = measure(CELL, recipe, 2, device="cuda").estimates
    expected = measure(CELL, Recipe(max_epochs=4), 2, device="cuda").estimates
    assert found == pytest.approx(expected, abs=1e-5)


def test_a_callers_tf32_changes_nothing_and_is_kept():
    recipe = Recipe(critic="quadratic", max_epochs=4)
    expected = measure(CELL, recipe, 2, device="cuda").estimates
    torch.set_float32_matmul_precision("high")
    try:
        assert measure(CELL, recipe, 2, device="cuda").estimates == pytest.approx(expected, 1e-6)
        assert torch.get_float32_matmul_precision() == "high"
    finally:
        torch.set_float32_matmul_precision("highest")


def test_autos_networks_train_on_the_chosen_device():
    x, noise = np.random.default_rng(0).normal(size=(2, 1000, 2))
    sample, found, used = Sample(x, x.prod(1, keepdims=True) + 0.3 * noise[:, :1]), {}, {}
    for device in "cpu", "cuda":
        before = torch.cuda.memory_stats().get("allocation.all.allocated", 0)
        with on_device(device):
            found[device] = RECIPES["auto"].estimate(sample)
        used[device] = torch.cuda.memory_stats().get("allocation.all.allocated", 0) > before
    assert used == {"cpu": False, "cuda": True}
    assert found["cuda"].value == pytest.approx(found["cpu"].value, abs=0.03)


def test_a_stack_too_large_for_the_card_is_split(monkeypatch):
    cell = replace(CELL, samples=20_000)
    recipe = RECIPES["paper"].replace(max_epochs=3, precision="float32")
    expected = measure(cell, recipe, 64, device="cuda").estimates
    monkeypatch.setattr(fitting, "stack_size", lambda *_: 64)
    torch.cuda.empty_cache()
    refusals = torch.cuda.memory_stats()["num_ooms"]
    room = torch.cuda.memory_reserved() + 3e8
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.mem_get_info()[1])
    try:
        found = measure(cell, recipe, 64, device="cuda").estimates
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > refusals
    assert found == pytest.approx(expected, abs=5e-3)
