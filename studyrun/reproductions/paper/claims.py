"""The claims of Viana et al., each as a statistic and the region in which it would hold.

The paper gives no tolerances. The regions here are this project's reading of its words.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from studyrun.estimators.recipe import PAPER
from studyrun.reporting.numbers import Interval, format_value
from studyrun.reproductions.paper.grid import (
    CellFits,
    NotMeasuredError,
    PaperGrid,
    Statistic,
    critical_budgets,
    debiased_bias2,
    grids_by_name,
    log_critical_budgets,
    mean,
    nmse,
    relative_mean,
    slope,
    underfitting,
    variance,
)
from studyrun.tuning.analysis.guidelines import ClaimVerdict, JudgedClaim
from studyrun.tuning.analysis.study import GridFindings

CEILING, ERRORS, VARIANTS = "figure-1", "figure-2", "figure-3"
NOISY, DETERMINISTIC = "figure-4-noisy", "figure-4-deterministic"
M0_ONE, M0_FIVE, M0_FIFTY, M0_ALL = "M₀ = 1", "M₀ = 5", "M₀ = 50", "M₀ = M"

_WELL_ABOVE = 4  # times M_crit: from there on, hardly any fit underfits

CellStatistic = Callable[[CellFits], float]
# Looks at the whole grid to settle which cells count, and returns the statistic of those.
Prepare = Callable[[PaperGrid], Statistic]


@dataclass(frozen=True)
class Region:
    """The open interval in which a statistic lies if a claim is true."""

    low: float = -math.inf
    high: float = math.inf

    def judge(self, found: Interval) -> ClaimVerdict:
        """Judge a claim by its statistic's confidence interval, `found`.

        It holds if the interval lies inside the region, fails if outside, and else is undecided.
        """
        if self.low < found.low and found.high < self.high:
            return "holds"
        return "fails" if found.high < self.low or self.high < found.low else "undecided"

    def __str__(self) -> str:
        low, high = (format_value(float(end)).replace("-", "−") for end in (self.low, self.high))
        if math.isinf(self.low) or math.isinf(self.high):
            return f"< {high}" if math.isinf(self.low) else f"> {low}"
        return f"{low} to {high}"


class RatioIn(Region):
    """A `Region` for a ratio. The claim's statistic returns the log of the ratio.

    The interval is computed on the log scale, and exponentiated before it is judged.
    """


@dataclass(frozen=True)
class Claim:
    """One of the paper's claims, with the test that decides it.

    Use it to decorate a function that takes the grid and returns the claim's statistic. That
    registers both in `CLAIMS`.

    Attributes:
        grid: The name of the grid that tests it.
        text: What it says.
        measured_by: Its statistic, in words.
        region: Where that lies if the claim is true.
    """

    grid: str
    text: str
    measured_by: str
    region: Region

    def __call__(self, prepare: Prepare) -> Prepare:
        CLAIMS[self] = prepare
        return prepare


CLAIMS: dict[Claim, Prepare] = {}


def judged(grids: Sequence[GridFindings]) -> list[JudgedClaim]:
    """Test every claim on a study's grids. A claim that they cannot measure is undecided."""
    find, verdicts = grids_by_name(grids), []
    for claim, prepare in CLAIMS.items():
        statistic, region = claim.measured_by, claim.region
        try:
            grid = find(claim.grid)
            value = grid.interval(prepare(grid))
        except NotMeasuredError as reason:
            statistic, value = f"not measured: {reason}", Interval(math.nan, math.nan, math.nan)
        value = value.exp() if isinstance(region, RatioIn) else value
        verdicts.append(JudgedClaim(claim.text, region.judge(value), statistic, value, str(region)))
    return verdicts


def _mi(grid: PaperGrid, n: int, samples: int) -> float:
    return float(grid.at(PAPER, "mi", n, samples).estimates.mean())


