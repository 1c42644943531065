"""Scores the candidates on held-out rows, and picks among them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import compress

import torch
from torch import Tensor

from studyrun.estimators.auto.folds import Candidate, Folds, contrasts
from studyrun.estimators.information import sampling_variance
from studyrun.estimators.time_limit import out_of_time

_SLACK = 0.001  # nats, chosen by trial: a ladder may be flat for its first rungs, and rise later


@dataclass
class ModelSelection:
    """Candidates in order of simplicity, scored by InfoNCE (van den Oord et al., 2018)."""

    folds: Folds
    margin: float  # the standard errors by which a later candidate must beat a simpler one
    size: int  # the values of x that each held-out y is contrasted with
    candidates: list[Candidate] = field(default_factory=list)
    bounds: list[Tensor] = field(default_factory=list)  # each (folds, rows): InfoNCE, held out
    least: float = 0.0  # nats that nearest neighbours show, whether or not a candidate does

    def add(self, candidate: Candidate | None) -> float:
        """Score a candidate, and return its held-out bound in nats."""
        if candidate is None:
            return -math.inf
        x, y, folds = candidate.x, candidate.y, self.folds
        bounds = [
            contrasts(
                critic, x, y, folds.held_out(fold, folds.fitted), self.size, candidate.cost
            ).bound
            for fold, critic in enumerate(candidate.critics)
        ]
        if not (stacked := torch.stack(bounds)).isfinite().all():
            return -math.inf
        self.candidates.append(candidate)
        self.bounds.append(stacked)
        return float(stacked.mean())

    def add_while_improving(
        self, ladder: Iterable[Candidate], start: float, setbacks: int
    ) -> float:
        """Adds ever more flexible candidates, and returns the best bound.

        Args:
            ladder: the candidates. Each is fitted only when its turn comes.
            start: the bound to beat.
            setbacks: stop once so many in a row fall behind the best.
        """
        best, behind = start, 0
        for candidate in ladder:
            score = self.add(candidate)
            best, behind = max(best, score), 0 if score > best - _SLACK else behind + 1
            if behind == setbacks or out_of_time():
                break
        return best

    def leaders(self, without: int | None = None) -> list[int]:
        """The best of each family, the best first, by all the folds but one."""
        best: dict[str, int] = {}
        for index in self._bounds(without).mean(1).argsort(descending=True, stable=True).tolist():
            best.setdefault(self.candidates[index].family, index)
        return list(best.values())

    def choice(self, without: int | None = None) -> int:
        """The simplest leader that the best does not beat by `margin` standard errors.

        This is the one-standard-error rule (Breiman et al., 1984), on all folds but `without`.
        """
        leaders = self.leaders(without)
        bounds, groups = self._bounds(without)[leaders].numpy(), self.folds.groups
        if groups is not None:
            rows = [self.folds.held_out(fold, self.folds.fitted) for fold in self._used(without)]
            groups = groups[torch.cat(rows)]
        close = [
            behind.mean() <= self.margin * math.sqrt(sampling_variance(behind, 1, groups))
            for behind in bounds[0] - bounds
        ]
        return min(compress(leaders, close))

    def _used(self, without: int | None) -> list[int]:
        return [fold for fold in range(self.folds.count) if fold != without]

    def _bounds(self, without: int | None) -> Tensor:
        return torch.stack(self.bounds)[:, self._used(without)].flatten(1)

    def winner(self, fold: int) -> Candidate:
        """Chosen on the other folds, so that a lucky score is never also the one reported."""
        return self.candidates[self.choice(without=fold)]

    @property
    def columns(self) -> tuple[int, int]:
        """How many columns x and y have."""
        return self.candidates[0].x.shape[1], self.candidates[0].y.shape[1]

    @property
    def scores(self) -> dict[str, float]:
        """Each candidate's held-out bound in nats, by name."""
        return {
            candidate.name: float(bounds.mean())
            for candidate, bounds in zip(self.candidates, self.bounds, strict=True)
        }

    @property
    def best_bound(self) -> float:
        """The highest held-out bound, in nats."""
        return max(self.scores.values())

    @property
    def saturated_share(self) -> float:
        """The share of rows that the best candidate puts within a nat of their ceiling."""
        bounds = self.bounds[self.leaders()[0]]
        return float((bounds > math.log(min(self.size, bounds.shape[1])) - 1).double().mean())

    @property
    def log_evidence(self) -> float:
        """Log e-value against independence. It needs independent rows.

        Each fold's exp(Σ InfoNCE terms) has mean ≈ 1 under the null, and e-values can be averaged.
        """
        if self.folds.groups is not None:
            return -math.inf
        sums = torch.stack(self.bounds).sum(2).flatten()
        return float(sums.logsumexp(0)) - math.log(len(sums))
