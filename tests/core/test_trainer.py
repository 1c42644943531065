import math
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from studyrun.errors import UsageError
from studyrun.estimators import replicates
from studyrun.estimators.critics import CRITICS
from studyrun.estimators.measurement import Measurement, objective
from studyrun.estimators.parts import Batch, Part
from studyrun.estimators.recipe import RECIPES, Recipe
from studyrun.estimators.replicates import measure
from studyrun.estimators.training import batches, fitting, stack
from studyrun.estimators.training.batches import StackedRows
from studyrun.estimators.training.elu import elu_
from studyrun.estimators.training.fitting import replicate_fits
from studyrun.estimators.training.layout import lay_out
from studyrun.estimators.training.protocols import cross_fit
from studyrun.estimators.training.stack import Stack
from studyrun.estimators.training.trainer import train
from studyrun.seeds import generator
from studyrun.tasks import GaussianMean, Pairs, Staircase, Truth
from studyrun.tasks.cell import Cell

CPU = torch.device("cpu")
CELL = Cell("gaussian-mean", GaussianMean("mi", 3, 0.3), 200)
SMALL = {"width": 12, "depth": 2, "learning_rate": 0.01, "patience": 3}


def fits_of(recipe, count):
    """In float64, so that rounding stays far below any real difference."""

    def doubled(pairs):
        return pairs and Pairs(*(side.astype(float) for side in pairs))

    return [
        replace(f, train=[doubled(f.train[0])], stop=doubled(f.stop), report=doubled(f.report))
        for seed in range(count)
        for f in replicate_fits(CELL, recipe, seed)
    ]


def fit_all(fits, recipe):
    return train(fits, CELL.task, recipe, lay_out(CELL, recipe), CPU)


def plain_paper_fit(fit, recipe):
    """Ordinary PyTorch, given the same starting weights, batches and shuffles."""

    def rows(pairs, purpose):
        x, y = StackedRows.tensors([pairs], CPU)
        return StackedRows(x, y, CELL.task, "permutation", [generator(fit.seed, purpose)])

    training, holdout = rows(fit.train[0], "train 0"), rows(fit.stop, "stop")
    start = Stack([recipe], training.x, training.y, [generator(fit.seed, "weights")]).weights
    sizes = [(4, 100), (100, 100), (100, 100), (100, 1)]
    layers = [nn.Linear(*size, dtype=torch.float64) for size in sizes]
    for layer, matrix, bias in zip(layers, start[::2], start[1::2], strict=True):
        layer.load_state_dict({"weight": matrix[0].T, "bias": bias[0, 0]})
    net = nn.Sequential(layers[0], nn.ELU(), layers[1], nn.ELU(), layers[2], nn.ELU(), layers[3])
    adam = torch.optim.Adam(net.parameters(), lr=1e-3)

    def bound(batch):
        x, y, shuffled = batch.x[0], batch.y[0], batch.partners[0, :, 1]
        return (
            net(torch.cat([x, y], 1)).mean()
            - net(torch.cat([x[shuffled], y], 1)).exp().mean().log()
        )

    values = []
    while len(values) - 1 - np.argmax(values or [0]) < 10:
        for drawn in torch.from_numpy(training.draw_batches(20, 1)).unbind(1):
            adam.zero_grad()
            (-bound(training.batch(drawn, 1))).backward()
            adam.step()
        values.append(bound(*holdout.blocks(1)).item())
    return max(values), len(values)


def test_a_stack_follows_nn_sequential_and_torch_adam_to_the_same_stop():
    recipe = RECIPES["paper"]
    fits = fits_of(recipe, 4)
    stacked = fit_all(fits, recipe)
    assert len({fit.epochs for fit in stacked}) > 1, "fits should have left the stack in turn"
    for fit, found in zip(fits, stacked, strict=True):
        estimate, epochs = plain_paper_fit(fit, recipe)
        assert (found.estimate, found.epochs) == (pytest.approx(estimate, abs=1e-6), epochs)


def test_starting_weights_are_distributed_as_pytorchs():
    x = torch.zeros(1, 1, 150)
    matrix = Stack([Recipe()], x, x, [generator(0)]).weights[0]
    usual = nn.Linear(300, 100).weight
    assert matrix.std().item() == pytest.approx(usual.std().item(), rel=0.02)
    assert matrix.abs().max().item() == pytest.approx(usual.abs().max().item(), rel=0.01)