def _growth(grid: PaperGrid, budgets: Sequence[int]) -> float:
    heights = [mean(_mi(grid, n, m) for n in grid.sizes) for m in budgets]
    return slope(np.log(budgets), heights)


def _decay(label: str, quantity: str, measure: CellStatistic, budgets: Sequence[int]) -> Statistic:
    def statistic(grid: PaperGrid) -> float:
        pooled = [
            mean(measure(grid.at(label, quantity, n, m)) for n in grid.sizes) for m in budgets
        ]
        return slope(np.log(budgets), np.log(pooled))

    return statistic


def _above_critical(whole: PaperGrid, label: str) -> list[int]:
    least = _WELL_ABOVE * max(critical_budgets(whole, label).values())
    return [m for m in whole.budgets if m >= least]


def _last_decade(whole: PaperGrid) -> list[int]:
    return [m for m in whole.budgets if m >= whole.budgets[-1] / 10]


@Claim(
    CEILING, "With I(W;S) infinite, the estimate grows with M", "nats per unit of log M", Region(0)
)
def _grows(whole: PaperGrid) -> Statistic:
    return lambda grid: _growth(grid, whole.budgets)


@Claim(
    CEILING,
    "With I(W;S) infinite, the estimate grows as log M",
    "that slope in the upper half of the range of M, over that in the lower",
    Region(0.5, 2),
)
def _grows_steadily(whole: PaperGrid) -> Statistic:
    half = len(whole.budgets) // 2
    return lambda grid: _growth(grid, whole.budgets[half:]) / _growth(grid, whole.budgets[:half])


@Claim(
    CEILING,
    "A larger N shifts that growth along M",
    "the factor in M by which the largest N trails the smallest",
    RatioIn(1),
)
def _shifts(whole: PaperGrid) -> Statistic:
    def height(grid: PaperGrid, n: int) -> float:
        return mean(_mi(grid, n, m) for m in whole.budgets)

    few, many = whole.sizes[0], whole.sizes[-1]
    return lambda grid: (height(grid, few) - height(grid, many)) / _growth(grid, whole.budgets)


@Claim(
    ERRORS,
    "MI has an underfit region at small M",
    "mean estimate / truth at the largest N and the two smallest M",
    Region(high=0.5),
)
def _underfits(whole: PaperGrid) -> Statistic:
    n, budgets = whole.sizes[-1], whole.budgets[:2]
    return lambda grid: mean(relative_mean(grid.at(PAPER, "mi", n, m)) for m in budgets)


@Claim(ERRORS, "M_crit grows with N", "γ in M_crit ∝ N^γ", Region(0))
def _critical_exponent(whole: PaperGrid) -> Statistic:
    curves = underfitting(whole, [(PAPER, n) for n in whole.sizes])
    return lambda grid: slope(np.log([n for _, n in curves]), log_critical_budgets(grid, curves))


def _variance_peak(factor: float, whole: PaperGrid) -> Statistic:
    """Only for the N whose M_crit has room in the grid on both sides."""

    def nearest(target: float) -> int:
        return min(whole.budgets, key=lambda m: abs(math.log(m / target)))

    cells = [
        (n, nearest(critical), nearest(factor * critical))
        for n, critical in critical_budgets(whole, PAPER).items()
        if whole.budgets[0] < nearest(critical) < whole.budgets[-1]
    ]
    return lambda grid: mean(
        np.log(variance(grid.at(PAPER, "mi", n, peak)) / variance(grid.at(PAPER, "mi", n, aside)))
        for n, peak, aside in cells
    )


for _text, _factor in ("rises to a peak around M_crit", 1 / 4), ("falls after that peak", 4):
    Claim(
        ERRORS,
        f"The variance {_text}",
        f"variance near M_crit over that near {_factor:g}× M_crit, for each N whose M_crit is "
        "inside the grid",
        RatioIn(1),
    )(partial(_variance_peak, _factor))


