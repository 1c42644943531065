import math

import numpy as np
import pytest

from studyrun.tuning.analysis.knobs import Proposal
from studyrun.tuning.analysis.ranges import knob_levels

KNOBS = ["variant", "clip", "batch_fraction"]


def regimes(rng, effect):
    """Of very different difficulty. Only one variant has a clip, and its scores are noisier."""

    def proposal(level):
        recipe = {
            "variant": rng.choice(["mine", "smile"]),
            "batch_fraction": 10 ** -rng.uniform(0, 3),
        }
        if recipe["variant"] == "smile":
            recipe["clip"] = 10 ** rng.uniform(0, 1)
        noise = rng.normal(0, 0.6 if "clip" in recipe else 0.3)
        return Proposal(recipe, effect(recipe) * math.exp(level + noise))

    return [[proposal(level) for _ in range(25)] for level in (-8, -4, 0, 1)]


def test_a_planted_effect_is_found_with_its_size_and_place():
    found = knob_levels(
        regimes(np.random.default_rng(0), lambda recipe: 1 + 2 * (recipe["batch_fraction"] < 0.01)),
        KNOBS,
    )
    small, *others = found["batch_fraction"]
    assert [level.shown_worse for level in (small, *others)] == [True, False, False]
    assert small.high == pytest.approx(0.01, rel=0.2)
    assert small.times_best == pytest.approx(3, rel=0.25)


def test_an_idle_knob_is_blamed_about_once_in_twenty():
    rng = np.random.default_rng(0)
    trials = [knob_levels(regimes(rng, lambda recipe: 1), KNOBS) for _ in range(300)]
    for knob in KNOBS:
        blamed = np.mean([any(level.shown_worse for level in found[knob]) for found in trials])
        assert 0.01 < blamed < 0.08


def test_a_variants_effect_is_not_shared_with_the_knob_that_only_it_has():
    worse = regimes(np.random.default_rng(0), lambda recipe: 1 + 2 * (recipe["variant"] == "smile"))
    mine, smile = knob_levels(worse, KNOBS)["variant"]
    assert (mine.times_best, smile.times_best) == (1, pytest.approx(3, rel=0.15))