@pytest.mark.parametrize(
    "recipe",
    [
        RECIPES["paper"].replace(**SMALL),
        Recipe(variant="mine-ema", **SMALL),
        Recipe(variant="i-alpha", critic="separable", **SMALL),
        Recipe(variant="demi", protocol="stream", **SMALL),
    ],
    ids=lambda recipe: recipe.variant,
)
def test_a_fit_does_not_depend_on_its_stack(recipe):
    fits = fits_of(recipe, 4)
    together, backwards = fit_all(fits, recipe), fit_all(fits[::-1], recipe)[::-1]
    alone = [fit_all([fit], recipe)[0] for fit in fits]
    for other in backwards, alone:
        assert [fit.epochs for fit in other] == [fit.epochs for fit in together]
        expected = [fit.estimate for fit in together]
        assert [fit.estimate for fit in other] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("protocol", ["holdout", "split"])
def test_a_fit_that_diverges_leaves_the_others_untouched(protocol):
    recipe = Recipe(protocol=protocol, **SMALL)
    fits = fits_of(recipe, 3)
    clean = fit_all(fits, recipe)
    fits[1].train[0].x[:] = math.inf
    found = fit_all(fits, recipe)
    assert math.isnan(found[1].estimate)
    assert [f.estimate for f in found[::2]] == pytest.approx([f.estimate for f in clean[::2]])


def test_scoring_a_few_fits_at_a_time_changes_no_estimate(monkeypatch):
    recipe = Recipe(**SMALL, ensemble=2, debias=True, max_epochs=5)
    whole = measure(CELL, recipe, 2, device="cpu")
    monkeypatch.setattr(stack, "_MOST_SCORED_VALUES", 10_000)
    with patch.object(Batch, "of_fits", autospec=True, side_effect=Batch.of_fits) as of_fits:
        assert measure(CELL, recipe, 2, device="cpu").estimates == pytest.approx(whole.estimates)
    assert of_fits.called


def test_reported_rows_influence_neither_training_nor_stopping():
    recipe = Recipe(protocol="split", **SMALL)
    [fit] = fits_of(recipe, 1)
    unrelated = replace(fit, report=Pairs(fit.report.x[::-1], fit.report.y))
    first, second = fit_all([fit, unrelated], recipe)
    assert first.epochs == second.epochs
    assert second.estimate < 0 < first.estimate


@settings(max_examples=50, deadline=None, derandomize=True)
@given(rows=st.integers(40, 500), folds=st.integers(2, 10))
def test_cross_fitting_keeps_its_three_parts_apart_within_the_budget(rows, folds):
    splits = cross_fit(np.arange(rows), folds)
    for split in splits:
        assert sorted(np.concatenate(split)) == list(range(rows))
    reported = np.concatenate([split.report for split in splits])
    assert len(set(reported)) == len(reported) > rows - folds


@settings(max_examples=50, deadline=None, derandomize=True)
@given(rows=st.integers(2, 90), negatives=st.integers(1, 40))
def test_blocks_cover_each_row_once_and_never_pair_it_with_itself(rows, negatives):
    x = torch.arange(float(rows)).view(1, rows, 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "BLOCK_PAIRS", 64)
        blocks = list(StackedRows(x, x, CELL.task, "derangement", []).blocks(negatives))
    met = torch.cat([block.pick(block.x)[0, :, :, 0] for block in blocks])
    assert met[:, 0].tolist() == list(range(rows))
    assert all(len(set(row)) == 1 + min(negatives, rows - 1) for row in met.tolist())


def test_all_recipes_meet_the_same_data():
    def rows(recipe):
        fit = replicate_fits(CELL, recipe, seed=7)[0]
        return np.sort(np.concatenate([p.y for p in (*fit.train, fit.stop, fit.report) if p]), 0)

    assert (rows(RECIPES["paper"]) == rows(Recipe(variant="smile", folds=4))).all()


