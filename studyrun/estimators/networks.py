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

# In place where they can be, so that the backward pass takes no second exponential.
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "elu": lambda hidden: torch.nn.functional.elu(hidden, inplace=True),
    "relu": lambda hidden: hidden.relu_(),
    "silu": lambda hidden: torch.nn.functional.silu(hidden),
}


@dataclass(frozen=True)
class Mlp:
    width: int
    depth: int
    activation: str
    embedding: int = 32  # the outputs of a network whose critic compares x and y in them

    def initial(self, inputs: int, outputs: int, rng: np.random.Generator) -> list[Array]:
        """One fit's matrices and biases, distributed as `torch.nn.Linear` draws them."""
        return [
            rng.uniform(-(fan_in**-0.5), fan_in**-0.5, (rows, fan_out))
            for fan_in, fan_out in pairwise([inputs, *[self.width] * self.depth, outputs])
            for rows in (fan_in, 1)
        ]

    def __call__(self, weights: Sequence[Tensor], inputs: Tensor) -> Tensor:
        """(fits, ..., inputs) → (fits, ..., outputs)."""
        hidden = inputs.flatten(1, -2)
        *hidden_layers, last = zip(weights[::2], weights[1::2], strict=True)
        for matrix, bias in hidden_layers:
            hidden = ACTIVATIONS[self.activation](bias.baddbmm(hidden, matrix))
        matrix, bias = last
        return bias.baddbmm(hidden, matrix).view(*inputs.shape[:-1], -1)


def initial_whitener(columns: int) -> Array:
    return np.zeros((columns, columns))


def whitened_log_density(whitener: Tensor, residual: Tensor) -> Tensor:
    """Of a Gaussian with a full covariance, at residuals of shape (fits, rows, columns).

    The whitener holds the Cholesky factor of the precision, with the log of its diagonal.
    """
    log_scales = whitener.diagonal(dim1=1, dim2=2)
    white = residual @ (whitener.triu(1) + log_scales.exp().diag_embed())
    return log_scales.sum(-1, keepdim=True) - 0.5 * (white.square() + LOG_2PI).sum(-1)
