"""Find out which settings of neural mutual information estimators work."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["bounds", "estimate"]
__version__ = "0.5.0"

if TYPE_CHECKING:
    from studyrun.estimation.estimate import estimate
    from studyrun.gap_bounds.run import bounds

# Imported at first use, so that the command line and the numerical core start without them.
_HOMES = {"bounds": "studyrun.gap_bounds.run", "estimate": "studyrun.estimation.estimate"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'studyrun' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
