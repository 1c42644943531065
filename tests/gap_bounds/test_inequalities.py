"""The counts and the forms, against closed forms and plain recomputation."""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import special, stats
from sklearn.metrics import mutual_info_score

from studyrun.gap_bounds.quoting import distribution_free_limit, skew_corrected_limit
from studyrun.generalization import Learner, contingency
from studyrun.generalization.contingency import Rounding, Strata
from studyrun.generalization.inequalities import SECOND_MOMENT, authors_plug_in, binary_kl, kl_gap
from studyrun.generalization.shipped import Logistic, Ridge
from studyrun.generalization.supersamples import (
    Design,
    Fits,
    SupersampleFit,
    run_fits,
    selected_and_ghost,
)

quick = settings(derandomize=True, deadline=None, database=None, max_examples=40)
UNIT = Learner(len, len, len, loss_range=(0, 1))
LOSS = st.floats(0, 1, allow_subnormal=False, width=32)


def fits_of(losses, mask, masks=1):
    unused = [np.empty(0)] * 6
    fits = [SupersampleFit(row, pairs, *unused) for row, pairs in zip(mask, losses, strict=True)]
    return Fits.of(Design(mask.shape[1], masks), fits)


@quick
@given(arrays(float, 30, elements=st.floats(0, 1e12, allow_subnormal=False)))
def test_rounding_has_no_bias(values):
    rounding = Rounding.of(values)
    below, above = rounding.levels[rounding.below], rounding.levels[rounding.below + 1]
    assert ((rounding.up >= 0) & (rounding.up <= 1)).all()
    assert below + rounding.up * (above - below) == pytest.approx(values)


@quick
@given(
    arrays(float, (12, 3, 2), elements=LOSS), arrays(bool, (12, 3)), st.sampled_from(list(Strata))
)
def test_no_bound_is_under_the_gap_of_its_own_fits(losses, mask, strata):
    fits = fits_of(losses, mask, masks=4)
    selected, ghost = selected_and_ghost(losses, mask)
    gap = (ghost - selected).mean()
    both = contingency.both_losses(fits, strata).read(mask)
    assert both.training_loss == pytest.approx(selected.mean())
    assert binary_kl(UNIT).bound(both) >= gap - 1e-7
    for reading in both, contingency.loss_difference(fits, strata).read(mask):
        assert SECOND_MOMENT.bound(reading) >= abs(gap) - 1e-7


def test_a_zero_one_loss_gives_the_closed_form():
    rng = np.random.default_rng(0)
    losses, mask = (rng.random((50, 8, 2)) < 0.3).astype(float), rng.random((50, 8)) < 0.5
    losses[mask & (rng.random((50, 8)) < 0.6), 0] = 0
    selected, ghost = selected_and_ghost(losses, mask)
    up, down = (ghost > selected).mean(), (ghost < selected).mean()
    reading = contingency.loss_difference(fits_of(losses, mask), Strata.POOLED).read(mask)
    information = (up + down) * (math.log(2) - stats.entropy([up, down]))
    assert reading.mean_information == pytest.approx(information)
    assert SECOND_MOMENT.bound(reading) == pytest.approx(math.sqrt(2 * (up + down) * information))


def test_continuous_differences_match_a_count_by_hand():
    fits = run_fits(Ridge(dimension=3).learner(), Design(8), 40)
    selected, ghost = selected_and_ghost(fits.losses, fits.mask)
    differences = (ghost - selected).ravel()
    levels = Rounding.of(np.append(np.abs(differences), 0 * differences)).levels
    mass = defaultdict(float)
    for difference in differences:
        for level, corner in zip(levels, np.eye(len(levels)), strict=True):
            share = np.interp(abs(difference), levels, corner)
            mass[math.copysign(level, difference)] += share / len(differences)
    information = sum(special.rel_entr(p, (p + mass.get(-d, 0)) / 2) for d, p in mass.items())
    reading = contingency.loss_difference(fits, Strata.POOLED).read(fits.mask)
    assert reading.mean_information == pytest.approx(information)
    assert reading.moment == pytest.approx(sum(p * d**2 for d, p in mass.items()))


def test_the_authors_plug_in_matches_scikit_learn():
    fits = run_fits(Logistic().learner(), Design(6, masks=12), 60)
    pairs = (fits.predictions @ [2, 1]).astype(int).reshape(5, 12, 6)
    mask = fits.mask.reshape(5, 12, 6)
    roots = [
        math.sqrt(2 * mutual_info_score(mask[s, :, i], pairs[s, :, i])) for s, i in np.ndindex(5, 6)
    ]
    reading = contingency.both_predictions(fits, Strata.SUPERSAMPLE_AND_INDEX).read(fits.mask)
    assert authors_plug_in(UNIT).bound(reading) == pytest.approx(np.mean(roots), abs=1e-6)


@pytest.mark.parametrize("strata", list(Strata))
def test_the_counted_informations_are_ordered(strata):
    fits = run_fits(Logistic().learner(), Design(10, masks=10), 100)
    counts = contingency.loss_difference, contingency.both_losses, contingency.both_predictions
    found = [count(fits, strata).read(fits.mask).mean_information for count in counts]
    assert 0 < found[0] <= found[1] + 1e-12 <= found[2] + 2e-12 < math.log(2)


def test_leaving_out_a_group_is_counting_without_it():
    fits = run_fits(Logistic().learner(), Design(5, masks=3), 30)
    rest = replace(fits, mask=fits.mask[3:], losses=fits.losses[3:])
    for strata in Strata:
        without = contingency.both_losses(fits, strata).left_out(fits.mask)[0]
        expected = contingency.both_losses(rest, strata).read(rest.mask)
        assert SECOND_MOMENT.bound(without) == pytest.approx(SECOND_MOMENT.bound(expected))


@quick
@given(st.floats(0, 1), st.floats(0, 1))
def test_the_kl_form_inverts_the_divergence(training, information):
    gap = kl_gap(training, information)
    middle = training + gap / 2
    divergence = stats.entropy([training, 1 - training], [middle, 1 - middle])
    assert 0 <= gap <= 1 - training
    assert gap == 1 - training or divergence == pytest.approx(information, abs=1e-8)


def test_the_kl_form_of_an_interpolator():
    assert kl_gap(0, 0.1) == pytest.approx(2 * (1 - math.exp(-0.1)))


def test_the_distribution_free_limit_covers_rare_events_exactly():
    counts = np.arange(41)
    limits = np.array([distribution_free_limit(1.0 * (counts[:40] < k), 1) for k in counts])
    for chance in np.geomspace(0.002, 0.99, 60):
        assert stats.binom.pmf(counts, 40, chance)[limits >= chance].sum() >= 0.95
    assert limits[0] < 1.5 * stats.beta.ppf(0.95, 1, 40)  # Clopper and Pearson's


def test_the_correction_for_skew_restores_coverage():
    draws = np.random.default_rng(0).exponential(size=(3000, 50))
    student = draws.mean(1) + stats.t.ppf(0.95, 49) * stats.sem(draws, axis=1)
    assert np.mean(student >= 1) < 0.925
    assert np.mean([skew_corrected_limit(row) >= 1 for row in draws]) > 0.93
