"""Named benchmark tasks from many families, so that one study setting can range over them."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from studyrun.settings import one_of, setting
from studyrun.tasks.base import Pairs, Task, Truth
from studyrun.tasks.channels import LabelledGaussian, NoisyLabel, Parity, Volatility, Wave
from studyrun.tasks.gaussian_mean import GaussianMean
from studyrun.tasks.gaussians import DenseGaussian, SparseGaussian
from studyrun.tasks.linear_learners import NoisyDescent, NoisyRidge, VectorMean
from studyrun.tasks.maps import Mapped
from studyrun.tasks.non_gaussian import Mixture, Student, UniformNoise

# `auto` was designed on these, and its study searches on them.
SEARCHED: dict[str, Task] = {
    "warped-mean": Mapped(GaussianMean("mi", 8, 0.15), "warp"),
    "dense": DenseGaussian(12, 0.3),
    "sparse": Mapped(SparseGaussian(16, 0.7, 3), "warp"),
    "student": Student(4, 2.5, 0.2),
    "warped-student": Mapped(Student(1, 1.3, 0.4), "warp"),
    "uniform": UniformNoise(0.4),
    "rotated-uniform": Mapped(UniformNoise(0.9, 2), "rotate"),
    "mixture": Mixture(2, 5),
    "label": NoisyLabel(8, 0.4),
    "labelled": LabelledGaussian(5, 0.6, 3),
    "parity": Parity(4, 0.5),
    "twisted": Mapped(SparseGaussian(4, 0.85, 2), "twist"),
    "warped-rotated": Mapped(SparseGaussian(4, 0.75, 3), "warp+rotate"),
}

# Cases that neither the design nor the search met.
KEPT_OUT: dict[str, Task] = {
    "vector-mean": VectorMean("mi", 6, 0.3, 3),
    "ridge": NoisyRidge("mi", 20, 0.2, 4),
    "descent": NoisyDescent("ismi", 8, 0.05, 3),
    "wave": Wave(3, 0.3),
    "wave-among-noise": Wave(1, 0.45, 8),
    "volatility": Volatility(1.0, 3),
    "bent": Mapped(SparseGaussian(3, 0.7, 2), "bend"),
    "coiled": Mapped(SparseGaussian(2, 0.6, 2), "coil"),
}

CASES = SEARCHED | KEPT_OUT


@dataclass(frozen=True)
class Catalogue(Task):
    """One of the ready-made benchmark tasks in `CASES`, chosen by its name `case`."""

    case: str = setting(one_of(CASES))
    finite = True

    def sample(self, rows: int, rng: np.random.Generator) -> Pairs:
        return CASES[self.case].sample(rows, rng)

    def truth(self) -> Truth:
        return CASES[self.case].truth()

    @property
    def truth_key(self) -> Hashable:
        return self.case
