"""From information to bounds on the generalization gap."""

from studyrun.generalization.learner import Learner
from studyrun.generalization.scikit import from_estimator

__all__ = ["Learner", "from_estimator"]
