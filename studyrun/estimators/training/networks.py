"""Networks as functions of stacked weights: the first axis of every tensor is the fit."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from studyrun.lazy import torch
from studyrun.tasks.base import LOG_2PI, Array

if TYPE_CHECKING:
    from torch import Tensor


def _elu(hidden: Tensor) -> Tensor:
    if torch.compiler.is_compiling():  # the compiler cannot follow ours, and fuses torch's
        return torch.nn.functional.elu(hidden)
    from studyrun.estimators.training.elu import elu_  # which imports torch at once

    return elu_(hidden)


# In place where they can be, so that the backward pass takes no second exponential.
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "elu": _elu,
    "relu": lambda hidden: hidden.relu_(),
    "silu": lambda hidden: torch.nn.functional.silu(hidden),
}

# Rows that need no gradient go through in pieces that stay in a core's cache.
_CACHED_VALUES = 2**18
_FEWEST_ROWS = 64


@dataclass(frozen=True)
class Mlp:
    """A multilayer perceptron's shape. `initial` draws weights for it, and calling it uses them."""

    width: int
    depth: int
    activation: str
    embedding: int = 32  # the outputs of a network whose critic compares x and y in them
    mixed: bool = False  # whether the layers between the first and the last use bfloat16

    def initial(self, inputs: int, outputs: int, rng: np.random.Generator) -> list[Array]:
        """Draw one fit's initial weight matrices and biases, as `torch.nn.Linear` would."""
        return [
            rng.uniform(-(fan_in**-0.5), fan_in**-0.5, (rows, fan_out))
            for fan_in, fan_out in pairwise([inputs, *[self.width] * self.depth, outputs])
            for rows in (fan_in, 1)
        ]

    def __call__(self, weights: Sequence[Tensor], inputs: Tensor) -> Tensor:
        """(fits, ..., inputs) → (fits, ..., outputs)."""
        rows = inputs.flatten(1, -2)
        layers = list(zip(weights[::2], weights[1::2], strict=True))
        if self.mixed and rows.dtype == torch.float32:
            layers[1:-1] = [(matrix.bfloat16(), bias.bfloat16()) for matrix, bias in layers[1:-1]]
        step = max(_FEWEST_ROWS, _CACHED_VALUES // (len(rows) * self.width))
        if torch.is_grad_enabled() or not rows.is_cpu or rows.shape[1] <= step:
            outputs = self._through(layers, rows)
        else:
            outputs = torch.cat(
                [self._through(layers, piece) for piece in torch.split(rows, step, 1)], 1
            )
        return outputs.view(*inputs.shape[:-1], -1)

    def transposed(self, weights: Sequence[Tensor], inputs: Tensor) -> Tensor:
        """The same network with the rows last: (fits, inputs, rows) → (fits, outputs, rows).

        A CPU vectorises along the last axis. So where a network and the formula after it have
        few columns, they are up to twice as fast this way round.
        """
        *inner, (last, last_bias) = zip(weights[::2], weights[1::2], strict=True)
        for matrix, bias in inner:
            inputs = ACTIVATIONS[self.activation](bias.mT.baddbmm(matrix.mT, inputs))
        return last_bias.mT.baddbmm(last.mT, inputs)

    def _through(self, layers: Sequence[tuple[Tensor, Tensor]], hidden: Tensor) -> Tensor:
        """The first and the last layer keep full precision, since they meet the data and scores."""
        *inner, (last, last_bias) = layers
        precision = inner[-1][0].dtype
        for matrix, bias in inner:
            hidden = ACTIVATIONS[self.activation](bias.baddbmm(hidden, matrix).to(precision))
        if last.shape[-1] == 1 < len(last):  # a stack of products with one column is slow
            return (hidden * last.mT).sum(-1, keepdim=True) + last_bias
        return last_bias.baddbmm(hidden.to(last.dtype), last)


def initial_whitener(columns: int) -> Array:
    """Return the `whitener` with which `whitened_log_density` is a standard Gaussian's."""
    return np.zeros((columns, columns))


def whitened_log_density(whitener: Tensor, residual: Tensor) -> Tensor:
    """Return the log density of residuals under a zero-mean Gaussian with a full covariance.

    Args:
        whitener: (fits, columns, columns). Its upper triangle is a Cholesky factor of the precision
            matrix, with the diagonal stored as logarithms.
        residual: (fits, rows, columns). The result has shape (fits, rows).
    """
    log_scales = whitener.diagonal(dim1=1, dim2=2)
    white = residual @ (whitener.triu(1) + log_scales.exp().diag_embed())
    return log_scales.sum(-1, keepdim=True) - 0.5 * (white.square() + LOG_2PI).sum(-1)
