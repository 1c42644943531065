"""The knobs of the wide search, each against what it claims to do."""

import math

import numpy as np
import pytest
import torch
from scipy import stats

from studyrun.errors import UsageError
from studyrun.estimators.estimator import Sample
from studyrun.estimators.preprocessing import PREPROCESSING
from studyrun.estimators.recipe import RECIPES, Recipe
from studyrun.estimators.replicates import measure
from studyrun.estimators.training.batches import StackedRows
from studyrun.estimators.training.fitting import replicate_fits
from studyrun.estimators.training.readouts import READOUTS
from studyrun.estimators.training.stack import Stack
from studyrun.estimators.variants import Scores
from studyrun.seeds import generator
from studyrun.tasks import GaussianMean
from studyrun.tasks.cell import Cell

SMALL = {"width": 8, "depth": 1, "embedding": 2, "negatives": 15, "patience": 2}
GOOD = Recipe(
    variant="infonce",
    critic="quadratic",
    preprocess="standardise",
    readout="midpoint",
    report_negatives=127,
    debias=True,
    **SMALL,
)


def cell(quantity="mi", n=20, samples=500):
    return Cell("gaussian-mean", GaussianMean(quantity, n, 0.15), samples)


def test_debiasing_gives_back_what_holding_out_takes():
    low, debiased = (measure(cell(), GOOD.replace(debias=own), 40) for own in (False, True))
    error = stats.sem(debiased.estimates)
    assert np.mean(low.estimates) < low.truth.value - 4 * error
    assert np.mean(debiased.estimates) == pytest.approx(low.truth.value, abs=3 * error)
    assert debiased.nmse < 2 * debiased.floor_nmse


def test_the_selection_critic_needs_no_shared_supersamples():
    recipe = GOOD.replace(critic="selection", contexts="all")
    found = measure(cell("cmi", 12, 1000), recipe, 12)
    assert found.nmse < 3 * found.floor_nmse
    with pytest.raises(UsageError, match="a mask"):
        recipe.lay_out(cell())


def test_the_midpoint_cancels_most_of_infonces_bias():
    rng, rho = np.random.default_rng(0), 0.8
    x = rng.normal(size=(200_000, 16))
    y = rng.normal(rho * x[:, 0], 0.6)[:, None]
    pmi = torch.tensor(stats.norm.logpdf(y, rho * x, 0.6))[None]
    scores = Scores(pmi[..., 0], pmi[..., 1:], None)
    bias = {k: READOUTS[k](scores, None).item() + math.log(0.6) for k in ("infonce", "midpoint")}
    assert abs(bias["midpoint"]) < -bias["infonce"] / 4


def test_an_ensemble_of_critics_holds_out_better_than_one():
    recipe = Recipe(variant="infonce", readout="infonce", learning_rate=0.02, **SMALL)
    one, four = (measure(cell(n=5), recipe.replace(ensemble=own), 6) for own in (1, 4))
    assert np.mean(four.estimates) > np.mean(one.estimates) + 0.01


def test_fixed_stopping_trains_on_every_row_that_is_not_reported():
    recipe = GOOD.replace(stopping="fixed", max_epochs=3, folds=5)
    fit = replicate_fits(cell(), recipe, 0)[0]
    assert (len(fit.train[0].x), fit.stop, len(fit.report.x)) == (400, None, 100)
    assert measure(cell(), recipe, 2).epochs == [3, 3]


def test_decay_and_averaging_follow_adamw_and_a_moving_average():
    recipe = Recipe(weight_decay=2.0, averaging=0.6, learning_rate=1e-3, width=4, depth=1)
    x, y = (torch.tensor(side)[None] for side in cell(n=2).task.sample(40, generator(0)))
    rows = StackedRows(x, y, None, "derangement", [generator(1)])
    stack, twin = (Stack([recipe], x, y, [generator(2)]) for _ in range(2))
    adamw, history = torch.optim.AdamW(twin.weights, 1e-3, weight_decay=2.0), []
    for drawn in torch.from_numpy(rows.draw_batches(10, 1)).unbind(1):
        batch = rows.batch(drawn, 1)
        stack.step(batch)
        adamw.zero_grad()
        twin.variant.training_loss(twin.score(batch, twin.weights), recipe).sum().backward()
        adamw.step()
        history.append(twin.weights[0].detach().clone())
    assert torch.allclose(stack.weights[0], history[-1], atol=2e-5)
    average = 0.36 * (history[0] + history[1]) / 2 + 0.24 * history[2] + 0.4 * history[3]
    assert torch.allclose(stack.settled[0], average, atol=2e-5)


def test_the_cosine_schedule_falls_to_nothing(monkeypatch):
    rates, step = [], Stack.step
    monkeypatch.setattr(
        Stack, "step", lambda s, b: rates.append(float(s.optimiser.learning_rate)) or step(s, b)
    )
    measure(cell(), GOOD.replace(stopping="fixed", max_epochs=3, schedule="cosine"), 1)
    assert sorted(set(rates)) == pytest.approx([2.5e-4, 7.5e-4, 1e-3])


def test_preprocessing():
    values = np.random.default_rng(0).exponential(size=(300, 3)).cumsum(1).round(1)
    assert np.cov(PREPROCESSING["whiten"](values).T, ddof=0) == pytest.approx(np.eye(3))
    assert PREPROCESSING["standardise"](values) == pytest.approx(stats.zscore(values))
    blom = stats.norm.ppf((stats.rankdata(values, axis=0) - 0.375) / 300.25)
    assert PREPROCESSING["normal-scores"](values) == pytest.approx(blom)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("auto", {"clip": 3}),
        ("ksg", {"width": 3}),
        ("mine", {"margin": 2}),
        ("paper", {"debias": True}),
    ],
)
def test_a_knob_of_another_method_is_refused(name, change):
    with pytest.raises(UsageError, match="has no effect"):
        RECIPES[name].override(change)


def test_few_held_out_rows_lower_the_ceiling():
    x = np.random.default_rng(0).normal(size=(100, 1))
    recipe = Recipe(variant="infonce", critic="quadratic", report_negatives=127, folds=5)
    found = recipe.replace(max_epochs=5).estimate(Sample(x, x))
    assert found.value <= found.ceiling == pytest.approx(math.log(100 / 5))
    assert found.at_ceiling
