"""The claims of Viana et al., each as a statistic and the region in which it would hold.

The paper gives no tolerances. The regions here are this project's reading of its words.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from studyrun.estimators.recipe import PAPER
from studyrun.reproductions.paper.experiment import (
    Experiment,
    NotMeasuredError,
    Replicates,
    Statistic,
    experiments,
)
from studyrun.reproductions.paper.statistics import (
    bias2,
    critical_budgets,
    log_critical_budgets,
    mean,
    nmse,
    relative_mean,
    slope,
    underfitting,
    variance,
)
from studyrun.reproductions.paper.verdicts import Claim, Judged, Region
from studyrun.tuning.analysis.study import GridFindings

CEILING, ERRORS, VARIANTS = "figure-1", "figure-2", "figure-3"
NOISY, DETERMINISTIC = "figure-4-noisy", "figure-4-deterministic"
ONE, FIVE, FIFTY, ALL = "M₀ = 1", "M₀ = 5", "M₀ = 50", "M₀ = M"

_WELL_ABOVE = 4  # times M_crit

Measure = Callable[[Replicates], float]
Prepare = Callable[[Experiment], Statistic]

CLAIMS: list[Claim] = []


def claim(
    grid: str, text: str, measured_by: str, region: Region, *, logarithmic: bool = False
) -> Callable[[Prepare], Prepare]:
    def register(prepare: Prepare) -> Prepare:
        CLAIMS.append(Claim(grid, text, measured_by, region, prepare, logarithmic))
        return prepare

    return register


def _growth(e: Experiment, budgets: Sequence[int]) -> float:
    heights = [mean(e.at(PAPER, "mi", n, m).estimates.mean() for n in e.sizes) for m in budgets]
    return slope(np.log(budgets), heights)


def _decay(label: str, quantity: str, measure: Measure, budgets: Sequence[int]) -> Statistic:
    def statistic(e: Experiment) -> float:
        pooled = [mean(measure(e.at(label, quantity, n, m)) for n in e.sizes) for m in budgets]
        return slope(np.log(budgets), np.log(pooled))

    return statistic


def _above_critical(whole: Experiment, label: str) -> list[int]:
    least = _WELL_ABOVE * max(critical_budgets(whole, label).values())
    return [m for m in whole.budgets if m >= least]


def _last_decade(whole: Experiment) -> list[int]:
    return [m for m in whole.budgets if m >= whole.budgets[-1] / 10]


@claim(
    CEILING, "With I(W;S) infinite, the estimate grows with M", "nats per unit of log M", Region(0)
)
def _grows(whole: Experiment) -> Statistic:
    return lambda e: _growth(e, whole.budgets)


@claim(
    CEILING,
    "With I(W;S) infinite, the estimate grows as log M",
    "that slope in the upper half of the range of M, over that in the lower",
    Region(0.5, 2),
)
def _grows_steadily(whole: Experiment) -> Statistic:
    half = len(whole.budgets) // 2
    return lambda e: _growth(e, whole.budgets[half:]) / _growth(e, whole.budgets[:half])


@claim(
    CEILING,
    "A larger N shifts that growth along M",
    "the factor in M by which the largest N trails the smallest",
    Region(1),
    logarithmic=True,
)
def _shifts(whole: Experiment) -> Statistic:
    def height(e: Experiment, n: int) -> float:
        return mean(e.at(PAPER, "mi", n, m).estimates.mean() for m in whole.budgets)

    few, many = whole.sizes[0], whole.sizes[-1]
    return lambda e: (height(e, few) - height(e, many)) / _growth(e, whole.budgets)


@claim(
    ERRORS,
    "MI has an underfit region at small M",
    "mean estimate / truth at the largest N and the two smallest M",
    Region(high=0.5),
)
def _underfits(whole: Experiment) -> Statistic:
    n, budgets = whole.sizes[-1], whole.budgets[:2]
    return lambda e: mean(relative_mean(e.at(PAPER, "mi", n, m)) for m in budgets)


@claim(ERRORS, "M_crit grows with N", "γ in M_crit ∝ N^γ", Region(0))
def critical_exponent(whole: Experiment) -> Statistic:
    curves = underfitting(whole, [(PAPER, n) for n in whole.sizes])
    return lambda e: slope(np.log([n for _, n in curves]), log_critical_budgets(e, curves))


def _variance_peak(factor: float, whole: Experiment) -> Statistic:
    """Only for the N whose M_crit has room in the grid on both sides."""

    def nearest(target: float) -> int:
        return min(whole.budgets, key=lambda m: abs(math.log(m / target)))

    cells = [
        (n, nearest(critical), nearest(factor * critical))
        for n, critical in critical_budgets(whole, PAPER).items()
        if whole.budgets[0] < nearest(critical) < whole.budgets[-1]
    ]
    return lambda e: mean(
        np.log(variance(e.at(PAPER, "mi", n, peak)) / variance(e.at(PAPER, "mi", n, aside)))
        for n, peak, aside in cells
    )


for _text, _factor in ("rises to a peak around M_crit", 1 / 4), ("falls after that peak", 4):
    claim(
        ERRORS,
        f"The variance {_text}",
        f"variance near M_crit over that near {_factor:g}× M_crit, for each N whose M_crit is "
        "inside the grid",
        Region(1),
        logarithmic=True,
    )(partial(_variance_peak, _factor))


def _falls(measure: Measure, whole: Experiment) -> Statistic:
    return _decay(PAPER, "mi", measure, _above_critical(whole, PAPER))


for _name, _measure in ("bias²", bias2), ("variance", variance):
    claim(
        ERRORS,
        f"Above M_crit, MI's {_name} falls as 1/M",
        f"log-log slope of the mean over N, from {_WELL_ABOVE}× the largest M_crit on",
        Region(-1.25, -0.75),
    )(partial(_falls, _measure))


@claim(
    ERRORS,
    "ISMI leaves the underfit region sooner",
    "its share of fits within 50% of the truth, minus MI's, on cells below MI's M_crit",
    Region(0),
)
def _ismi_sooner(whole: Experiment) -> Statistic:
    """Being over half the truth would not do: on ISMI, the best of many noisy epochs is."""
    critical = critical_budgets(whole, PAPER)
    cells = [(n, m) for n in critical for m in whole.budgets if m <= critical[n]]

    def near(e: Experiment, quantity: str) -> float:
        errors = (e.at(PAPER, quantity, *cell).errors for cell in cells)
        return mean(float(np.mean(abs(own) < 0.5)) for own in errors)

    return lambda e: near(e, "ismi") - near(e, "mi")


_FLAT = Region(-0.25, 0.25)


@claim(
    ERRORS, "ISMI's error reaches a plateau", "log-log slope of nMSE in the last decade of M", _FLAT
)
def _ismi_plateau(whole: Experiment) -> Statistic:
    return _decay(PAPER, "ismi", nmse, _last_decade(whole))


def _bias_plateau(label: str, whole: Experiment) -> Statistic:
    return _decay(label, "mi", bias2, _last_decade(whole))


def _bias_excess(label: str, whole: Experiment) -> Statistic:
    cell = "mi", whole.sizes[0], whole.budgets[-1]
    return lambda e: abs(mean(e.at(label, *cell).errors)) - abs(mean(e.at("MINE", *cell).errors))


for _label in "SMILE", "SMILE+ReMINE":
    claim(
        VARIANTS,
        f"τ = 2 biases {_label} at large M",
        "its |bias| / truth minus MINE's, on MI at the largest M",
        Region(0),
    )(partial(_bias_excess, _label))
    claim(
        VARIANTS,
        f"{_label}'s bias stops falling",
        "log-log slope of MI's bias² in the last decade of M",
        Region(_FLAT.low),
    )(partial(_bias_plateau, _label))


def _against_mine(
    label: str, quantities: Sequence[str], measure: Measure, whole: Experiment
) -> Statistic:
    budgets = _above_critical(whole, "MINE")
    cells = [(q, n, m) for q in quantities for n in whole.sizes for m in budgets]
    return lambda e: mean(
        np.log(measure(e.at(label, *cell)) / measure(e.at("MINE", *cell))) for cell in cells
    )


_ABOVE = f"over MINE's, from {_WELL_ABOVE}× M_crit on"
for _quantity in "mi", "ismi":
    claim(
        VARIANTS,
        f"DEMI is better on {_quantity.upper()}",
        f"its nMSE {_ABOVE}",
        Region(high=1),
        logarithmic=True,
    )(partial(_against_mine, "DEMI", [_quantity], nmse))
claim(VARIANTS, "DEMI is dearer", f"its epochs {_ABOVE}", Region(1), logarithmic=True)(
    partial(_against_mine, "DEMI", ["mi", "ismi"], lambda cell: mean(cell.epochs))
)
claim(VARIANTS, "ReMINE changes little", f"its nMSE {_ABOVE}", Region(0.8, 1.25), logarithmic=True)(
    partial(_against_mine, "ReMINE", ["mi", "ismi"], nmse)
)


def _moves_critical(label: str, whole: Experiment) -> Statistic:
    pair = [("MINE", whole.sizes[0]), (label, whole.sizes[0])]
    if underfitting(whole, pair) != pair:
        raise NotMeasuredError("no underfit region lies in its grid")
    return lambda e: float(np.diff(log_critical_budgets(e, pair))[0])


for _label in "SMILE", "ReMINE", "SMILE+ReMINE", "DEMI":
    claim(
        VARIANTS,
        f"{_label} does not move M_crit",
        "its M_crit over MINE's",
        Region(0.67, 1.5),
        logarithmic=True,
    )(partial(_moves_critical, _label))


def _cmi(e: Experiment, label: str, n: int) -> Replicates:
    return e.at(label, "cmi", n, e.budgets[-1])


def _over_sizes(label: str, measure: Measure, most: float, whole: Experiment) -> Statistic:
    return lambda e: mean(measure(_cmi(e, label, n)) for n in whole.sizes if n <= most)


# A bias of 10% squares to 0.01. Squares keep biases of either sign from cancelling over N.
claim(NOISY, f"{FIVE} tracks CMI up to N = 15", "mean bias² / truth² there", Region(high=0.01))(
    partial(_over_sizes, FIVE, bias2, 15)
)
claim(NOISY, f"{ONE} is biased", "mean bias² / truth² over N", Region(0.01))(
    partial(_over_sizes, ONE, bias2, math.inf)
)
claim(NOISY, f"{ALL} underfits", "mean estimate / truth over N", Region(high=0.5))(
    partial(_over_sizes, ALL, relative_mean, math.inf)
)


@claim(
    NOISY,
    "The error is least at an intermediate L",
    f"nMSE at {FIVE}, over the lower of those at {ONE} and {ALL}",
    Region(high=1),
    logarithmic=True,
)
def _intermediate(whole: Experiment) -> Statistic:
    def log_nmse(e: Experiment, label: str) -> float:
        return mean(np.log(nmse(_cmi(e, label, n))) for n in whole.sizes)

    rival = min(ONE, ALL, key=partial(log_nmse, whole))
    return lambda e: log_nmse(e, FIVE) - log_nmse(e, rival)


@claim(
    NOISY,
    "There is an L_crit(N): a larger N needs a larger L",
    f"the estimate / truth lost from {FIVE} to 50: at the largest N minus at the smallest",
    Region(0),
)
def _critical_masks(whole: Experiment) -> Statistic:
    def lost(e: Experiment, n: int) -> float:
        return relative_mean(_cmi(e, FIVE, n)) - relative_mean(_cmi(e, FIFTY, n))

    return lambda e: lost(e, whole.sizes[-1]) - lost(e, whole.sizes[0])


def _heights(e: Experiment) -> dict[int, float]:
    sizes = [n for n in e.sizes if n >= 10]
    return {n: mean(_cmi(e, label, n).estimates.mean() for label in (ONE, FIVE)) for n in sizes}


_WORKING = f"{ONE} and 5, from N = 10 on"


@claim(
    DETERMINISTIC,
    "At σ_ε = 0, CMI estimates level off",
    f"their slope in N over the truth's, at {_WORKING}",
    _FLAT,
)
def _levels_off(whole: Experiment) -> Statistic:
    return lambda e: slope(list(_heights(e)), list(_heights(e).values())) / math.log(2)


@claim(
    DETERMINISTIC,
    "At σ_ε = 0, CMI estimates stop near 4 nats",
    f"their mean at {_WORKING}",
    Region(3.5, 4.5),
)
def _near_four(whole: Experiment) -> Statistic:
    return lambda e: mean(_heights(e).values())


def judged(grids: Sequence[GridFindings]) -> list[Judged]:
    by_name = experiments(grids)
    return [claim.judge(by_name) for claim in CLAIMS]
