"""The `Estimator` interface, and the knobs that estimators, variants and critics declare."""

import math
import pickle
import sys

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from studyrun.errors import UsageError
from studyrun.estimators.critics import CRITICS, Joint
from studyrun.estimators.estimator import Estimator, Sample
from studyrun.estimators.information import Information
from studyrun.estimators.recipe import ESTIMATORS, KNOBS, RECIPES, Recipe, load_recipe
from studyrun.estimators.replicates import measure
from studyrun.estimators.training.protocols import PROTOCOLS
from studyrun.estimators.variants import VARIANTS, Kind, Knob, Variant
from studyrun.estimators.variants.mine import donsker_varadhan, drift_penalty
from studyrun.registry import UserCode
from studyrun.tasks.cell import Cell

GAUSSIAN = {"task": "correlated-gaussian", "dimension": 1, "information": 0.5, "samples": 400}
CELL = Cell.from_table(GAUSSIAN)
SMALL = {"width": 8, "depth": 1, "max_epochs": 3}


def gaussian_formula(x, y, *, scale=1.0, width=2, note="", seed=0):
    assert x.shape == y.shape == (len(x), 1)
    assert 0 < seed < 2**32
    return -0.5 * scale * np.log(1 - np.corrcoef(x.T, y.T)[0, 1] ** 2)


@pytest.mark.parametrize("method", ESTIMATORS)
def test_each_shipped_estimator_meets_the_interface(method):
    recipe = Recipe(method=method, width=16, max_epochs=30, learning_rate=0.01)
    x, y = CELL.task.sample(400, np.random.default_rng(0))
    found = recipe.estimate(Sample(x, y))
    assert found.low < found.value == pytest.approx(0.5, abs=0.15)
    assert found.pointwise.mean() == pytest.approx(found.value)
    assert recipe.estimator.memory(CELL, recipe) >= x.nbytes + y.nbytes
    ceiling = recipe.estimator.ceiling(recipe, recipe.lay_out(CELL))
    assert (ceiling > math.log(400)) == (method == "density")


@settings(max_examples=100, deadline=None, derandomize=True)
@given(
    method=st.sampled_from(list(ESTIMATORS)),
    variant=st.sampled_from(list(VARIANTS)),
    critic=st.sampled_from(list(CRITICS)),
    protocol=st.sampled_from(list(PROTOCOLS)),
    knob=st.sampled_from(list(KNOBS)),
)
def test_a_recipe_keeps_exactly_the_knobs_that_it_accepts(knob, **chosen):
    recipe = Recipe(**chosen)
    assert Recipe.from_table(recipe.to_dict()) == recipe
    if knob in recipe.knobs:
        assert recipe.override({knob: recipe[knob]}) == recipe
    else:
        with pytest.raises(UsageError, match=f"{knob} = .* has no effect with"):
            recipe.override({knob: KNOBS[knob].default})


@pytest.mark.parametrize(
    ("knobs", "knob", "cause"),
    [
        ({}, "clip", "variant = 'mine'"),
        ({}, "embedding", "critic = 'joint'"),
        ({}, "neighbours", "method = 'neural'"),
        ({"method": "ksg"}, "clip", "method = 'ksg'"),
        ({"variant": "barber-agakov"}, "embedding", "variant = 'barber-agakov'"),
        ({"protocol": "holdout"}, "folds", "protocol = 'holdout'"),
        ({"method": "auto", "skip": "networks"}, "width", "skip = 'networks'"),
    ],
)
def test_a_knob_without_effect_names_the_one_that_makes_it_so(knobs, knob, cause):
    with pytest.raises(UsageError, match=f"no effect with {cause}"):
        Recipe(**knobs).override({knob: 4})


def test_a_functions_keywords_are_its_knobs():
    recipe = load_recipe({"base": "auto", "method": gaussian_formula})
    assert recipe.to_dict() == {
        "method": "object:gaussian_formula",
        "scale": 1.0,
        "width": 2,  # and not that of the shipped knob of this name
        "note": "",
    }
    once, twice = (measure(CELL, recipe.replace(scale=scale), 20) for scale in (1, 2))
    assert np.multiply(once.estimates, 2) == pytest.approx(twice.estimates)
    # It meets the same data as any other recipe, from which `cca` takes off a bias of 1/2M.
    assert once.estimates == pytest.approx(measure(CELL, RECIPES["cca"], 20).estimates, abs=0.002)
    with pytest.raises(UsageError, match="width must be a whole number, as its default is"):
        recipe.replace(width=0.5)


