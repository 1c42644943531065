"""Critics: functions f(x, y) that score true pairs and mismatched pairs (negatives)."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from studyrun.estimators.canonical import Canonical, gaussian_factors
from studyrun.estimators.devices import is_fast_in_bfloat16
from studyrun.estimators.knobs import Knob
from studyrun.estimators.parts import Batch, Part
from studyrun.estimators.set_critics import DeepSets, Sets, Sorted
from studyrun.estimators.training.networks import Mlp, initial_whitener, whitened_log_density
from studyrun.lazy import torch
from studyrun.registry import Registry
from studyrun.tasks import Need
from studyrun.tasks.base import Array

if TYPE_CHECKING:
    from torch import Tensor

# One layer's multiplications in a step, under which a lone fit loses more to the conversions than
# bfloat16 saves. Measured on an AMD Zen 5.
_BFLOAT16_PRODUCTS = 2_000_000


class Joint(Part):
    """A critic that is one network on x and y concatenated (MINE; Belghazi et al., 2018)."""

    knobs = (Knob("precision", "mixed", choices=["mixed", "float32", "bfloat16"]),)

    @cached_property
    def mlp(self) -> Mlp:
        recipe = self.recipe
        return Mlp(recipe.width, recipe.depth, recipe.activation, mixed=self._uses_bfloat16)

    @property
    def _uses_bfloat16(self) -> bool:
        """No clock decides it, and nor does the stack, so a seed always gives the same estimate."""
        recipe = self.recipe
        if recipe.precision != "mixed":
            return bool(recipe.precision == "bfloat16")
        if self.on_gpu:
            return False
        products = self.step_pairs * recipe.width**2
        return recipe.depth > 1 and products >= _BFLOAT16_PRODUCTS and is_fast_in_bfloat16()

    def weight_count(self, columns: int) -> int:
        return int(self.recipe.width * (columns + self.recipe.width * (self.recipe.depth - 1)))

    def initial(self, x_columns: int, y_columns: int, rng: np.random.Generator) -> list[Array]:
        return self.mlp.initial(x_columns + y_columns, 1, rng)

    def __call__(self, weights: Sequence[Tensor], batch: Batch) -> Tensor:
        x = batch.pick(batch.x)
        y = batch.y[:, :, None].expand(*x.shape[:-1], -1)
        return self.mlp(weights, torch.cat([x, y], -1)).squeeze(-1)


class Bilinear(Part):
    """The base of critics of the form g(x)·h(y), for which more negatives cost little."""

    @abstractmethod
    def embed(self, weights: Sequence[Tensor], x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Return the embeddings g(x) and h(y), each of shape (fits, rows, embedding)."""

    def __call__(self, weights: Sequence[Tensor], batch: Batch) -> Tensor:
        return batch.inner_products(*self.embed(weights, batch.x, batch.y))


