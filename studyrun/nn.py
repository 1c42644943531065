"""A neural estimator as a torch module, for a training loop of your own."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from studyrun.errors import UsageError
from studyrun.estimators.parts import Batch
from studyrun.estimators.recipe import Recipe, load_recipe
from studyrun.estimators.training.estimator import Neural
from studyrun.estimators.training.knobs import (
    parts_of,
    readout_of,
    reported_negatives,
    variant_of,
    wanted_negatives,
)
from studyrun.estimators.training.readouts import row_terms
from studyrun.estimators.training.scoring import cyclic_partners, score
from studyrun.estimators.variants import Scores
from studyrun.settings import whole
from studyrun.tasks import Need
from studyrun.tasks.given import GivenLearner

_DEFAULT: Mapping[str, Any] = {"variant": "infonce", "critic": "separable"}
_COLUMNS = whole(1, 1_000_000)


class MutualInformation(nn.Module):
    """A critic and its variant's formulas, with the weights as ordinary parameters.

    Calling it on a batch gives the estimate, `loss` what to minimise, and `pmi` a value a row.
    A row's negatives are the rows that follow it in the batch, so shuffle the rows.

    The recipe gives the variant, the critic, the negatives and the read-out. Your loop takes the
    place of its optimiser, batch, protocol, ensemble and `debias`. Any `preprocess` is done by
    batch normalisation.

    Args:
        x_columns, y_columns: Of each side as the critic meets it, after any encoder.
        recipe: A neural recipe in any form that `studyrun.measure` takes, a guideline or advice.
            By default InfoNCE, with a separable critic.
        x_encoder, y_encoder: Modules for each side, such as a CNN. They train with the critic.
        point_columns: For a critic on sets, the columns of one training point.
        masked: For CMI. x is then a mask of ±1, and y holds W, the points for +1 and those for −1.

    Example:
        >>> information = MutualInformation(2, 2)
        >>> x = torch.randn(64, 2)
        >>> information.loss(x, x + torch.randn(64, 2)).backward()
        >>> information.pmi(x, x).shape
        torch.Size([64])
    """

    steps: Tensor  # the batches that `loss` has met in training
    carried: Tensor  # by the variant from step to step, such as MINE's moving average

    def __init__(
        self,
        x_columns: int,
        y_columns: int,
        recipe: Any = _DEFAULT,
        *,
        x_encoder: nn.Module | None = None,
        y_encoder: nn.Module | None = None,
        point_columns: int = 1,
        masked: bool = False,
    ) -> None:
        super().__init__()
        self.columns = (
            _COLUMNS.check("x_columns", x_columns),
            _COLUMNS.check("y_columns", y_columns),
        )
        self._task = GivenLearner(x_columns + y_columns, point_columns, True, masked)
        self.recipe = _usable(recipe, self._task)
        self._variant = variant_of(self.recipe)
        self._parts = [part(self.recipe) for part in parts_of(self.recipe)]
        self._readout = readout_of(self.recipe)
        self._negatives = wanted_negatives(self.recipe)
        self._report_negatives = reported_negatives(self.recipe, self._negatives)

        self.x_encoder, self.y_encoder = x_encoder or nn.Identity(), y_encoder or nn.Identity()
        self.x_scale, self.y_scale = self._scales()
        rng = np.random.default_rng(int(torch.randint(2**62, ())))  # so torch.manual_seed holds
        # The critics are written for a stack of fits, so each weight has a first axis of 1.
        self.critic, self.baseline = nn.ParameterList(), nn.ParameterList()
        for part, weights in zip(self._parts, (self.critic, self.baseline), strict=False):
            for initial in part.initial(x_columns, y_columns, rng):
                weights.append(torch.tensor(initial, dtype=torch.get_default_dtype())[None])
        self.register_buffer("steps", torch.zeros((), dtype=torch.long))
        self.register_buffer("carried", torch.zeros(1))

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        """Estimate I(X; Y) in nats from a batch: two (rows, ...) → a differentiable scalar.

        On rows that trained the critic it runs high. Report it on others, after `eval()`.
        """
        scores = self._scores(self._batch(x, y, self._report_negatives))
        return self._readout(scores, self.recipe).squeeze(0).to(self.carried.dtype)

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        """Return the variant's training loss on a batch: two (rows, ...) → a scalar."""
        batch = self._batch(x, y, self._negatives)
        if self.training and self._parts[0].starts_gaussian:
            self._warm_start(batch)
        scores = self._scores(batch)
        if update := self._variant.update:
            with torch.no_grad():
                later = update(scores._replace(state=self.carried.to(scores.joint)), self.recipe)
                state = later.where(self.steps > 0, update(scores, self.recipe))
                if self.training:
                    self.carried.copy_(state)
            scores = scores._replace(state=state)
        if self.training:
            self.steps += 1
        return self._variant.training_loss(scores, self.recipe).squeeze(0).to(self.carried.dtype)

    def pmi(self, x: Tensor, y: Tensor) -> Tensor:
        """Estimate each row's pointwise mutual information: two (rows, ...) → (rows,), in nats.

        With P negatives a row, none can exceed log(1 + P). `report_negatives` raises P.
        """
        scores = self._scores(self._batch(x, y, self._report_negatives))
        return row_terms(scores).squeeze(0).to(self.carried.dtype)

    def extra_repr(self) -> str:
        """The recipe, for `print(module)`."""
        return repr(self.recipe)

    def _scales(self) -> tuple[nn.Module, nn.Module]:
        """The normalisation of x and of y. The points of a set share theirs."""
        x_columns, y_columns = self.columns
        if self.recipe.preprocess == "none":
            return nn.Identity(), nn.Identity()
        if Need.EXCHANGEABLE not in self._parts[0].needs:
            return _Standardise(x_columns), _Standardise(y_columns)
        point = self._task.point_columns
        if self._task.masked:
            return nn.Identity(), _Standardise(y_columns - 2 * x_columns * point, point)
        return _Standardise(0, point), _Standardise(y_columns)

    def _batch(self, x: Tensor, y: Tensor, negatives: int) -> Batch:
        x, y = (side.reshape(len(side), -1) for side in (self.x_encoder(x), self.y_encoder(y)))
        rows = len(x)
        if rows < 2 or (x.shape, y.shape) != ((rows, self.columns[0]), (rows, self.columns[1])):
            raise UsageError(
                f"x and y must have the same rows, at least 2, and {self.columns} columns after "
                f"any encoders, got shapes {tuple(x.shape)} and {tuple(y.shape)}"
            )
        x, y = (side.to(self.carried.dtype) for side in (x, y))
        partners = cyclic_partners(rows, min(negatives, rows - 1), x.device)
        return Batch(self.x_scale(x)[None], self.y_scale(y)[None], partners[None], self._task)

    def _scores(self, batch: Batch) -> Scores:
        weights = [list(self.critic), list(self.baseline)]
        return score(self._parts, weights[: len(self._parts)], batch)

    def _warm_start(self, batch: Batch) -> None:
        if not self.steps:
            weights = [weight.detach() for weight in self.critic]
            self._parts[0].warm_start(weights, batch.x.detach(), batch.y.detach())


