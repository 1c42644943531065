"""Every replicate of a study as one table."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from studyrun.estimators.recipe import KNOBS
from studyrun.tuning.trial import Trial


def replicate_table(trials: Sequence[Trial]) -> pd.DataFrame:
    """docs/formats.md lists the columns."""
    cells = pd.DataFrame(_cells(trials))
    if cells.empty:
        return cells
    types = {"replicate": int, "estimate": float, "relative_error": float, "epochs": float}
    types |= {"diverged": bool, "underfit": bool}
    for column in cells.columns.difference(list(types)):
        # Two tasks may give one setting's name to a number and to text. Parquet cannot mix them.
        if pd.api.types.infer_dtype(cells[column]).startswith("mixed"):
            cells[column] = cells[column].astype("string")
    return cells.explode(list(types), ignore_index=True).astype(types)


def _cells(trials: Sequence[Trial]) -> Iterator[dict[str, Any]]:
    for trial in trials:
        job = trial.job
        for cell in trial.measurements:
            own = {
                "group": job.group,
                "stage": job.stage,
                "after": job.after,
                "trial": trial.id,
                "label": job.label,
                "cell": cell.key,
                "rows": cell.rows,
                "truth": cell.truth.value,
                "truth_standard_error": cell.truth.standard_error,
                "floor_nmse": cell.floor_nmse,
                "replicate": range(len(cell.estimates)),
                "estimate": cell.estimates,
                "relative_error": cell.relative_errors,
                "diverged": cell.diverged,
                "underfit": cell.underfit,
                "epochs": cell.epochs,
                "seconds": cell.fit_seconds / len(cell.estimates),
                **job.recipe,
                "contexts": cell.contexts,
            }
            taken = {*own, *KNOBS}
            yield own | {f"task_{key}" if key in taken else key: v for key, v in cell.cell.items()}
