"""A test of independence for two single columns, and q values for many such tests.

It is a smooth test (Neyman, 1937): the summed squared correlations between the columns' slowest
waves. Its p-values can be far smaller than those of `independence.p_value`, as many tests need.
"""

import numpy as np
from scipy import special

from studyrun.estimation.ranking.column import WAVES, Column, contingency_table
from studyrun.tasks.base import Array

# The waves of each column, and the share of the false alarms that each look may raise.
_LOOKS = {1: 0.5, 2: 0.25, WAVES: 0.25}
# Chosen by trial. Where one row can add more to the statistic, its tail is not a χ²'s.
_MOST_LEVERAGE = 0.05
_WORTH_SIMULATING = 0.1
_CELLS_A_BLOCK = 2**18
_ENOUGH_BEATEN, _FEWEST_SHUFFLES, _MOST_SHUFFLES = 20, 1000, 100_000


def p_value(x: Column, y: Column, tests: int, rng: np.random.Generator) -> float:
    """The p-value against independence. Neither column may have an empty cell.

    Args:
        x, y: The columns.
        tests: How many are made in all, which says how small a p-value needs to be exact.
        rng: Of the shuffled tables, which are drawn where rare values meet rare values.
    """
    if min(len(x.counts), len(y.counts)) < 2:
        return 1.0
    by_formula = float(_by_formula(contingency_table(x, y)[None], x, y)[0])
    leverage = np.square(x.basis).max() * np.square(y.basis).max() / len(x.values)
    if leverage < _MOST_LEVERAGE or by_formula > _WORTH_SIMULATING:
        return by_formula
    from scipy.stats import random_table  # slow to import, and seldom needed

    # Shuffle until chance has done as well often enough (Besag and Clifford, 1991).
    tables = random_table(x.counts.astype(int), y.counts.astype(int), seed=rng)
    most_a_block, block = max(1, _CELLS_A_BLOCK // (len(x.counts) * len(y.counts))), 200
    drawn, beaten, most = 0, 0, min(max(_FEWEST_SHUFFLES, 40 * tests), _MOST_SHUFFLES)
    while beaten < _ENOUGH_BEATEN and drawn < most:
        shuffled = _by_formula(tables.rvs(min(block, most_a_block)).astype(float), x, y)
        drawn, block = drawn + len(shuffled), 2 * block
        beaten += int((shuffled <= by_formula * (1 + 1e-9)).sum())
    return (beaten + 1) / (drawn + 1)


def _by_formula(tables: Array, x: Column, y: Column) -> Array:
    """(tables,): each one's least χ² p-value over the looks, with Bonferroni's correction."""
    rows = len(x.values)
    squares = np.square(x.basis.T @ tables @ y.basis) * (rows - 1) / rows**2
    shares: dict[tuple[int, int], float] = {}
    for waves, share in _LOOKS.items():
        across, down = (min(c.basis.shape[1], rows if c.nominal else waves) for c in (x, y))
        shares[across, down] = shares.get((across, down), 0) + share
    chances = [
        special.chdtrc(across * down, squares[:, :across, :down].sum((1, 2))) / share
        for (across, down), share in shares.items()
    ]
    return np.asarray(np.min(chances, 0).clip(max=1))


def q_values(p_values: Array) -> Array:
    """The least false discovery rate at which each is a discovery (Benjamini and Hochberg, 1995).

    A NaN is no test, and stays NaN.
    """
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    rates = p_values[order] * len(order) / np.arange(1, len(order) + 1)
    found = np.full(len(p_values), np.nan)
    found[order] = np.minimum.accumulate(rates[::-1])[::-1]
    return found