class _Standardise(nn.Module):
    """Batch normalisation of some `plain` columns, and after them of points that share a scale."""

    def __init__(self, plain: int, point_columns: int = 0) -> None:
        super().__init__()
        self.plain, self.point_columns = plain, point_columns
        self.of_plain, self.of_points = (
            nn.BatchNorm1d(columns, affine=False) if columns else nn.Identity()
            for columns in (plain, point_columns)
        )

    def forward(self, rows: Tensor) -> Tensor:
        plain, points = rows.tensor_split([self.plain], 1)
        if self.point_columns:
            points = self.of_points(points.reshape(-1, self.point_columns)).view_as(points)
        return torch.cat([self.of_plain(plain), points], 1)


def _usable(given: Any, task: GivenLearner) -> Recipe:
    recipe = load_recipe(getattr(given, "recipe", given))
    if not isinstance(recipe.estimator, Neural):
        raise UsageError(f"{recipe.method} has no critic to train. Give a neural recipe")
    recipe.estimator.check(recipe)
    if missing := recipe.estimator.needs(recipe) - task.offers:
        wanted = " and ".join(sorted(need.value for need in missing))
        raise UsageError(f"{recipe!r} needs {wanted}, which these batches do not give")
    # The loop chooses the batch and the rows, so their formulas need no M.
    recipe = recipe.replace(batch_size=None, batch_fraction=1, contexts="all")
    if recipe.is_rule:
        raise UsageError(f"{recipe!r} has a formula. Work it out first, with recipe.at(samples, n)")
    return recipe.on(task)