def _falls(measure: CellStatistic, whole: PaperGrid) -> Statistic:
    return _decay(PAPER, "mi", measure, _above_critical(whole, PAPER))


for _name, _measure in ("bias²", debiased_bias2), ("variance", variance):
    Claim(
        ERRORS,
        f"Above M_crit, MI's {_name} falls as 1/M",
        f"log-log slope of the mean over N, from {_WELL_ABOVE}× the largest M_crit on",
        Region(-1.25, -0.75),
    )(partial(_falls, _measure))


@Claim(
    ERRORS,
    "ISMI leaves the underfit region sooner",
    "its share of fits within 50% of the truth, minus MI's, on cells below MI's M_crit",
    Region(0),
)
def _ismi_sooner(whole: PaperGrid) -> Statistic:
    """Being over half the truth would not do: on ISMI, the best of many noisy epochs is."""
    critical = critical_budgets(whole, PAPER)
    cells = [(n, m) for n in critical for m in whole.budgets if m <= critical[n]]

    def near(grid: PaperGrid, quantity: str) -> float:
        errors = (grid.at(PAPER, quantity, *cell).errors for cell in cells)
        return mean(float(np.mean(abs(of_cell) < 0.5)) for of_cell in errors)

    return lambda grid: near(grid, "ismi") - near(grid, "mi")


_FLAT = Region(-0.25, 0.25)


@Claim(
    ERRORS, "ISMI's error reaches a plateau", "log-log slope of nMSE in the last decade of M", _FLAT
)
def _ismi_plateau(whole: PaperGrid) -> Statistic:
    return _decay(PAPER, "ismi", nmse, _last_decade(whole))


def _bias_plateau(label: str, whole: PaperGrid) -> Statistic:
    return _decay(label, "mi", debiased_bias2, _last_decade(whole))


def _bias_excess(label: str, whole: PaperGrid) -> Statistic:
    cell = "mi", whole.sizes[0], whole.budgets[-1]
    return lambda grid: (
        abs(mean(grid.at(label, *cell).errors)) - abs(mean(grid.at("MINE", *cell).errors))
    )


for _label in "SMILE", "SMILE+ReMINE":
    Claim(
        VARIANTS,
        f"τ = 2 biases {_label} at large M",
        "its |bias| / truth minus MINE's, on MI at the largest M",
        Region(0),
    )(partial(_bias_excess, _label))
    Claim(
        VARIANTS,
        f"{_label}'s bias stops falling",
        "log-log slope of MI's bias² in the last decade of M",
        Region(_FLAT.low),
    )(partial(_bias_plateau, _label))


def _against_mine(
    label: str, quantities: Sequence[str], measure: CellStatistic, whole: PaperGrid
) -> Statistic:
    budgets = _above_critical(whole, "MINE")
    cells = [(q, n, m) for q in quantities for n in whole.sizes for m in budgets]
    return lambda grid: mean(
        np.log(measure(grid.at(label, *cell)) / measure(grid.at("MINE", *cell))) for cell in cells
    )


_ABOVE = f"over MINE's, from {_WELL_ABOVE}× M_crit on"
for _quantity in "mi", "ismi":
    Claim(
        VARIANTS, f"DEMI beats MINE on {_quantity.upper()}", f"its nMSE {_ABOVE}", RatioIn(high=1)
    )(partial(_against_mine, "DEMI", [_quantity], nmse))
Claim(VARIANTS, "DEMI is dearer", f"its epochs {_ABOVE}", RatioIn(1))(
    partial(_against_mine, "DEMI", ["mi", "ismi"], lambda cell: mean(cell.epochs))
)
Claim(VARIANTS, "ReMINE changes little", f"its nMSE {_ABOVE}", RatioIn(0.8, 1.25))(
    partial(_against_mine, "ReMINE", ["mi", "ismi"], nmse)
)