class Separable(Bilinear):
    """The critic g(x)·h(y), where g and h are two networks (van den Oord et al., 2018)."""

    def initial(self, x_columns: int, y_columns: int, rng: np.random.Generator) -> list[Array]:
        return [
            *self.mlp.initial(x_columns, self.mlp.embedding, rng),
            *self.mlp.initial(y_columns, self.mlp.embedding, rng),
        ]

    def embed(self, weights: Sequence[Tensor], x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        half = len(weights) // 2
        return self.mlp(weights[:half], x), self.mlp(weights[half:], y)


class Quadratic(Bilinear):
    """A critic that models learned features u(x) and v(y) as correlated Gaussians.

    The score is their pointwise mutual information, plus a learned term of x and one of y.

    u and v are linear maps with a network added. They start as the training rows' canonical
    variates, so the networks have only to learn what is not Gaussian.
    """

    undecayed = 5
    starts_gaussian = True
    _UNUSED_ANGLE = 0.05  # of a pair of axes with no linear signal: at 0 it could not learn
    _STEEPEST_ANGLE = 5.0  # past this, float32 loses the scores in their cancelling terms

    def initial(self, x_columns: int, y_columns: int, rng: np.random.Generator) -> list[Array]:
        axes = max(self.mlp.embedding, min(x_columns, y_columns))
        return [
            np.zeros((1, axes)),
            *(np.zeros((rows, axes)) for rows in (x_columns, 1, y_columns, 1)),
            *self.mlp.initial(x_columns, axes + 1, rng),
            *self.mlp.initial(y_columns, axes + 1, rng),
        ]

    def warm_start(self, weights: Sequence[Tensor], x: Tensor, y: Tensor) -> None:
        found, angles = Canonical.of(x, y), weights[0]
        linear = found.correlations.shape[-1]
        angles[:, 0, :linear] = found.shrunk.atanh().clamp(max=self._STEEPEST_ANGLE)
        unused = angles == 0
        angles += self._UNUSED_ANGLE * unused
        starts = (found.x_mean, found.x_axes), (found.y_mean, found.y_axes)
        for (matrix, bias, *network), (mean, axes) in zip(
            self._sides(weights), starts, strict=True
        ):
            axes = axes * ~unused[..., :linear]
            matrix[..., :linear], bias[..., :linear] = axes, -mean @ axes
            for last in network[-2:]:
                last *= torch.nn.functional.pad(unused, (0, 1))

    def embed(self, weights: Sequence[Tensor], x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        variates, free = [], []
        for (matrix, bias, *network), values in zip(self._sides(weights), (x, y), strict=True):
            added, free_term = torch.split(self.mlp(network, values), matrix.shape[-1], -1)
            variates.append(bias.baddbmm(values, matrix) + added)
            free.append(free_term)
        return gaussian_factors(variates[0], variates[1], weights[0], free[0], free[1])

    @staticmethod
    def _sides(weights: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        middle = (5 + len(weights)) // 2
        return [*weights[1:3], *weights[5:middle]], [*weights[3:5], *weights[middle:]]


class Selection(Part):
    """A critic for CMI, which scores how well a selection mask explains the weights W.

    The score is −|Σ_i e(selected_i, ghost_i) − g(W)|², where the ghost is the point of pair i that
    was not trained on. e and g are each a linear map plus a network. A negative applies another
    row's mask to this row's supersample, so no two rows need share a supersample.
    """

    needs = frozenset({Need.SELECTION})
    undecayed = 4
    starts_gaussian = True
    reads_points = True
    _UNUSED_SCALE = 0.05

    def initial(self, x_columns: int, y_columns: int, rng: np.random.Generator) -> list[Array]:
        pair, size = 2 * self.task.point_columns, self.mlp.embedding
        outputs = y_columns - pair * x_columns
        networks = [self.mlp.initial(inputs, size, rng) for inputs in (pair, outputs)]
        linear = [rng.normal(0, self._UNUSED_SCALE, (inputs, size)) for inputs in (pair, outputs)]
        silent = (w * (i < len(network) - 2) for network in networks for i, w in enumerate(network))
        return [*linear, np.zeros((1, size)), np.zeros((1, size)), *silent]

    def warm_start(self, weights: Sequence[Tensor], x: Tensor, y: Tensor) -> None:
        """Initialise the first axes to the linear regression of W on the summed pairs."""
        w, pairs = self._parts(y, x.shape[-1])
        oriented = pairs.where(x[..., None] > 0, self._swapped(pairs))
        found = Canonical.of(oriented.sum(2) / x.shape[-1] ** 0.5, w)
        axes = min(self.task.point_columns, w.shape[-1], self.mlp.embedding)
        correlation = found.shrunk[:, None, :axes].clamp(self._UNUSED_SCALE, 0.9999)
        of_pairs, of_w = correlation * found.x_axes[..., :axes], found.y_axes[..., :axes]
        weights[0][..., :axes], weights[1][..., :axes] = of_pairs, of_w
        weights[2][..., :axes] = found.x_mean @ of_pairs - found.y_mean @ of_w
        weights[3][..., :axes] = -(1 - correlation.square()).log()

    def _parts(self, y: Tensor, points: int) -> tuple[Tensor, Tensor]:
        """W, and (fits, rows, points, 2 × point columns): each pair's point for +1 comes first."""
        half = points * self.task.point_columns
        w, *halves = y.tensor_split([-2 * half, -half], -1)
        return w, torch.cat([torch.unflatten(side, -1, (points, -1)) for side in halves], -1)

    def _swapped(self, pairs: Tensor) -> Tensor:
        return pairs.roll(self.task.point_columns, -1)

    def __call__(self, weights: Sequence[Tensor], batch: Batch) -> Tensor:
        of_pairs, of_w, offset, log_precision, *networks = weights
        points, half = batch.x.shape[-1], len(networks) // 2
        w, pairs = self._parts(batch.y, points)
        both_ways = torch.stack([pairs, self._swapped(pairs)], 1)
        embedded = both_ways.flatten(1, 3) @ of_pairs + self.mlp(
            networks[:half], both_ways.flatten(1, 3)
        )
        if_plus, if_minus = (embedded / (2 * points**0.5)).unflatten(1, (2, -1, points)).unbind(1)
        target = w @ of_w + offset + self.mlp(networks[half:], w) - (if_plus + if_minus).sum(2)
        summed = batch.pick(batch.x).sign() @ (if_plus - if_minus)
        squares: Tensor = (summed - target[:, :, None]).square()
        return -0.5 * (log_precision.exp()[:, None] * squares).sum(-1)


class TrueConditional(Part):
    """A critic with no weights, whose score is the task's true log density log p(y|x)."""

    needs = frozenset({Need.CONDITIONAL})

    def __call__(self, weights: Sequence[Tensor], batch: Batch) -> Tensor:
        return batch.task.log_conditional(batch.pick(batch.x), batch.y[:, :, None])


class Decoder(Part):
    """A critic whose score is a learned log density log q(x|y).

    q is a Gaussian with a full covariance, whose mean is a network of y.
    """

    needs = frozenset({Need.DENSITIES})

    def initial(self, x_columns: int, y_columns: int, rng: np.random.Generator) -> list[Array]:
        return [initial_whitener(x_columns), *self.mlp.initial(y_columns, x_columns, rng)]

    def __call__(self, weights: Sequence[Tensor], batch: Batch) -> Tensor:
        residual = batch.pick(batch.x) - self.mlp(weights[1:], batch.y)[:, :, None]
        return whitened_log_density(weights[0], residual.flatten(1, 2)).view_as(batch.partners)


# The critics that a recipe may choose. A variant that is defined by its critic names it itself.
CRITICS: Registry[type[Part]] = Registry(
    "critic",
    Part,
    {
        "joint": Joint,
        "separable": Separable,
        "quadratic": Quadratic,
        "selection": Selection,
        "sorted": Sorted,
        "deep-sets": DeepSets,
        "sets": Sets,
    },
)