def test_a_functions_interval_holds_the_truth():
    recipe, rng = Recipe(method=gaussian_formula), np.random.default_rng(0)
    found = [recipe.estimate(Sample(*CELL.task.sample(800, rng)), seed=1) for _ in range(200)]
    assert np.mean([each.low < 0.5 < each.high for each in found]) == pytest.approx(0.95, abs=0.04)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: 0, r"must be like function\(x, y"),
        (lambda x, y, k: 0, "missing a required argument: 'k'"),
        (lambda x, y: x, "must return one number in nats"),
        (lambda x, y: None, "returned None"),
    ],
)
def test_a_function_that_breaks_the_contract_is_told(function, message):
    with pytest.raises(UsageError, match=message):
        measure(CELL, Recipe(method=function), 1)


def test_a_subclass_needs_only_a_title_and_an_estimate():
    class Constant(Estimator):
        title, knobs = "constant", (Knob("level", 0.25, low=0, high=1),)

        def estimate(self, sample, recipe, seed, on_progress):
            return Information.of_rows(np.full(len(sample.x), recipe.level), self.title)

    assert measure(CELL, Recipe(method=Constant), 2).nmse == pytest.approx(0.25)
    with pytest.raises(UsageError, match="level must be a number from 0 to 1, got 2"):
        Recipe(method=Constant, level=2)


def test_a_variants_own_knob_reaches_its_loss():
    def loss(scores, recipe):
        return recipe.beta * drift_penalty(scores, Recipe()) - donsker_varadhan(scores, recipe)

    mine = Variant("Mine", Kind.LOWER, donsker_varadhan, loss, knobs=[Knob("beta", 1.0)])
    found = measure(CELL, Recipe(variant=mine, beta=8, **SMALL), 3).estimates
    expected = measure(CELL, Recipe(variant="remine", penalty=8 * 0.25, **SMALL), 3).estimates
    assert found == pytest.approx(expected, abs=1e-5)
    assert "beta" not in Recipe(variant=mine).replace(variant="smile").knobs
    with pytest.raises(UsageError, match="unknown key 'beta'"):
        Recipe(beta=1)


def test_a_critics_own_knob_reaches_its_scores():
    class Scaled(Joint):
        knobs = (Knob("gain", 1.0),)

        def __call__(self, weights, batch):
            return self.recipe.gain * super().__call__(weights, batch)

    silent, plain = (measure(CELL, Recipe(critic=Scaled, gain=g, **SMALL), 2) for g in (0, 1))
    assert silent.estimates == pytest.approx([0, 0])
    assert plain.estimates == measure(CELL, Recipe(**SMALL), 2).estimates


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda scores: scores.joint.mean(1), r"raised TypeError.*formula\(scores, recipe\)"),
        (lambda scores, recipe: scores.joint.mean(), r"returned the shape \(\) for 2 fits"),
        (lambda scores, recipe: 0.0, "returned a float"),
        (lambda scores, recipe: scores.joint.mean(1) - scores.product.mean(), "mixes the fits"),
        (lambda scores, recipe: scores.joint.mean(1).detach(), "has no gradient"),
        (lambda scores, recipe: recipe.beta * scores.joint.mean(1), "no knob 'beta'"),
    ],
)
def test_a_loss_that_breaks_the_contract_is_told(loss, message):
    broken = Variant("Broken", Kind.LOWER, donsker_varadhan, loss)
    with (
        torch.no_grad(),
        pytest.raises(UsageError, match=f"loss of the variant 'Broken'.*{message}"),
    ):
        measure(CELL, Recipe(variant=broken, **SMALL), 1)


def test_a_knob_may_not_take_the_name_of_another_in_its_recipe():
    clashing = Variant("Clash", Kind.LOWER, donsker_varadhan, knobs=[Knob("width", 0.5)])
    with pytest.raises(UsageError, match="'width' is declared twice"):
        Recipe(variant=clashing)


def test_a_function_that_is_written_again_replaces_its_namesake():
    for level in (1, 2):

        def constant(x, y, level=level):
            return level

        assert measure(CELL, RECIPES["paper"].replace(method=constant), 1).estimates == [level]


def test_recipes_and_cells_can_go_to_another_process():
    sent = CELL, RECIPES["auto"], Recipe(method=gaussian_formula, scale=2)
    assert pickle.loads(pickle.dumps(sent)) == sent


def test_two_folders_with_the_same_file_names_stay_apart(tmp_path):
    recipes, path = {}, sys.path[:]
    for level in (1, 2):
        (folder := tmp_path / str(level)).mkdir()
        (folder / "early.py").write_text(f"TENS = {level}")
        (folder / "late.py").write_text(f"UNITS = {level}")
        (folder / "mine.py").write_text(
            "import early\ndef f(x, y):\n    import late\n    return early.TENS + late.UNITS / 10"
        )
        recipes[level] = Recipe(UserCode(folder), method="mine.py:f")
    assert [measure(CELL, recipes[level], 1).estimates for level in (1, 2, 1)] == [
        [1.1],
        [2.2],
        [1.1],
    ]
    assert sys.path == path
    assert not {"early", "late"} & sys.modules.keys()