def _moves_critical(label: str, whole: PaperGrid) -> Statistic:
    pair = [("MINE", whole.sizes[0]), (label, whole.sizes[0])]
    if underfitting(whole, pair) != pair:
        raise NotMeasuredError("no underfit region lies in its grid")
    return lambda grid: float(np.diff(log_critical_budgets(grid, pair))[0])


for _label in "SMILE", "ReMINE", "SMILE+ReMINE", "DEMI":
    Claim(
        VARIANTS,
        f"{_label} needs as many samples as MINE",
        "its M_crit over MINE's",
        RatioIn(0.67, 1.5),
    )(partial(_moves_critical, _label))


def _cmi(grid: PaperGrid, label: str, n: int) -> CellFits:
    return grid.at(label, "cmi", n, grid.budgets[-1])


def _over_sizes(label: str, measure: CellStatistic, most: float, whole: PaperGrid) -> Statistic:
    return lambda grid: mean(measure(_cmi(grid, label, n)) for n in whole.sizes if n <= most)


# A bias of 10% squares to 0.01. Squares keep biases of either sign from cancelling over N.
Claim(NOISY, f"{M0_FIVE} tracks CMI up to N = 15", "mean bias² / truth² there", Region(high=0.01))(
    partial(_over_sizes, M0_FIVE, debiased_bias2, 15)
)
Claim(
    NOISY,
    f"{M0_ONE} is biased",
    "mean bias² / truth² over N. The luck of the one supersample counts as variance",
    Region(0.01),
)(partial(_over_sizes, M0_ONE, debiased_bias2, math.inf))
Claim(NOISY, f"{M0_ALL} underfits", "mean estimate / truth over N", Region(high=0.5))(
    partial(_over_sizes, M0_ALL, relative_mean, math.inf)
)


@Claim(
    NOISY,
    "The error is least at an intermediate L",
    f"nMSE at {M0_FIVE}, over the lower of those at {M0_ONE} and {M0_ALL}",
    RatioIn(high=1),
)
def _intermediate(whole: PaperGrid) -> Statistic:
    def log_nmse(grid: PaperGrid, label: str) -> float:
        return mean(np.log(nmse(_cmi(grid, label, n))) for n in whole.sizes)

    better_end = min(M0_ONE, M0_ALL, key=partial(log_nmse, whole))
    return lambda grid: log_nmse(grid, M0_FIVE) - log_nmse(grid, better_end)


@Claim(
    NOISY,
    "There is an L_crit(N): a larger N needs a larger L",
    f"the estimate / truth lost from {M0_FIVE} to 50: at the largest N minus at the smallest",
    Region(0),
)
def _critical_masks(whole: PaperGrid) -> Statistic:
    def lost(grid: PaperGrid, n: int) -> float:
        return relative_mean(_cmi(grid, M0_FIVE, n)) - relative_mean(_cmi(grid, M0_FIFTY, n))

    return lambda grid: lost(grid, whole.sizes[-1]) - lost(grid, whole.sizes[0])


def _heights(grid: PaperGrid) -> dict[int, float]:
    sizes = [n for n in grid.sizes if n >= 10]
    return {
        n: mean(_cmi(grid, label, n).estimates.mean() for label in (M0_ONE, M0_FIVE)) for n in sizes
    }


_WORKING = f"{M0_ONE} and 5, from N = 10 on"


@Claim(
    DETERMINISTIC,
    "At σ_ε = 0, CMI estimates level off",
    f"their slope in N over the truth's, at {_WORKING}",
    _FLAT,
)
def _levels_off(whole: PaperGrid) -> Statistic:
    return lambda grid: slope(list(_heights(grid)), list(_heights(grid).values())) / math.log(2)


@Claim(
    DETERMINISTIC,
    "At σ_ε = 0, CMI estimates stop near 4 nats",
    f"their mean at {_WORKING}",
    Region(3.5, 4.5),
)
def _near_four(whole: PaperGrid) -> Statistic:
    return lambda grid: mean(_heights(grid).values())
