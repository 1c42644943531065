"""MI and CMI by critics: near the truth, or withheld, from a learner or from arrays of fits."""

import json
import math
from dataclasses import replace
from functools import cache
from itertools import count, product
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import special, stats
from typer.testing import CliRunner

import studyrun
from studyrun import UsageError, weight_information
from studyrun.cli import app
from studyrun.estimators.information import Information
from studyrun.estimators.recipe import RECIPES, Recipe
from studyrun.gap_bounds import weight_bounds
from studyrun.gap_bounds.assessment import assess
from studyrun.gap_bounds.result import BoundKind
from studyrun.generalization import Learner, critics, pure_error
from studyrun.generalization.pure_error import LowerLimit, of_repeats
from studyrun.generalization.shipped import Ridge
from studyrun.generalization.supersamples import Design, run_fits

N, NOISE = 7, 0.15
QUICK = RECIPES["auto-quick"].replace(components=1)
MEDIAN = Learner(
    draw=lambda count, rng: rng.normal(size=count),
    fit=lambda z, rng: np.sort(z)[len(z) // 2] + rng.normal(0, NOISE),
    loss=lambda w, z: np.abs(z - w),
    loss_range=(0, math.inf),
    weights=lambda w: w,
    exchangeable=True,
)


def true_mi():
    """h(W) − h(noise), from the density of the middle order statistic."""
    grid, step = np.linspace(-4, 4, 801, retstep=True)
    median = stats.beta.pdf(stats.norm.cdf(grid), (N + 1) / 2, (N + 1) / 2) * stats.norm.pdf(grid)
    density = step * np.convolve(median, stats.norm.pdf(grid, 0, NOISE), "same")
    return step * special.entr(density).sum() - stats.norm.entropy(0, NOISE)


@cache
def true_cmi(fit=np.median, noise=NOISE):
    """The mean log ratio of densities, with every mask of each supersample enumerated."""
    rng, masks = np.random.default_rng(0), np.array(list(product([False, True], repeat=N)))
    centres = fit(np.where(masks, *rng.normal(size=(2, 5000, 1, N))), -1)
    densities = stats.norm.pdf(rng.normal(centres[:, :1], noise), centres, noise)
    return np.log(densities[:, 0] / densities.mean(1)).mean()


def arrays(fits):
    rng = np.random.default_rng(0)
    pairs, mask = rng.normal(size=(fits, N, 2)), rng.integers(2, size=(fits, N))
    training = np.take_along_axis(pairs, mask[..., None], 2)[..., 0]
    return rng.normal(np.median(training, 1), NOISE), mask, pairs


@pytest.fixture(scope="module")
def fits():
    return run_fits(MEDIAN, Design(N), 1000)


@pytest.fixture
def no_point_critics(monkeypatch):
    nothing = SimpleNamespace(estimate=lambda recipe: Information(0, 0, 0, [], "none"))
    monkeypatch.setattr(critics, "of_point", lambda *given: [nothing])


@pytest.fixture
def no_floors(monkeypatch):
    """They would double the training."""
    monkeypatch.setattr(
        critics,
        "permuted",
        lambda fits, given: (replace(fits, weights=0 * fits.weights), fits.mask),
    )


@pytest.fixture
def gaussian_auto(monkeypatch):
    monkeypatch.setitem(RECIPES, "auto", QUICK)


def test_a_median_meets_its_truths(fits, no_point_critics, no_floors):
    result = assess(MEDIAN, fits)
    for name, truth in ("MI", true_mi()), ("CMI", true_cmi()):
        assert result[name].information.value == pytest.approx(truth, rel=0.1)
    assert not result.warnings


def test_a_median_not_declared_exchangeable_gets_no_number(fits, no_point_critics, no_floors):
    result = assess(replace(MEDIAN, exchangeable=False), fits, recipe=QUICK)
    for name in "MI", "CMI":
        assert (result[name].value, result[name].kind) == (None, BoundKind.NOT_ESTIMABLE)
        assert "falls short" in result[name].note
        assert "declare exchangeable" in result[name].note


def test_no_fit_is_repeated_where_no_critic_reads_a_training_set(monkeypatch, no_point_critics):
    monkeypatch.delattr(weight_bounds, "lower_limit")
    ridge = Ridge().learner()
    assert assess(ridge, run_fits(ridge, Design(50), 20))["MI"].value is None


def limit_of(signal, noise):
    """Of W = signal + noise, from functions of a generator and a shape."""
    rng = np.random.default_rng(0)
    centres = signal(rng, (4000, 1))
    repeats = centres[:400, None] + noise(rng, (400, 5, centres.shape[1]))
    return of_repeats(centres + noise(rng, centres.shape), repeats)


def gaussian(scale):
    return lambda rng, shape: rng.normal(0, scale, shape)


@pytest.mark.parametrize(
    ("signal", "noise", "truth"),
    [
        (gaussian(1), gaussian(0.2), math.log(26) / 2),
        (lambda rng, shape: rng.normal(size=(shape[0], 3)), gaussian(1), 1.5 * math.log(2)),
        (lambda rng, shape: rng.integers(4, size=shape), gaussian(0.05), math.log(4)),
        (lambda rng, shape: rng.integers(4, size=shape), gaussian(0), math.log(4)),
        (gaussian(0), gaussian(1), 0),
    ],
    ids=["gaussian", "three weights", "clusters", "labels", "independent"],
)
def test_repeated_fits_give_the_information_where_the_noise_is_gaussian(signal, noise, truth):
    limit = limit_of(signal, noise)
    assert limit.is_tight
    assert abs(limit.value - truth) < 3 * limit.error < 0.2


@pytest.mark.parametrize(
    "noise",
    [
        lambda rng, shape: rng.laplace(0, 0.03, shape),
        lambda rng, shape: rng.normal(rng.choice([-0.1, 0.1], shape), 0.01),
    ],
    ids=["heavy tails", "two optima"],
)
def test_other_noise_gives_a_limit_that_is_known_to_be_loose(noise):
    limit = limit_of(lambda rng, shape: rng.integers(4, size=shape), noise)
    assert limit.value < math.log(4)
    assert not limit.is_tight


@pytest.mark.parametrize(("seconds_a_set", "is_checked"), [(2, True), (3, False)])
def test_slow_fits_are_repeated_less_or_not_at_all(fits, monkeypatch, seconds_a_set, is_checked):
    clock = count(0, seconds_a_set)
    monkeypatch.setattr(pure_error, "time", SimpleNamespace(perf_counter=lambda: next(clock)))
    assert (pure_error.lower_limit(MEDIAN, fits) is not None) == is_checked
    assert next(clock) < 130


ONE_NAT = LowerLimit(1.0, 0.02, is_tight=True)


@pytest.mark.parametrize(
    ("by_auto", "by_recipe", "limit", "outcome", "note"),
    [
        (0.95, None, ONE_NAT, "number", ""),
        (0.85, None, ONE_NAT, "none", "at 0.96 nats or more"),
        (0.7, None, LowerLimit(1.0, 0.2, True), "warning", "does not confirm"),
        (0.7, None, LowerLimit(0.7, 0.02, False), "warning", "not Gaussian"),
        (0.7, None, None, "warning", "too slow"),
        (0.7, None, LowerLimit(7.0, 0.02, True), "none", "may be infinite"),
        (1.0, 0.97, ONE_NAT, "number", "0.970 nats by your recipe"),
        (1.0, 0.6, ONE_NAT, "none", "Leave it out"),
        (1.0, 3.0, ONE_NAT, "warning", "biased upwards"),
        (0.6, 1.0, ONE_NAT, "number", "0.600 by auto"),
        (0.6, 0.8, ONE_NAT, "none", "for your recipe and for auto"),
    ],
)
def test_a_number_is_given_warned_of_or_withheld(
    fits, monkeypatch, no_point_critics, by_auto, by_recipe, limit, outcome, note
):
    def estimate(rows, recipe):
        value = by_auto if recipe.method == "auto" else by_recipe
        return Information(value, value - 0.02, value + 0.02, [], "fixed", ceiling=6)

    monkeypatch.setattr(critics.CriticRows, "estimate", estimate)
    monkeypatch.setattr(weight_bounds, "lower_limit", lambda learner, fits: limit)
    result = assess(MEDIAN, fits, recipe=by_recipe and Recipe(critic="sorted"))
    for name in "MI", "CMI":
        assert (result[name].value is None) == (outcome == "none")
        assert note in result[name].note
    assert any("CMI and MI may be far off" in text for text in result.warnings) == (
        outcome == "warning"
    )


def test_bounds_takes_the_recipe_that_advise_writes(
    tmp_path, monkeypatch, no_point_critics, no_floors, gaussian_auto
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("studyrun.gap_bounds.run.mirror", lambda *given: False)
    monkeypatch.setattr("studyrun.gap_bounds.page.render", lambda *given: "")
    advise = f"advise --quantity cmi --n {N} --samples 1000 --write cmi.toml"
    bounds = f"bounds gaussian-mean --n {N} --set refits=0 --fits 1000 --in-process --json"
    for command in advise, f"{bounds} --recipe cmi.toml":
        ran = CliRunner().invoke(app, command)
        assert ran.exit_code == 0, ran.output
    found = {bound["name"]: bound["information"] for bound in json.loads(ran.stdout)["bounds"]}
    assert found["CMI"]["method"].startswith("recipe")
    assert found["MI"]["method"].startswith("recipe")
    assert found["CMI"]["value"] == pytest.approx(true_cmi(np.mean, 0.1), rel=0.1)


def test_a_recipe_that_no_critic_used_is_reported(fits):
    result = assess(MEDIAN, fits, indices=0, recipe=Recipe(critic="sorted"))
    assert "The recipe gave no number" in result.warnings[0]


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ({"critic": "sorted"}, "Pass exchangeable=True"),
        ("leave-one-out", "which fits do not give"),
        ({"protocol": "stream"}, "one that holds rows out"),
        ("infonse", "infonce"),
        ("missing.toml", "missing.toml"),
    ],
)
def test_an_unusable_recipe_is_refused_before_any_fit(tmp_path, recipe, message):
    with pytest.raises(UsageError, match=message):
        studyrun.bounds(replace(MEDIAN, exchangeable=False), N, recipe=recipe, out=tmp_path)
    assert not list(tmp_path.iterdir())


