"""The critics that read a learner's training points as a set."""

import numpy as np
import pytest
import torch

from studyrun.estimators.auto import sets
from studyrun.estimators.parts import Batch
from studyrun.estimators.recipe import Recipe
from studyrun.estimators.set_critics import DeepSets, Sorted
from studyrun.tasks.given import GivenLearner

ROWS, POINTS, COLUMNS, WEIGHTS = 6, 5, 3, 2


def scores(kind, x, y, masked):
    """Of (rows, ...) arrays, by a critic with seeded random weights: (rows, rows) by partner."""
    task = GivenLearner(point_columns=COLUMNS, exchangeable=True, masked=masked)
    critic = kind(Recipe(width=8, depth=1).on(task))
    x, y = (torch.tensor(side.reshape(1, ROWS, -1)) for side in (x, y))
    rng = np.random.default_rng(0)
    initial = critic.initial(x.shape[-1], y.shape[-1], rng)
    weights = [torch.tensor(rng.normal(0, 0.5, (1, *each.shape))) for each in initial]
    return critic(weights, Batch(x, y, torch.arange(ROWS).expand(1, ROWS, ROWS), task))[0].numpy()


@pytest.mark.parametrize("kind", [Sorted, DeepSets])
def test_a_score_depends_on_the_points_and_not_on_their_order(kind):
    rng = np.random.default_rng(1)
    points, w = rng.normal(size=(ROWS, POINTS, COLUMNS)), rng.normal(size=(ROWS, WEIGHTS))
    shuffled = np.array([rng.permutation(each) for each in points])
    found = scores(kind, points, w, masked=False)
    assert scores(kind, shuffled, w, masked=False) == pytest.approx(found)
    assert np.ptp(found, axis=1).min() > 0.01


@pytest.mark.parametrize(("kind", "notices"), [(Sorted, False), (DeepSets, True)])
def test_only_deep_sets_keeps_a_points_columns_together(kind, notices):
    rng = np.random.default_rng(2)
    points, w = rng.normal(size=(ROWS, POINTS, COLUMNS)), rng.normal(size=(ROWS, WEIGHTS))
    found, parted = (
        scores(kind, x, w, masked=False) for x in (points, rng.permuted(points, axis=1))
    )
    assert np.allclose(found, parted) != notices


@pytest.mark.parametrize("kind", [Sorted, DeepSets])
def test_a_mask_scores_as_the_points_that_it_selects_from_the_rows_own_supersample(kind):
    rng = np.random.default_rng(3)
    plus, minus = rng.normal(size=(2, ROWS, POINTS, COLUMNS))
    masks, w = rng.choice([-1.0, 1.0], (ROWS, POINTS)), rng.normal(size=(ROWS, WEIGHTS))
    y = np.hstack([w, plus.reshape(ROWS, -1), minus.reshape(ROWS, -1)])
    found = scores(kind, masks, y, masked=True)
    for row in range(ROWS):
        selected = np.where(masks[..., None] > 0, plus[row], minus[row])
        # Up to a term of W and the supersample, which no mask changes.
        assert np.ptp(found[row] - scores(kind, selected, w, masked=False)[row]) < 1e-9


@pytest.mark.parametrize("kind", [Sorted, DeepSets])
def test_autos_shortcut_over_masks_agrees_with_scoring_each_training_set(kind):
    critic = kind(Recipe(width=8, depth=1).on(GivenLearner(point_columns=COLUMNS)))
    rng = np.random.default_rng(4)
    initial = critic.initial(POINTS * COLUMNS, WEIGHTS, rng)
    weights = [torch.tensor(rng.normal(0, 0.5, (1, *each.shape))) for each in initial]
    selected, ghost = torch.tensor(rng.normal(size=(2, ROWS, POINTS * COLUMNS)))
    w = torch.tensor(rng.normal(size=(ROWS, WEIGHTS)))
    swaps = torch.tensor(rng.random((4, POINTS)) < 0.5)
    masked = ghost[:, None].where(swaps.repeat_interleave(COLUMNS, 1), selected[:, None])
    expected = sets._scores(critic, weights, masked, w[:, None])[:, 0]
    apart = sets._scores_by_mask(critic, weights, selected, ghost, w, swaps) - expected
    assert apart.allclose(apart[:, :1].expand_as(apart))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_cmis_score_is_the_stated_formula(dtype):
    task = GivenLearner(point_columns=1, exchangeable=True, masked=True)
    critic, rng = (
        Sorted(Recipe(width=8, depth=1, activation="relu").on(task)),
        np.random.default_rng(5),
    )
    initial = critic.initial(POINTS, WEIGHTS + 2 * POINTS, rng)
    weights = [rng.normal(0, 0.5, each.shape) for each in initial]
    (p, q), of_w, of_set = np.exp(weights[0]), *weights[1:3]

    def map_and_term(values, linear, first, first_bias, last, last_bias):
        [outputs] = np.maximum(values @ first + first_bias, 0) @ last + last_bias
        return values @ linear + outputs[:-1], outputs[-1]

    def expected(w, plus, minus, mask):
        sets = np.where(mask, plus, minus), plus, minus
        (m, a), *halves = (map_and_term(np.sort(each), of_set, *weights[3:7]) for each in sets)
        v, b = map_and_term(w, of_w, *weights[7:])
        centre = (halves[0][0] + halves[1][0]) / 2
        return a + b - p @ (v - m) ** 2 / 2 + q @ (v - centre) ** 2 / 2

    w, (plus, minus) = rng.normal(size=(ROWS, WEIGHTS)), rng.normal(size=(2, ROWS, POINTS))
    masks = rng.random((ROWS, POINTS)) < 0.5
    x, y, *stacked = (
        torch.tensor(each[None], dtype=dtype)
        for each in (2.0 * masks - 1, np.hstack([w, plus, minus]), *weights)
    )
    found = critic(stacked, Batch(x, y, torch.arange(ROWS).expand(1, ROWS, ROWS), task))
    rows = zip(w, plus, minus, strict=True)
    wanted = np.array([[expected(*row, mask) for mask in masks] for row in rows])
    assert found[0].numpy() == pytest.approx(wanted, abs=1e-3)
