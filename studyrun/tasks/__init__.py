"""Tasks: distributions of (X, Y) whose true mutual information is known."""

from studyrun.registry import Registry
from studyrun.tasks import channels, gaussians, linear_learners, non_gaussian
from studyrun.tasks.base import Need, Pairs, Task, Truth
from studyrun.tasks.catalogue import Catalogue
from studyrun.tasks.correlated_gaussian import CorrelatedGaussian, Staircase
from studyrun.tasks.gaussian_mean import GaussianMean

__all__ = [
    "LEARNER_TASK",
    "TABLE_TASK",
    "TASKS",
    "CorrelatedGaussian",
    "GaussianMean",
    "Need",
    "Pairs",
    "Staircase",
    "Task",
    "Truth",
]

TABLE_TASK = "table"
LEARNER_TASK = "learner"

TASKS: Registry[type[Task]] = Registry(
    "task",
    Task,
    {
        "gaussian-mean": GaussianMean,
        "correlated-gaussian": CorrelatedGaussian,
        "staircase": Staircase,
        "vector-mean": linear_learners.VectorMean,
        "ridge": linear_learners.NoisyRidge,
        "noisy-descent": linear_learners.NoisyDescent,
        "dense-gaussian": gaussians.DenseGaussian,
        "sparse-gaussian": gaussians.SparseGaussian,
        "student": non_gaussian.Student,
        "uniform-noise": non_gaussian.UniformNoise,
        "mixture": non_gaussian.Mixture,
        "independent": non_gaussian.Independent,
        "noisy-label": channels.NoisyLabel,
        "labelled-gaussian": channels.LabelledGaussian,
        "parity": channels.Parity,
        "wave": channels.Wave,
        "volatility": channels.Volatility,
        "catalogue": Catalogue,
    },
    # These are built on the layers above this one.
    elsewhere={
        TABLE_TASK: "studyrun.estimation.task:TableTask",
        LEARNER_TASK: "studyrun.generalization.task:LearnerTask",
    },
)
