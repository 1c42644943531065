"""Distributions with known truths."""

from studyrun.registry import Registry
from studyrun.tasks.base import Need, Pairs, Task, Truth
from studyrun.tasks.correlated_gaussian import CorrelatedGaussian, Staircase
from studyrun.tasks.gaussian_mean import GaussianMean

__all__ = [
    "TASKS",
    "CorrelatedGaussian",
    "GaussianMean",
    "Need",
    "Pairs",
    "Staircase",
    "Task",
    "Truth",
]

TASKS: Registry[type[Task]] = Registry(
    "task",
    Task,
    {
        "gaussian-mean": GaussianMean,
        "correlated-gaussian": CorrelatedGaussian,
        "staircase": Staircase,
    },
)
