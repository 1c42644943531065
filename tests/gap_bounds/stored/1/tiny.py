"""The learner of these fits: a linear classifier of one input. It fills every stored field."""

from studyrun.generalization import Learner


def draw(count, rng):
    y = rng.integers(2, size=count)
    return y - 0.5 + rng.normal(size=count), y


learner = Learner(
    draw,
    fit=lambda points, rng: points[0] @ (points[1] - 0.5) + rng.normal(0, 0.1),
    loss=lambda w, points: (w * points[0] > 0) != points[1],
    loss_range=(0, 1),
    predict=lambda w, points: w * points[0] > 0,
    weights=lambda w: w,
)