def test_seeds_follow_the_seed_the_stage_and_the_replicate():
    recipe = Recipe(**SMALL)
    three = measure(CELL, recipe, 3, 1, "search").estimates
    assert measure(CELL, recipe, 2, 1, "search").estimates == pytest.approx(three[:2], abs=1e-4)
    others = measure(CELL, recipe, 3, 2, "search"), measure(CELL, recipe, 3, 1, "confirmation")
    assert len({*three, *others[0].estimates, *others[1].estimates}) == 9


def test_the_product_that_was_really_drawn_is_recorded():
    cell = Cell("gaussian-mean", GaussianMean("cmi", 8, 0.3), 100)
    found = measure(cell, Recipe(contexts=7, **SMALL), 1)
    assert (found.contexts, found.rows) == (7, 98)


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError(),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    ],
)
def test_a_stack_that_runs_out_of_memory_is_split(monkeypatch, error):
    recipe, sizes = Recipe(**SMALL), []
    expected = measure(CELL, recipe, 5).estimates

    def cramped(fits, *others):
        sizes.append(len(fits))
        if len(fits) > room:
            raise error
        return train(fits, *others)

    monkeypatch.setattr(fitting, "train", cramped)
    room = 3
    assert measure(CELL, recipe, 5).estimates == pytest.approx(expected, abs=1e-4)
    assert sizes == [10, 5, 2, 3, 5, 2, 3]
    room = 0
    with pytest.raises(type(error)):
        measure(CELL, recipe, 5)


def test_a_stream_carries_one_critic_up_the_staircase():
    cell = Cell("staircase", Staircase(dimension=1, levels=2, rise=0.4), 2 * 64 * 300)
    recipe = Recipe(variant="infonce", protocol="stream", batch_size=64, **SMALL)
    trace = np.array(measure(cell, recipe, 1).traces[0])
    assert trace.reshape(2, 300)[:, 100:].mean(1) == pytest.approx([0.4, 0.8], abs=0.06)
    assert trace[:3].mean() < 0.1 < 0.4 < trace[300:303].mean()


def test_divergence_is_kept_counted_and_penalised():
    estimates = [2.5, -1.0, math.nan, math.inf, 48.0]
    found = Measurement({"samples": 100}, Truth(2.0, 0.8), 100, None, estimates, [], 0.0)
    assert found.diverged.tolist() == [False, False, True, True, True]
    assert found.underfit.tolist() == [False, True, False, False, False]
    assert found.nmse == pytest.approx((0.25 + 9 + 3 * 100) / 5 / 4)
    assert found.floor_nmse == pytest.approx(0.8 / 100 / 4)
    assert replace(found, truth=Truth(14.0), estimates=[0.0]).nmse == 1
    exact = replace(found, estimates=[2.2])
    assert objective([found, exact]) == pytest.approx((math.log(found.nmse) + math.log(0.01)) / 2)


@pytest.mark.parametrize(
    ("quantity", "mean", "nmse"), [("mi", 0.850, 6.7e-3), ("ismi", 0.0348, 0.69)]
)
@pytest.mark.slow
def test_the_paper_recipe_agrees_with_an_independent_implementation(quantity, mean, nmse):
    cell = Cell("gaussian-mean", GaussianMean(quantity, 20, 0.1), 1000)
    found = measure(cell, RECIPES["paper"], 30)
    both_errors = np.std(found.estimates) * math.sqrt(2 / 30)
    assert np.mean(found.estimates) == pytest.approx(mean, abs=3 * both_errors)
    assert 0.4 < found.nmse / nmse < 2.5


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_elu_and_its_slope_are_torchs(dtype):
    values = [-math.inf, -200, -3, -1e-4, 0, 1e-4, 2, 200, math.inf]
    given = torch.tensor(values, dtype=dtype, requires_grad=True)
    ours, theirs = elu_(given.clone()), nn.functional.elu(given)
    torch.testing.assert_close(ours, theirs, rtol=0, atol=torch.finfo(dtype).eps)
    slopes = (torch.autograd.grad(own.sum(), given) for own in (ours, theirs))
    torch.testing.assert_close(*slopes, rtol=0, atol=torch.finfo(dtype).eps)
    assert elu_(torch.tensor([math.nan])).isnan()


def test_elu_in_bfloat16_keeps_the_digits_of_small_values():
    given = -torch.logspace(-4, 1, 200).bfloat16()
    torch.testing.assert_close(elu_(given.clone()), given.expm1(), rtol=2**-7, atol=0)


