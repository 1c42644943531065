"""`studyrun.measure`: one recipe on one cell, without Ray."""

import math
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

from studyrun.errors import UsageError
from studyrun.estimators.estimator import Progress
from studyrun.estimators.measurement import Measurement
from studyrun.estimators.recipe import load_recipe
from studyrun.registry import UserCode
from studyrun.reporting.numbers import format_number, with_interval
from studyrun.settings import SEED
from studyrun.tasks import TASKS, Task
from studyrun.tasks.cell import Cell
from studyrun.tuning.plan.study import REPLICATES
from studyrun.tuning.wording import describe_cell, describe_recipe


@dataclass(frozen=True, kw_only=True, repr=False)
class Measured(Measurement):
    """A `Measurement`, with the recipe that made it. It prints as a short table."""

    recipe: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        """Return the measurement as the dict that `studyrun measure --json` prints."""
        return {
            "cell": self.cell,
            "recipe": self.recipe,
            "rows": self.rows,
            "contexts": self.contexts,
            "truth": self.truth.value,
            "truth_standard_error": self.truth.standard_error,
            "estimates": self.estimates,
            "nmse": self.nmse,
            "floor_nmse": self.floor_nmse,
            "underfit": int(self.underfit.sum()),
            "diverged": int(self.diverged.sum()),
            "coverage": self.coverage,
            "epochs": self.epochs,
            "fit_seconds": self.fit_seconds,
        }

    def __repr__(self) -> str:
        # These import SciPy, which a refusal should not wait for.
        from studyrun.tuning.analysis.accuracy import CellResult, relative_errors
        from studyrun.tuning.analysis.intervals import nmse_interval

        count = len(self.estimates)
        rows = {
            "cell": describe_cell(self.cell),
            "recipe": describe_recipe(self.recipe, self.cell["samples"], whole=True),
            "truth": f"{format_number(self.truth.value, 4)} nats",
            "mean": f"{with_interval(CellResult.of(self).mean, 3)} nats",
        }
        if not math.isnan(self.nmse):
            spread = nmse_interval(relative_errors([self])) if count > 1 else None
            rows["nMSE"] = with_interval(spread) if spread else format_number(self.nmse)
            rows["floor"] = format_number(self.floor_nmse)
            if self.floor_nmse >= 1:
                rows["floor"] += ": hopeless, since always answering 0 scores 1"
        underfit, diverged = self.underfit.sum(), self.diverged.sum()
        rows["replicates"] = f"{count}, of which {underfit} underfitted and {diverged} diverged"
        if self.intervals and not math.isnan(self.truth.value):
            rows["coverage"] = f"{self.coverage:.0%} of its own 95% intervals hold the truth"
        rows["fitting"] = f"{format_number(self.fit_seconds)} s"
        if any(self.epochs):
            rows["fitting"] += f", {fmean(self.epochs):.0f} epochs on average"
        return "\n".join(f"{name:<11}{text}" for name, text in rows.items())


def measure(
    task: str | type[Task] | Task = "gaussian-mean",
    recipe: Any = "paper",
    *,
    samples: int = 1000,
    replicates: int = 50,
    seed: int = 0,
    device: str | None = None,
    on_progress: Progress = lambda share_done: None,
    **settings: Any,
) -> Measured:
    """Measure a recipe's error on a task whose truth is known.

    Args:
        task: A task's name, `file.py:Name`, a subclass of `Task`, or one with its settings.
        recipe: A recipe's name or file, a dict of knobs, a `Recipe`, a `Variant`, or an estimator
            as `function(x, y, *, knob=default)`.
        samples: M, the rows that one estimate may use.
        replicates: K, the independent estimates.
        seed: All recipes meet the same data at the same seed.
        device: "cpu" or "cuda". By default a neural recipe takes a GPU, if there is one.
        on_progress: Gets the share that is done.
        **settings: The task's settings and the recipe's knobs. A name that both have is the task's.

    Returns:
        The `estimates`, the `truth`, and the `nmse`: their mean squared error over truth².

    Example:
        >>> found = measure(quantity="mi", n=5, noise=0.3, recipe="ksg", neighbours=3, replicates=4)
        >>> len(found.estimates), found.recipe
        (4, {'method': 'ksg', 'neighbours': 3})
    """
    REPLICATES.check("replicates", replicates)
    SEED.check("seed", seed)
    code = UserCode()
    if isinstance(task, Task):
        settings = asdict(task) | settings
        task = type(task)
    task_keys = [*TASKS.find(TASKS.name_of(task, code), code).__dataclass_fields__, "map"]
    knobs = {key: value for key, value in settings.items() if key not in task_keys}
    of_task = {key: value for key, value in settings.items() if key in task_keys}
    chosen = load_recipe(recipe, code).override(knobs, also_known=task_keys)
    cell = Cell.from_table({"task": task, "samples": samples, **of_task}, code)
    table = chosen.to_dict_on(cell.task)
    for knob in knobs.keys() & chosen.to_dict().keys() - table.keys():
        raise UsageError(f"{knob} = {knobs[knob]!r} has no effect except on CMI")
    chosen.lay_out(cell)

    from studyrun.estimators import replicates as fitting  # which imports torch

    found = fitting.measure(cell, chosen, replicates, seed, device=device, on_progress=on_progress)
    return Measured(**vars(found), recipe=table)
