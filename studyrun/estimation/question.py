"""The rows that an estimate rests on, and the information in them."""

import math
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from studyrun.errors import UsageError
from studyrun.estimation.independence import shuffled_rows
from studyrun.estimation.rows.grouping import Grouping
from studyrun.estimation.variables import Rows, Variable, check_apart
from studyrun.estimators.estimator import Progress, Sample
from studyrun.estimators.information import Information, normal_interval, sampling_variance
from studyrun.estimators.preprocessing import row_codes
from studyrun.estimators.recipe import Recipe
from studyrun.estimators.sides import Side

_ROWS_COMPARED = 1000  # two columns that order so many rows alike do not do so by chance


@dataclass(frozen=True)
class Question:
    """I(x; y), or I(x; y | given), with the grouping of any rows that depend on each other.

    `origins` has each row's number among those that the user gave. With None, they are those rows.
    """

    x: Variable
    y: Variable
    given: Variable | None = None
    grouping: Grouping | None = None
    origins: Rows | None = None

    def __len__(self) -> int:
        return len(self.x)

    @property
    def sides(self) -> dict[str, Variable]:
        """x, y and any `given`, by their arguments' names."""
        named = {"x": self.x, "y": self.y, "given": self.given}
        return {name: side for name, side in named.items() if side is not None}

    def check(self) -> None:
        """Refuses sides of unequal length, and a column that is on two of them."""
        for (name, side), (other_name, other) in combinations(self.sides.items(), 2):
            if len(side) != len(other):
                raise UsageError(
                    f"{name} has {len(side):,} rows and {other_name} has {len(other):,}. "
                    "They must be of equal length, with one row a sample"
                )
        check_apart(self.sides)

    @property
    def clusters(self) -> Rows | None:
        """Each row's group, if rows depend on others."""
        return self.grouping.clusters if self.grouping else None

    def take(self, rows: Rows) -> Question:
        """With only the numbered rows, in that order."""
        sides = {name: side.take(rows) for name, side in self.sides.items()}
        grouping = self.grouping.take(rows) if self.grouping else None
        origins = rows if self.origins is None else self.origins[rows]
        return Question(sides["x"], sides["y"], sides.get("given"), grouping, origins)

    def essential(self, rng: np.random.Generator) -> Question:
        """Less constant and repeated columns, and shuffled alike in whatever order they came."""
        x, y, *given = sides = [_telling(side) for side in self.sides.values()]
        question = replace(self, x=x, y=y, given=given[0] if given and given[0].width else None)
        keys = [np.arange(len(self)), *(column for side in sides for column in side.values.T)]
        return question.take(rng.permutation(np.lexsort(keys)))

    def under_the_null(self, rng: np.random.Generator) -> Question:
        """With y's rows shuffled, so that x tells nothing of them beyond what Z does."""
        # Where `given` names the groups, the null is about the rows within each.
        whole = self.grouping and (self.given is None or self.grouping.folds is not None)
        partners = shuffled_rows(len(self), self.given, rng, self.clusters if whole else None)
        return replace(self, y=self.y.take(partners))

    def information(self, recipe: Recipe, seed: int, on_progress: Progress) -> Information:
        """The recipe's estimate, widened for any groups and capped at each side's entropy."""
        if not (self.x.width and self.y.width):
            return Information.of_a_constant(len(self))
        found = self._estimate(recipe, seed, on_progress)
        if self.clusters is not None:
            found = found.clustered(self.clusters)
        groups = self.grouping.folds if self.grouping else None
        for side in (self.x, self.y):
            if entropy := Information.of_entropy(row_codes(side.values), groups):
                found = found.at_most(entropy)
        return found

    def _estimate(self, recipe: Recipe, seed: int, on_progress: Progress) -> Information:
        def between(x: Variable, y: Variable, on_progress: Progress) -> Information:
            nominal = np.array(x.nominal), np.array(y.nominal)
            groups = self.grouping.folds if self.grouping else None
            return recipe.estimate(Sample(x.values, y.values, nominal, groups), seed, on_progress)

        if self.given is None:
            found = between(self.x, self.y, on_progress)
            # Not every recipe knows its own ceiling.
            copied = _orders(self.x) & _orders(self.y)
            unbounded = replace(found, high=math.inf, at_ceiling=True)
            return unbounded if copied else found
        # The chain rule. The narrower side stands alone, which makes both terms easier.
        alone, joined = sorted([self.y, self.x], key=lambda side: side.width)
        whole = between(joined.beside(self.given), alone, lambda share: on_progress(share / 2))
        part = between(self.given, alone, lambda share: on_progress((1 + share) / 2))
        return difference(whole, part)


def difference(whole: Information, part: Information) -> Information:
    """`whole` less `part`. They are from the same rows, so their errors largely cancel by row."""
    pointwise = whole.pointwise - part.pointwise
    value = whole.value - part.value
    variance = sampling_variance(pointwise) + whole.other_variance() + part.other_variance()
    low, high = normal_interval(value, variance)
    at_ceiling = whole.is_unbounded or part.is_unbounded
    modelled = whole.certified is not None or part.certified is not None
    if modelled:  # a model's doubt is mostly on one side
        high = max(high, value + whole.high - whole.value)
        low = min(low, value - (part.high - part.value)) if math.isfinite(part.high) else low
    return Information(
        value,
        min(low, 0.0) if math.isinf(part.high) else low,
        math.inf if at_ceiling or math.isinf(whole.high) else high,
        pointwise,
        whole.method if whole.method == part.method else f"{whole.method}, less {part.method}",
        ceiling=whole.ceiling - part.value,
        at_ceiling=at_ceiling,
        certified=0.0 if modelled else None,  # a difference of two lower limits is no limit
    )


def _orders(variable: Variable) -> set[bytes]:
    """How its continuous columns order the first rows. Two that agree are one in disguise."""
    columns = variable.values[:_ROWS_COMPARED].T
    continuous = (column for column in columns if len(np.unique(column)) == len(column))
    return {np.argsort(sign * column).tobytes() for column in continuous for sign in (1, -1)}


def _telling(variable: Variable) -> Variable:
    side = Side.of(variable.values, np.array(variable.nominal))
    return Variable(side.values, tuple(side.nominal.tolist()), ("",) * len(side.nominal))
