"""A study that was given as a dict, in the form that a study file has."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from studyrun.errors import UsageError
from studyrun.estimators.critics import CRITICS
from studyrun.estimators.recipe import ESTIMATORS, Recipe
from studyrun.estimators.variants import VARIANTS
from studyrun.registry import UserCode
from studyrun.settings import MAX_NESTING
from studyrun.tasks import TASKS


def as_plain(value: Any, code: UserCode, levels: int = MAX_NESTING) -> Any:
    """Convert a study's dict, or a value in it, to types that TOML can hold.

    A function, class or other object is replaced by its name. A user's own is registered in `code`
    under that name. Keys whose value is None are dropped. `levels` limits the depth of nesting.
    """
    if not levels:
        raise UsageError(f"is nested more than {MAX_NESTING} levels deep. Flatten it")
    if isinstance(value, Recipe):
        for part in value.code.objects.values():
            code.name_of(part)
        value = value.to_dict()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        given = {str(key): item for key, item in value.items() if item is not None}
        return {key: as_plain(item, code, levels - 1) for key, item in given.items()}
    if isinstance(value, list | tuple | range):
        return [as_plain(item, code, levels - 1) for item in value]
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, bool | int | float | str):
        return value
    shipped = (pair for parts in (ESTIMATORS, VARIANTS, CRITICS, TASKS) for pair in parts.items())
    return next((name for name, part in shipped if part is value), None) or code.name_of(value)
