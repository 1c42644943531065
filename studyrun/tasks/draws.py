"""Drawing from a task, and refusing data that no estimator should be blamed for."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from studyrun.errors import UsageError
from studyrun.tasks.base import Array, Pairs, Task, Truth

# Fewer than any cell has, so a transposed array that passes here fails at its first real draw.
_TRIAL_ROWS = 7


class BadTaskError(UsageError):
    """Raised when a task fails, or returns invalid samples or an invalid truth."""


def draw(task: Task, rows: int, rng: np.random.Generator, contexts: int | None = None) -> Pairs:
    """Sample a task, and check what it returns.

    Args:
        task: The distribution.
        rows: How many rows to draw in all.
        rng: The source of randomness.
        contexts: If given, the rows share this many contexts equally.

    Raises:
        BadTaskError: Unless x and y are finite arrays of shape (rows, columns).
    """
    if contexts:
        call = f"sample_contexts({contexts}, {rows // contexts}, rng)"
        drawn = task.sample_contexts(contexts, rows // contexts, rng)
    else:
        call, drawn = f"sample({rows}, rng)", task.sample(rows, rng)

    def fault(found: str, remedy: str) -> BadTaskError:
        return BadTaskError(f"the task {task} is at fault: {call} returned {found}. {remedy}")

    if not (isinstance(drawn, tuple | list) and len(drawn) == 2):
        raise fault(f"one {type(drawn).__name__}", "Return Pairs(x, y)")
    x, y = (_side(name, values, rows, fault) for name, values in zip("xy", drawn, strict=True))
    if x.shape[1] + y.shape[1] != task.columns:
        found = f"arrays of shapes {x.shape} and {y.shape}"
        raise fault(found, "Give each a shape of (rows, columns), with the same columns every time")
    return Pairs(x, y)


def try_out(task: Task) -> None:
    """Check a user's task on a few rows, so that a mistake shows before any work starts."""
    rng = np.random.default_rng(0)
    with _blamed_on(task):
        for stage in task.stages():
            draw(stage, _TRIAL_ROWS, rng)
        if task.has_contexts:
            draw(task, 6, rng, contexts=2)
        is_slow = type(task).finite is not Task.finite  # which is why `finite` is overridden
        if not is_slow and not isinstance(truth := task.truth(), Truth):
            raise BadTaskError(
                f"the task {task} is at fault: truth() returned {truth!r}. Return Truth(nats)"
            )


def _side(name: str, given: Any, rows: int, fault: Callable[[str, str], BadTaskError]) -> Array:
    values = np.asarray(given)
    if values.dtype.kind not in "biuf":
        raise fault(f"{name} of type {values.dtype}", "Return arrays of real numbers")
    if values.ndim != 2 or len(values) != rows or not values.shape[1]:
        remedy = f"Give it a shape of ({rows}, columns)"
        if values.shape == (rows,):
            remedy += f", as with {name}[:, None]"
        elif values.ndim == 2 and values.shape[1] == rows:
            remedy += f", as with {name}.T"
        raise fault(f"{name} of shape {values.shape}", remedy)
    if bad_rows := np.count_nonzero(~np.isfinite(values).all(1)):
        raise fault(f"NaN or infinity in {bad_rows:,} of {name}'s rows", "Make every value finite")
    return values


@contextmanager
def _blamed_on(task: Task) -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except Exception as error:
        package = Path(__file__).parents[1]
        frames = traceback.extract_tb(error.__traceback__)[1:]
        outside = (frame for frame in frames if not Path(frame.filename).is_relative_to(package))
        frame = next(outside, frames[-1])
        raise BadTaskError(
            f"the task {task} is at fault: asked for a few rows and its truth, it raised "
            f"{error!r}. Mend line {frame.lineno} of {frame.filename}"
        ) from error
