"""Find out which settings of neural mutual information estimators work."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.5.0"

# Imported at first use, so that the command line and the numerical core start without them.
_HOMES = {
    "run": "tuning.run",
    "StudyResult": "tuning.result",
    "compare": "tuning.comparison.compare",
    "ComparisonResult": "tuning.comparison.compare",
    "measure": "tuning.measure",
    "Measured": "tuning.measure",
    "advise": "tuning.advice.advice",
    "Advice": "tuning.advice.advice",
    "estimate": "estimation.estimate",
    "Estimate": "estimation.result",
    "rank": "estimation.ranking.rank",
    "mutual_info": "estimation.ranking.rank",
    "Ranking": "estimation.ranking.result",
    "weight_information": "estimation.weight_information",
    "WeightInformation": "estimation.weight_information",
    "bounds": "gap_bounds.run",
    "BoundsResult": "gap_bounds.result",
    "BoundsSweep": "gap_bounds.result",
    "Estimator": "estimators.estimator",
    "Knob": "estimators.knobs",
    "Recipe": "estimators.recipe",
    "UsageError": "errors",
}
__all__ = [
    "Advice",
    "BoundsResult",
    "BoundsSweep",
    "ComparisonResult",
    "Estimate",
    "Estimator",
    "Knob",
    "Measured",
    "Ranking",
    "Recipe",
    "StudyResult",
    "UsageError",
    "WeightInformation",
    "advise",
    "bounds",
    "compare",
    "estimate",
    "measure",
    "mutual_info",
    "nn",
    "rank",
    "run",
    "weight_information",
]

if TYPE_CHECKING:
    from studyrun import nn
    from studyrun.errors import UsageError
    from studyrun.estimation.estimate import estimate
    from studyrun.estimation.ranking.rank import mutual_info, rank
    from studyrun.estimation.ranking.result import Ranking
    from studyrun.estimation.result import Estimate
    from studyrun.estimation.weight_information import WeightInformation, weight_information
    from studyrun.estimators.estimator import Estimator
    from studyrun.estimators.knobs import Knob
    from studyrun.estimators.recipe import Recipe
    from studyrun.gap_bounds.result import BoundsResult, BoundsSweep
    from studyrun.gap_bounds.run import bounds
    from studyrun.tuning.advice.advice import Advice, advise
    from studyrun.tuning.comparison.compare import ComparisonResult, compare
    from studyrun.tuning.measure import Measured, measure
    from studyrun.tuning.result import StudyResult
    from studyrun.tuning.run import run


def __getattr__(name: str) -> Any:
    if name == "nn":
        return import_module("studyrun.nn")
    if name not in _HOMES:
        raise AttributeError(f"module 'studyrun' has no attribute {name!r}")
    return getattr(import_module(f"studyrun.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