def test_estimate_says_where_a_learners_recipe_belongs():
    w, _, pairs = arrays(100)
    with pytest.raises(UsageError, match=r"studyrun\.weight_information"):
        studyrun.estimate(pairs[..., 0], w, recipe={"critic": "selection"})


def test_arrays_give_the_cmi():
    found = weight_information(*arrays(600), exchangeable=True)
    assert found.value == pytest.approx(true_cmi(), rel=0.1)


def test_arrays_give_no_number_by_a_recipe_that_falls_short(gaussian_auto):
    barely_trained = {"critic": "sorted", "width": 4, "depth": 1, "max_epochs": 1}
    found = weight_information(*arrays(300), exchangeable=True, recipe=barely_trained)
    assert (found.value, found.high) == (None, math.inf)
    assert 0 < found.low < true_cmi()
    assert "where auto finds" in found.warnings[0]
    assert "no estimate, but at least" in str(found)


def test_masks_of_signs_and_of_indices_agree_and_a_flipped_one_is_noticed():
    w, mask, pairs = arrays(300)
    by_index, by_sign, flipped = (
        weight_information(w, each, pairs, quantity="mi", recipe=QUICK)
        for each in (mask, 1 - 2 * mask, 1 - mask)
    )
    assert by_index == by_sign
    assert "exchangeable=True" in by_index.warnings[0]
    assert "No information was found" in flipped.warnings[0]


