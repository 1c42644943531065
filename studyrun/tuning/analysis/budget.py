"""How a regime's winner fares at other sample budgets, on the confirmation's unseen truths."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from studyrun.estimators.measurement import SMALLEST_NMSE, Measurement
from studyrun.reporting.numbers import Interval, format_number, format_value
from studyrun.tasks.base import Array
from studyrun.tuning.analysis.accuracy import Accuracy, CellResult, relative_errors
from studyrun.tuning.analysis.intervals import nmse_interval
from studyrun.tuning.analysis.stored import OrInfinite, OrNan, StoredInterval

WANTED_ERRORS = (0.3, 0.1, 0.03, 0.01)  # root-mean-square, as shares of the truth
_CRITICAL_SHARE = 0.5  # of the estimates underfit at M_crit, where their log odds are 0
_RIDGE = 1e-4  # just enough to keep a logistic fit finite where the shares jump from 1 to 0
_FURTHEST = 1000  # times the largest M that was run. Past it, an extrapolation says nothing

Basis = Literal["at most", "about", "perhaps", "at least", "never"]


@dataclass(frozen=True)
class BudgetLevel:
    """The winner's errors at one sample budget: over all the unseen truths, and in `cells`."""

    samples: int
    nmse: StoredInterval
    accuracy: Accuracy
    cells: list[CellResult]

    @property
    def biased(self) -> bool:
        """Whether, in most cells, the truth lies outside the mean estimate's 95% interval."""
        missed = sum(c.truth < c.mean.low or c.mean.high < c.truth for c in self.cells)
        return 2 * missed > len(self.cells)


@dataclass(frozen=True)
class SampleCount:
    """An estimate of the sample budget M that some goal needs, with a `basis` that qualifies it.

    The basis is one of:
        at most: The goal was already met at the smallest M that was run.
        about: M is interpolated between two budgets that were run.
        perhaps: M is extrapolated past the largest.
        at least: The goal was not met at the largest M, and no extrapolation could be made.
        never: The recipe's fixed number of supersamples, M₀, rules the goal out at any M.
    """

    samples: OrInfinite
    basis: Basis

    def __str__(self) -> str:
        if self.basis == "never":
            return "none, at this M₀"
        if self.basis == "at most":  # an M that was run is exact, and the others are rough
            return f"at most {format_value(round(self.samples))}"
        return f"{self.basis} {format_number(self.samples)}"


@dataclass(frozen=True)
class WantedError:
    """The sample budget that is `needed` to reach a target relative RMSE, `error`.

    `at_the_floor` is the M that an ideal estimator, whose MSE is Var(PMI)/M, would need.
    """

    error: float
    needed: SampleCount
    at_the_floor: OrNan


@dataclass(frozen=True)
class SampleBudget:
    """How many samples a regime's winner needs.

    Attributes:
        levels: Its errors at each M that was run, smallest first.
        wanted: The M for each of `WANTED_ERRORS`.
        critical: M_crit, at which half of the estimates are under half the truth.
        hopeless_under: The M under which even the floor is worse than answering 0.
        ceiling: The largest estimate that the recipe can certify at the regime's M, in nats.
    """

    levels: list[BudgetLevel]
    wanted: list[WantedError]
    critical: SampleCount
    hopeless_under: OrNan
    ceiling: OrInfinite

    @classmethod
    def of(
        cls, confirmed: Sequence[Measurement], others: Sequence[Sequence[Measurement]]
    ) -> SampleBudget:
        """Work out the winner's sample needs from its measurements at several budgets.

        Args:
            confirmed: Its measurement on each cell at the regime's own M.
            others: For each other M, its measurements on the same cells.
        """
        levels = sorted(map(_level, [confirmed, *others]), key=lambda level: level.samples)
        shares = [level.accuracy.underfit_share for level in levels]
        critical = _crossing(
            levels, shares, _CRITICAL_SHARE, lambda m, pair: log_critical_samples(m, (pair,))[0]
        )
        return cls(
            levels,
            samples_for_errors(levels),
            critical,
            hopeless_under=_floor_at_one_sample(levels),
            ceiling=min(cell.ceiling for cell in confirmed),
        )


def samples_for_errors(levels: Sequence[BudgetLevel]) -> list[WantedError]:
    """Estimate the M that each of `WANTED_ERRORS` needs, from two or more levels sorted by M."""
    floor = _floor_at_one_sample(levels)
    return [
        WantedError(error, _needed(levels, error**2), floor / error**2) for error in WANTED_ERRORS
    ]


