"""Every registered variant, critic and task, against what it declares."""

import math
from dataclasses import MISSING, fields

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from studyrun.errors import UsageError
from studyrun.estimators import critics
from studyrun.estimators.estimator import Sample
from studyrun.estimators.preprocessing import normal_scores
from studyrun.estimators.recipe import Recipe
from studyrun.estimators.replicates import measure
from studyrun.estimators.training.batches import StackedRows
from studyrun.estimators.training.knobs import parts_of
from studyrun.estimators.variants import VARIANTS, Kind, Scores, baselines
from studyrun.tasks import TASKS, CorrelatedGaussian, GaussianMean, Need
from studyrun.tasks.cell import Cell

TRUTH = 0.5
TASK = CorrelatedGaussian(dimension=1, information=TRUTH)
RHO = math.sqrt(1 - math.exp(-2 * TRUTH))
NOISE = 0.015  # three standard errors at these sizes
SMALL_NETWORK = Recipe(width=4, depth=1)
# A task's required setting takes the first of these that its rule allows.
PLAUSIBLE = (0.5, 2, "mi", "label", False)

every_variant = pytest.mark.parametrize("name", VARIANTS)


def task_for(critic):
    needs = critics.CRITICS[critic].needs
    return GaussianMean("cmi" if Need.SELECTION in needs else "mi", 3, 0.4) if needs else TASK


def log_normal(values, mean=0.0, variance=1.0):
    return (-0.5 * ((values - mean) ** 2 / variance + math.log(2 * math.pi * variance))).sum(-1)


def readout(name, negatives, offset=0.0, distortion=1.0):
    """With every learned part set to its optimum, or to a distortion of it."""
    recipe = Recipe(variant=name, clip=50)
    x, y = (torch.tensor(side)[None] for side in TASK.sample(30_000, np.random.default_rng(0)))
    rows = StackedRows(x, y, TASK, "derangement", [])

    def learned(part, batch):
        xs, ys = batch.pick(batch.x), batch.y[:, :, None]
        decoder = log_normal(xs, RHO * ys, (1 - RHO**2) * distortion)
        pmi = log_normal(xs, RHO * ys, 1 - RHO**2) - log_normal(xs)
        return {
            critics.Joint: distortion * pmi + offset,
            critics.Decoder: decoder,
            baselines.Unnormalised: (distortion - 1) * batch.y.sin().sum(-1),
            baselines.MarginalY: log_normal(batch.y, variance=1 + 3 * abs(distortion - 1)),
            baselines.MarginalX: log_normal(batch.x, variance=distortion**4),
        }.get(part)

    def scored(batch):
        own, *baseline = (
            part(None)([], batch) if (value := learned(part, batch)) is None else value
            for part in parts_of(recipe)
        )
        return own[..., 0], own[..., 1:], baseline[0] if baseline else 0 * own[..., 0]

    blocks = zip(*map(scored, rows.blocks(negatives)), strict=True)
    return VARIANTS[name].readout(Scores(*(torch.cat(b, 1) for b in blocks)), recipe).item()


@every_variant
def test_tight_at_the_optimal_critic_given_enough_negatives(name):
    offset = 1 if name == "nwj" else 0
    assert readout(name, 100, offset) == pytest.approx(TRUTH, abs=NOISE + 0.01)


@every_variant
def test_on_its_declared_side_with_any_other_critic(name):
    found = [
        readout(name, negatives, offset, distortion)
        for negatives in (2, 8)
        for offset, distortion in [(0, 1), (-1, 0.7), (1, 1), (0.5, 1.3), (60, 1)]
    ]
    above, below = max(found) > TRUTH + NOISE, min(found) < TRUTH - NOISE
    kind = VARIANTS[name].kind
    assert above == (kind is not Kind.LOWER)
    assert below or kind is not Kind.LOWER
    assert not below or kind is not Kind.UPPER


@every_variant
@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 2**32 - 1),
    negatives=st.integers(1, 9),
    alpha=st.sampled_from([0, 0.01, 0.5, 1]),
    ideal=st.booleans(),
)
def test_finite_at_scores_of_100_and_under_its_ceiling(name, seed, negatives, alpha, ideal):
    variant, recipe = VARIANTS[name], Recipe(variant=name, alpha=alpha)
    values = np.random.default_rng(seed).choice([-100.0, 0.0, 100.0], (3, 4, negatives + 2))
    if ideal:
        values[..., 0], values[..., 1], values[..., 2:] = 100, 0, -100
    values = torch.tensor(values, requires_grad=True)
    scores = Scores(values[..., 0], values[..., 2:], values[..., 1] * bool(variant.baseline))
    if variant.update:
        scores = scores._replace(state=variant.update(scores, recipe).detach())
    found, loss = variant.readout(scores, recipe), variant.training_loss(scores, recipe)
    assert found.isfinite().all()
    assert loss.isfinite().all()
    assert torch.autograd.grad(loss.sum(), values)[0].isfinite().all()
    ceiling = variant.ceiling(recipe, negatives)
    assert (found <= ceiling + 1e-9).all()
    if ideal and math.isfinite(ceiling) and alpha < 1:
        assert found.tolist() == pytest.approx([ceiling] * 3)