def test_fits_that_share_a_supersample_count_once():
    repeated = (np.repeat(each, 3, axis=0) for each in arrays(100))
    found = weight_information(*repeated, quantity="ismi", recipe=QUICK)
    assert found.fits == 100
    assert any("only 100 of 300" in warning for warning in found.warnings)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda w, m, z: (w[1:], m, z), "a row for each row of weights"),
        (lambda w, m, z: (w, m, z[0]), r"shape of supersample.*\(100, 7, 2, \.\.\.\)"),
        (lambda w, m, z: (w, m, z.reshape(100, -1)), "a pair of points"),
        (lambda w, m, z: (w, m + 1, z), "0 and 1, or ±1"),
        (lambda w, m, z: (w, m * m[::-1], z), "fair coins"),
        (lambda w, m, z: (np.r_[w[:-1], np.nan], m, z), "NaN or an infinity in row 99"),
        (lambda w, m, z: (["a"] * 100, m, z), "array of numbers"),
        (lambda w, m, z: (w, m, z[np.arange(100) // 20]), "there are 5.*fresh supersample"),
        (lambda w, m, z: (np.ones((100, 50)), m, z), "the model is 50 numbers"),
    ],
)
def test_a_mistake_in_the_arrays_names_its_remedy(mistake, message):
    with pytest.raises(UsageError, match=message):
        weight_information(*mistake(*arrays(100)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quantity": "mi", "recipe": {"critic": "selection"}}, "quantity='cmi'"),
        ({"recipe": "paper"}, "quantity='mi'"),
        ({"quantity": "f-cmi"}, "icimi"),
    ],
)
def test_a_mistake_in_the_options_names_its_remedy(options, message):
    with pytest.raises(UsageError, match=message):
        weight_information(*arrays(100), **options)
