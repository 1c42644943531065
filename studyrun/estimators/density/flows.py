"""A normalising flow for each side, trained so that the two outputs are jointly Student."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from studyrun.estimators.density.maps import Mapped
from studyrun.estimators.time_limit import out_of_time
from studyrun.estimators.training.optimiser import Optimiser

if TYPE_CHECKING:
    from studyrun.estimators.recipe import Recipe

# All chosen by trial.
_ROWS_A_COLUMN, _FEWEST_ROWS = 8, 256  # of a batch, whose scatter matrix is the joint model's
_FREEDOM = 8.0  # heavy tails keep the rows that a flow does not fit yet from steering it
_WARM_UP = 50  # steps
_CHECKS = (0.04, 0.12, 0.25, 0.5, 1.0)  # the shares of its steps after which it is judged


class _Flow(nn.Module):
    """Affine couplings (Dinh, Sohl-Dickstein and Bengio, 2017), with a rotation before each."""

    def __init__(self, columns: int, layers: int, width: int) -> None:
        super().__init__()
        layers = layers if columns > 1 else 0
        self.kept = (columns + 1) // 2
        self.rotations = torch.linalg.qr(torch.randn(layers, columns, columns)).Q
        self.networks = nn.ModuleList()
        for _ in range(layers):
            last = nn.Linear(width, 2 * (columns - self.kept))
            for weight in last.parameters():
                nn.init.zeros_(weight)  # so the flow starts as a rotation
            hidden = nn.Linear(self.kept, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU()
            self.networks.append(nn.Sequential(*hidden, last))

    def forward(self, points: Tensor) -> tuple[Tensor, Tensor]:
        log_scales = [points[:, :0]]
        for rotation, network in zip(self.rotations, self.networks, strict=True):
            kept, moved = (points @ rotation).tensor_split([self.kept], 1)
            shift, log_scale = network(kept).chunk(2, 1)
            log_scales.append(log_scale.tanh())
            points = torch.cat([kept, torch.addcmul(shift, moved, log_scales[-1].exp())], 1)
        return points, torch.cat(log_scales, 1).sum(1)


def flowed(
    sides: tuple[Mapped, Mapped], learned: int, knobs: Recipe, rng: np.random.Generator
) -> Iterator[tuple[float, Mapped, Mapped]]:
    """Train a flow on top of each side's map, by Adam with a rate that falls along a cosine.

    Args:
        sides: x and y.
        learned: How many of the first rows to train on.
        knobs: A recipe whose method is `density`.
        rng: Of the initial weights and the batches.

    Yields:
        A few times along the way: the share of the steps that is done, and x and y after the flows.
    """
    layers, width, steps = knobs.flow_layers, knobs.flow_width, knobs.flow_steps
    x, y = (side.points.float() for side in sides)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        flows = nn.ModuleList(_Flow(side.shape[1], layers, width) for side in (x, y))
    if not (weights := list(flows.parameters())):
        return
    # The trainer's Adam, since torch's own class takes seconds to import its compiler.
    training = knobs.replace(method="neural", learning_rate=knobs.flow_rate)
    optimiser = Optimiser(weights, [False] * len(weights), training)
    for parameter, trained in zip(weights, optimiser.weights, strict=True):
        parameter.data = trained  # so that the flows see each step
    batch = min(learned, max(_FEWEST_ROWS, _ROWS_A_COLUMN * (x.shape[1] + y.shape[1])))
    checks = {round(share * steps) for share in _CHECKS}
    for step in range(1, steps + 1):
        schedule = min(step / _WARM_UP, (1 + math.cos(math.pi * step / steps)) / 2)
        optimiser.set_rate(schedule)
        rows = torch.from_numpy(rng.choice(learned, batch, replace=False))
        (u, of_u), (v, of_v) = flows[0](x[rows]), flows[1](y[rows])
        loss = _student_loss(torch.cat([u, v], 1)) - (of_u + of_v).mean()
        if not loss.isfinite():
            return
        gradients = torch.autograd.grad(loss, weights)
        # Clipped to a norm of 1, since a row that a flow throws far gives a huge gradient.
        norm = nn.utils.get_total_norm(gradients).clamp(min=1)
        optimiser.step([gradient / norm for gradient in gradients])
        if (stopped := out_of_time()) or step in checks:
            yield step / steps, _through(flows[0], sides[0]), _through(flows[1], sides[1])
        if stopped:
            return


def _student_loss(points: Tensor) -> Tensor:
    """Minus the mean log likelihood, with the location and the scatter matrix fitted to these rows.

    Gradient steps could not keep up with a scatter matrix as thin as high information makes it.
    """
    points = points.double()
    columns, weights = points.shape[1], torch.ones_like(points[:, :1])
    for _ in range(2):
        centred = points - (weights * points).sum(0) / weights.sum()
        root = torch.linalg.cholesky_ex((weights * centred).T @ centred / weights.sum()).L
        radii = torch.linalg.solve_triangular(root, centred.T, upper=False).square().sum(0)
        weights = 1 / (_FREEDOM + radii.detach()[:, None])
    log_volume = root.diagonal().log().sum()
    loss: Tensor = log_volume + (_FREEDOM + columns) / 2 * (radii / _FREEDOM).log1p().mean()
    return loss


@torch.no_grad()
def _through(flow: nn.Module, side: Mapped) -> Mapped:
    points, log_jacobian = (each.double() for each in flow(side.points.float()))
    middle, scales = points.median(0).values, points.std(0)
    log_jacobian = side.log_jacobian + log_jacobian - scales.log().sum()
    return Mapped((points - middle) / scales, log_jacobian, "flows")