@pytest.mark.parametrize(
    ("name", "critic"),
    [
        *((name, "joint") for name in VARIANTS),
        *(("infonce", critic) for critic in critics.CRITICS if critic != "joint"),
        ("demi", "separable"),
    ],
)
def test_the_trainer_brings_it_near_the_truth(name, critic):
    small = {"width": 16, "depth": 2, "learning_rate": 0.01, "negatives": 15, "max_epochs": 40}
    recipe = Recipe(variant=name, critic=critic, clip=5, protocol="split", **small)
    if Need.EXCHANGEABLE in critics.CRITICS[critic].needs:  # they have a scale to learn
        recipe = recipe.replace(preprocess="standardise", learning_rate=0.03)
    task = task_for(critic)
    found = measure(Cell("example", task, 2000), recipe, 3, device="cpu")
    assert np.mean(found.estimates) == pytest.approx(task.truth().value, abs=0.1)


@pytest.mark.parametrize("name", critics.CRITICS)
def test_a_critic_scores_each_fit_of_a_stack_as_it_would_alone(name):
    rng, task, critic = (
        np.random.default_rng(0),
        task_for(name),
        critics.CRITICS[name](SMALL_NETWORK),
    )
    draws = [task.sample(40, rng) for _ in range(3)]
    x, y = (torch.tensor(np.stack(side)) for side in zip(*draws, strict=True))
    starts = [critic.initial(x.shape[-1], y.shape[-1], rng) for _ in draws]

    def scores(fits):
        weights = [torch.tensor(np.stack(own)[fits]) for own in zip(*starts, strict=True)]
        critic.warm_start(weights, x[fits], y[fits])
        [batch] = StackedRows(x[fits], y[fits], task, "derangement", []).blocks(5)
        return critic(weights, batch)

    together = scores([0, 1, 2])
    assert together.shape == (3, 40, 1 + 5)
    assert torch.allclose(together[1:2], scores([1]))


@every_variant
def test_a_task_that_cannot_serve_it_is_refused_with_the_reason(name):
    recipe = Recipe(variant=name)
    cmi = {"task": "gaussian-mean", "quantity": "cmi", "n": 3, "noise": 0.1, "samples": 100}
    if needs := {need for part in parts_of(recipe) for need in part.needs}:
        with pytest.raises(UsageError) as refusal:
            recipe.lay_out(Cell.from_table(cmi))
        assert all(need.value in str(refusal.value) for need in needs)
    else:
        assert recipe.lay_out(Cell.from_table(cmi)).rows == 100


@pytest.mark.parametrize("negatives", [1, 30])
def test_the_separable_critic_is_an_inner_product_by_either_route(negatives):
    rng, recipe = np.random.default_rng(0), SMALL_NETWORK
    x, y = (torch.tensor(side)[None] for side in TASK.sample(100, rng))
    [batch] = StackedRows(x, y, TASK, "derangement", []).blocks(negatives)
    critic = critics.Separable(recipe)
    weights = [torch.tensor(weight)[None] for weight in critic.initial(1, 1, rng)]
    g, h = critic.mlp(weights[:4], x)[0], critic.mlp(weights[4:], y)[0]
    expected = torch.stack([(g.roll(-shift, 0) * h).sum(1) for shift in range(1 + negatives)], 1)
    assert torch.allclose(critic(weights, batch)[0], expected)


def test_fitted_densities_integrate_to_one_at_any_weights():
    rng, recipe = np.random.default_rng(0), SMALL_NETWORK
    axis = torch.linspace(-25, 25, 700, dtype=torch.float64)
    grid = torch.cartesian_prod(axis, axis)[None]
    rows = StackedRows(grid, torch.ones_like(grid), TASK, "derangement", [])
    for part in critics.Decoder(recipe), baselines.MarginalX(recipe):
        weights = [torch.tensor(rng.normal(0, 0.2, w.shape))[None] for w in part.initial(2, 2, rng)]
        mass = sum(part(weights, batch).exp().sum() for batch in rows.blocks(0))
        assert (mass * (axis[1] - axis[0]) ** 2).item() == pytest.approx(1, abs=2e-3)


@pytest.fixture(params=TASKS)
def task(request):
    kind = TASKS[request.param]

    def plausible(item):
        rule = item.metadata.get("rule")
        allowed = [value for value in PLAUSIBLE if not rule or rule.holds(value)]
        assert allowed, f"give {item.name} a default, or add a value for it to PLAUSIBLE"
        return allowed[0]

    required = [item for item in fields(kind) if item.default is MISSING]
    return kind(**{item.name: plausible(item) for item in required}).stages()[0]


def test_a_task_draws_finite_rows_from_its_generator_alone(task):
    first, again, other = (task.sample(30, np.random.default_rng(seed)) for seed in (0, 0, 1))
    assert all(side.ndim == 2 and len(side) == 30 and np.isfinite(side).all() for side in first)
    assert np.array_equal(np.hstack(first), np.hstack(again))
    assert not np.array_equal(np.hstack(first), np.hstack(other))


def test_a_tasks_rows_hold_about_its_truth(task):
    """Loosely, so that it suits any task. A close check needs a task's own densities."""
    x, y = task.sample(4000, np.random.default_rng(0))
    truth = task.truth().value
    if Need.CONDITIONAL in task.offers:
        x, y = torch.tensor(x[:1000]), torch.tensor(y[:1000])
        given = task.log_conditional(x[None], y[:, None])
        found = (given.diagonal() - given.logsumexp(1)).mean().item() + math.log(len(x))
    else:
        found = (
            Recipe(method="ksg", neighbours=3)
            .estimate(Sample(normal_scores(x), normal_scores(y)))
            .value
        )
    assert found == pytest.approx(truth, rel=0.2, abs=0.05)
