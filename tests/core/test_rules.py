"""Knobs that are stated in terms of M, N or a pilot estimate."""

import numpy as np
import pytest
import torch

from studyrun.errors import UsageError
from studyrun.estimators.estimator import Sample
from studyrun.estimators.formulas import Formula
from studyrun.estimators.preprocessing import standardise
from studyrun.estimators.recipe import Recipe
from studyrun.estimators.replicates import Request, measure, measure_together
from studyrun.estimators.training import fitting
from studyrun.estimators.variants import VARIANTS, Scores
from studyrun.tasks.cell import Cell

SMALL = Recipe(width=8, depth=1, stopping="fixed", max_epochs=3, debias=True)


def cell(quantity="cmi", n=5, samples=400):
    settings = {"quantity": quantity, "n": n, "noise": 0.2, "samples": samples}
    return Cell.from_table({"task": "gaussian-mean", **settings})


@pytest.mark.parametrize(
    ("text", "value"),
    [("2*M^0.5", 40), ("M / N", 80), ("0.1*M/N", 8), ("N", 5), ("20/M^0.5", 1), ("M^-1*N", 1 / 80)],
)
def test_a_formula_has_its_value_and_one_spelling(text, value):
    formula = Formula.parse(text)
    assert formula.at(400, 5) == pytest.approx(value)
    assert Formula.parse(str(formula)) == formula


@pytest.mark.parametrize("text", ["all", "2", "M+1", "M*", "sqrt(M)", "M/M", "__import__('os')"])
def test_other_text_is_no_formula(text):
    with pytest.raises(UsageError, match="batch_size must be a whole number"):
        Recipe(batch_size=text)


def test_a_rule_gives_the_estimates_of_the_recipe_that_it_comes_to():
    rule = SMALL.replace(batch_size="2*M^0.5", contexts="0.1*M/N", learning_rate="0.2/M^0.5")
    recipe = SMALL.replace(batch_size=40, contexts=8, learning_rate=0.01)
    assert rule.for_cell(cell()) == recipe
    assert measure(cell(), rule, 2).estimates == measure(cell(), recipe, 2).estimates


def test_a_rule_on_a_table_takes_its_rows_for_m_and_has_no_n():
    sample = Sample(*cell("mi").task.sample(400, np.random.default_rng(0)))
    found, same = (SMALL.replace(batch_size=size).estimate(sample) for size in ("2*M^0.5", 40))
    assert found.value == same.value
    with pytest.raises(UsageError, match="needs N"):
        SMALL.replace(batch_size="4*N").estimate(sample)


def test_a_value_that_a_formula_takes_out_of_range_is_refused():
    with pytest.raises(UsageError, match=r"batch_fraction = 1\*N at M = 400 must be"):
        Recipe(batch_fraction="N").lay_out(cell())


def test_a_clip_above_a_pilot_is_the_fixed_clip_that_it_comes_to():
    joint, product = torch.tensor(np.random.default_rng(0).normal(1, 2, (2, 1, 50)))
    scores = Scores(joint, product[..., None], torch.zeros(1, 50))
    adapting = Recipe(variant="smile", clip_margin=0.5)
    fixed = Recipe(variant="smile", clip=joint.mean().item() + 0.5)
    readout = VARIANTS["smile"].readout
    assert readout(scores, adapting).item() == pytest.approx(readout(scores, fixed).item())
    assert "clip" not in adapting.to_dict()


@pytest.mark.parametrize("stopping", ["fixed", "patience"])
def test_one_trained_critic_gives_every_clip(monkeypatch, stopping):
    smile = SMALL.replace(variant="smile", stopping=stopping, learning_rate=0.05)
    recipes = [smile.replace(clip=0.1), smile.replace(clip=5), smile.replace(clip_margin=0.2)]
    alone = [measure(cell("mi"), recipe, 2, device="cpu").estimates for recipe in recipes]
    stacks, train = [], fitting.train
    monkeypatch.setattr(fitting, "train", lambda *given: stacks.append(given[0]) or train(*given))
    requests = [Request(cell("mi"), recipe, range(2), 0, "measure") for recipe in recipes]
    together = [found.estimates for found in measure_together(requests, device="cpu")]
    assert np.allclose(together, alone)
    assert len({estimates[0] for estimates in alone}) == 3
    assert sum(map(len, stacks)) == 2 * smile.folds


def test_a_constant_column_becomes_zero_though_its_mean_is_rounded():
    assert not standardise(np.full((1000, 2), 0.1)).any()
