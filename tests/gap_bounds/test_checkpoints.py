from dataclasses import replace

import numpy as np
import pytest

import studyrun
from studyrun.gap_bounds.assessment import assess
from studyrun.generalization import Learner
from studyrun.generalization.checkpoints import at_checkpoint, run_checkpoints
from studyrun.generalization.supersamples import Design, run_fit, run_fits

STEPS = 1, 3, 10
DESIGN = Design(n=5)


def descend(z, rng):
    """Gradient descent on the mean, in place. After t steps, w = (1 − 2⁻ᵗ)·mean."""
    w = np.zeros(1)
    for step in range(1, STEPS[-1] + 1):
        w += (z.mean() - w) / 2
        if step in STEPS:
            yield w


LEARNER = Learner(
    lambda count, rng: rng.normal(size=count),
    descend,
    lambda w, z: (w - z) ** 2,
    weights=lambda w: w,
    checkpoints=STEPS,
)


def test_each_checkpoint_gets_its_own_gap_from_one_training(tmp_path, monkeypatch):
    monkeypatch.setattr("studyrun.gap_bounds.run.mirror", lambda *arguments: False)  # for speed
    log = tmp_path / "trainings.txt"

    def fit(z, rng):
        with log.open("a") as trainings:
            trainings.write(".")
        return descend(z, rng)

    for _ in range(2):  # the second finds all its fits stored
        results = studyrun.bounds(
            replace(LEARNER, fit=fit), n=5, fits=200, indices=0, in_process=True, out=tmp_path
        )
    assert len(log.read_text()) == 200
    assert [result.settings for result in results] == [{"checkpoint": step} for step in STEPS]
    for step, result in zip(STEPS, results, strict=True):
        assert result.gap.low < (1 - 0.5**step) * 2 / 5 < result.gap.high < 2 * result.quoted
    assert "against checkpoint" in results[0].report.read_text()


def test_the_brackets_of_all_checkpoints_share_their_trainings():
    trainings = []

    def fit(z, rng):
        trainings.append(1)
        return descend(z, rng)

    noisy = replace(LEARNER, fit=fit, loss_range=(0, np.inf), output_noise=0.2, refits=2000)
    for index, step in enumerate(STEPS):
        learner = at_checkpoint(noisy, index)
        found = assess(learner, run_fits(learner, DESIGN, 20), indices=0)["MI"].information
        exact = 0.5 * np.log1p((1 - 0.5**step) ** 2 / 5 / 0.2**2)
        assert found.value == pytest.approx(exact, abs=0.12)
    assert len(trainings) < 1.2 * noisy.refits


def test_a_model_that_cannot_change_may_be_given_again():
    best = (0, 0.5)
    learner = replace(LEARNER, fit=lambda z, rng: [best] * 3, loss=lambda w, z: z > w[1])
    assert len(run_checkpoints(learner, DESIGN, 0)) == 3


def test_a_checkpoint_alone_is_as_it_is_among_the_others():
    noisy = replace(LEARNER, output_noise=0.1)
    for index, together in enumerate(run_checkpoints(noisy, DESIGN, 3)):
        alone = run_fit(at_checkpoint(noisy, index), DESIGN, 3)
        assert (alone.losses == together.losses).all()


def test_output_noise_is_unrelated_to_the_trainings_own_draws():
    def fit(z, rng):
        return [np.zeros(1), rng.normal(size=1)]

    learner = replace(LEARNER, fit=fit, checkpoints=[1, 2], output_noise=1.0)
    weights = [run_checkpoints(learner, DESIGN, number)[1].weights for number in range(300)]
    assert np.var(weights) == pytest.approx(2, rel=0.25)


def diverge(z, rng):
    yield z[:1]
    raise ArithmeticError("too far")


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda z, rng: z.mean(), "each of the 3 checkpoints, in order, got one float64"),
        (lambda z, rng: {1.0, 2.0, 3.0}, "got one set"),
        (lambda z, rng: [1.0, 2.0], "got 2"),
        (lambda z, rng: iter(rng.random, None), "got more"),
        (lambda z, rng: list(descend(z, rng)), "one object for several checkpoints"),
        (lambda z, rng: (lambda: w for w in descend(z, rng)), "cannot be copied"),  # noqa: B023
        (diverge, r"\): fit raised ArithmeticError at test_checkpoints.py"),
    ],
)
def test_a_fit_that_does_not_give_its_checkpoints_is_told_how(fit, message):
    with pytest.raises(studyrun.UsageError, match=message):
        run_checkpoints(replace(LEARNER, fit=fit), DESIGN, 0)


@pytest.mark.parametrize("checkpoints", [3, [], [2, 1], [1, 1], ["first"]])
def test_checkpoints_must_rise(checkpoints):
    with pytest.raises(studyrun.UsageError, match="rising numbers"):
        replace(LEARNER, checkpoints=checkpoints)