@lru_cache(maxsize=1024)  # a jackknife asks for the same few shares again and again
def log_critical_samples(budgets: tuple[int, ...], shares: tuple[tuple[float, ...], ...]) -> Array:
    """Estimate log M_crit (Viana et al.): the M where half the estimates are under half the truth.

    It comes from a logistic regression on log M, with one slope for all the curves.

    Args:
        budgets: The values of M.
        shares: (curves, budgets): the share of the estimates that underfitted.

    Returns:
        (curves,)
    """
    from sklearn.linear_model import LogisticRegression  # type: ignore[import-untyped]

    log_budgets, underfit = np.log(budgets), np.ravel(shares)
    of_curve = np.eye(len(shares)).repeat(len(budgets), axis=0)
    design = np.column_stack([of_curve, np.tile(log_budgets.mean() - log_budgets, len(shares))])
    model = LogisticRegression(
        alpha=_RIDGE, fit_intercept=False, solver="newton-cholesky", tol=1e-9
    )
    model.fit([*design, *design], np.repeat([1, 0], len(design)), [*underfit, *(1 - underfit)])
    *intercepts, slope = model.coef_[0]
    return np.asarray(log_budgets.mean() + np.divide(intercepts, slope))


def _needed(levels: Sequence[BudgetLevel], nmse: float) -> SampleCount:
    # More rows in the same M₀ contexts leave the luck of those contexts as it is.
    of_contexts = levels[-1].accuracy.context_nmse
    if nmse <= of_contexts:
        return SampleCount(math.inf, "never")

    log_errors = [math.log(max(level.nmse.value, SMALLEST_NMSE)) for level in levels]
    goal = math.log(nmse)
    found = _crossing(
        levels, log_errors, goal, lambda m, pair: np.interp(goal, pair[::-1], np.log(m[::-1]))
    )
    if found.basis == "at least":
        found = _extrapolated(levels[-2], levels[-1], nmse) or found

    # Only lucky replicates get there sooner than the floor does.
    fewest = _floor_at_one_sample(levels) / (nmse - of_contexts)
    if fewest > found.samples:
        return SampleCount(fewest, "about" if found.basis == "at most" else found.basis)
    return found


def _extrapolated(before: BudgetLevel, last: BudgetLevel, nmse: float) -> SampleCount | None:
    """Carry on the fall between the two largest budgets, at its own rate and at most as 1/M."""
    lasting = last.accuracy.context_nmse
    if last.biased and last.accuracy.bias2 > before.accuracy.bias2 / 2:
        lasting = max(lasting, last.accuracy.bias2)
    if nmse <= lasting or not _fell(before.nmse, last.nmse):
        return None
    earlier, latest, wanted = (
        math.log(value - lasting) for value in (before.nmse.value, last.nmse.value, nmse)
    )
    rate = min(1, (earlier - latest) / math.log(last.samples / before.samples))
    log_factor = (latest - wanted) / rate
    if log_factor > math.log(_FURTHEST):
        return None
    return SampleCount(last.samples * math.exp(log_factor), "perhaps")


def _fell(before: Interval, after: Interval) -> bool:
    """Whether the ratio's 95% interval is under 1. Each budget has data of its own."""
    if not (before.low > 0 and math.isfinite(after.high)):
        return False
    margin = math.hypot(math.log(before.value / before.low), math.log(after.high / after.value))
    return math.log(before.value / after.value) > margin


def _floor_at_one_sample(levels: Sequence[BudgetLevel]) -> float:
    """Var(PMI)/I². NaN for a task that does not give it."""
    return levels[0].accuracy.floor_nmse * levels[0].samples


def _level(cells: Sequence[Measurement]) -> BudgetLevel:
    return BudgetLevel(
        cells[0].cell["samples"],
        nmse_interval(relative_errors(cells)),
        Accuracy.of(cells),
        list(map(CellResult.of, cells)),
    )


def _crossing(
    levels: Sequence[BudgetLevel],
    values: Sequence[float],
    limit: float,
    between: Callable[[tuple[int, ...], tuple[float, ...]], float],
) -> SampleCount:
    """The M from which the levels' values stay under the limit.

    `between` gives its logarithm from the two budgets around it, and their values.
    """
    budgets = tuple(level.samples for level in levels)
    last = max((index for index, value in enumerate(values) if value > limit), default=None)
    if last is None:
        return SampleCount(budgets[0], "at most")
    if last == len(budgets) - 1:
        return SampleCount(budgets[-1], "at least")
    around = slice(last, last + 2)
    return SampleCount(math.exp(between(budgets[around], tuple(values[around]))), "about")