def test_bfloat16_changes_an_estimate_little_and_small_steps_do_without_it():
    short = RECIPES["paper"].replace(max_epochs=3)
    found = {
        precision: measure(CELL, short.replace(precision=precision), 3, device="cpu").estimates
        for precision in ("float32", "mixed", "bfloat16")
    }
    assert found["mixed"] == found["float32"] != found["bfloat16"]
    assert found["bfloat16"] == pytest.approx(found["float32"], abs=0.01)


@pytest.mark.parametrize("variant", ["mine", "infonce-true"])
def test_cells_that_share_a_stack_get_what_they_would_get_alone(variant):
    cells = [replace(CELL, task=GaussianMean("mi", n, sd)) for n, sd in [(3, 0.3), (3, 1), (2, 1)]]
    recipe = Recipe(variant=variant, max_epochs=5, **SMALL)
    together = replicates.measure_cells(cells, recipe, 2, device="cpu")
    for cell, found in zip(cells, together, strict=True):
        alone = measure(cell, recipe, 2, device="cpu")
        assert (found.cell, found.truth) == (alone.cell, alone.truth)
        assert found.estimates == pytest.approx(alone.estimates, abs=1e-4)


@pytest.mark.parametrize(
    "shared", [{}, {"ensemble": 2, "schedule": "cosine", "debias": True}, {"protocol": "stream"}]
)
def test_recipes_that_differ_in_numbers_share_a_stack_and_get_their_own_results(
    shared, monkeypatch
):
    base = Recipe(variant="smile-remine", max_epochs=20, **SMALL | shared)
    changes = {"clip": 0.3}, {"penalty": 2, "weight_decay": 1}, {"learning_rate": 0.002}, {}
    recipes = [base.replace(**change) for change in changes]
    recipes.insert(2, base.replace(width=5))
    alone = [measure(CELL, recipe, 2, device="cpu") for recipe in recipes]
    sizes = []
    monkeypatch.setattr(fitting, "train", lambda f, *rest: sizes.append(len(f)) or train(f, *rest))
    requests = [replicates.Request(CELL, recipe, range(2), 0, "measure") for recipe in recipes]
    together = replicates.measure_together(requests, device="cpu")
    assert sizes == [4 * sizes[1], sizes[1]]
    for found, expected in zip(together, alone, strict=True):
        assert found.estimates == pytest.approx(expected.estimates, abs=1e-4)
        assert found.epochs == expected.epochs
    assert len({round(found.estimates[0], 3) for found in together}) == len(recipes)


def test_a_callers_rounded_products_change_no_estimate_and_are_kept(request):
    recipe = RECIPES["paper"].replace(max_epochs=2)
    expected = measure(CELL, recipe, 2, device="cpu").estimates
    request.addfinalizer(lambda: torch.set_float32_matmul_precision("highest"))
    torch.set_float32_matmul_precision("medium")
    assert measure(CELL, recipe, 2, device="cpu").estimates == expected
    assert torch.get_float32_matmul_precision() == "medium"


def test_a_critic_of_the_wrong_shape_is_named(monkeypatch):
    class Flat(Part):
        def __call__(self, weights, batch):
            return batch.y.sum(-1)

    monkeypatch.setitem(CRITICS, "flat", Flat)
    with pytest.raises(UsageError, match=r"Flat must return \(fits, rows, 1 \+ negatives\)"):
        measure(CELL, Recipe(critic="flat"), 1)


def test_a_critic_may_clamp_one_weight_in_place_after_using_the_others():
    scales = []

    class Scaled(Part):
        def initial(self, x_columns, y_columns, rng):
            return [np.full((1, 1), 9.0), *self.mlp.initial(x_columns, y_columns, rng)]

        def __call__(self, weights, batch):
            scores = batch.inner_products(self.mlp(weights[1:], batch.x), batch.y)
            with torch.no_grad():
                scales.append(float(weights[0].max()))
                weights[0].clamp_(max=2)
            return weights[0] * scores

    measure(CELL, Recipe(critic=Scaled, **SMALL), 2, device="cpu")
    assert scales[:2] == pytest.approx([9, 2], abs=0.011)  # one step of Adam after the clamp
