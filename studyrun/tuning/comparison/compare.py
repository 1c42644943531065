"""`studyrun.compare`: a study that tunes several estimators alike, and ranks them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from studyrun.registry import UserCode
from studyrun.tuning.comparison.plan import DEFAULT_TASKS
from studyrun.tuning.plan.from_python import as_plain
from studyrun.tuning.result import StudyResult
from studyrun.tuning.run import run
from studyrun.tuning.wording import part_name

_BUDGET = {"trials": 20, "replicates": 4, "confirmation_replicates": 16}


@dataclass(frozen=True, repr=False)
class ComparisonResult(StudyResult):
    """A study's result, with its comparison as data frames. It displays as its table."""

    @property
    def table(self) -> pd.DataFrame:
        """A row for each estimator, tuned and untuned. docs/formats.md lists the columns."""
        from studyrun.tuning.comparison.report import score_frame

        assert self.findings.comparison
        return score_frame(self.findings.comparison)

    @property
    def ratios(self) -> pd.DataFrame:
        """The ratio of MSEs for each pair of those rows, with an interval that allows for all."""
        from studyrun.tuning.comparison.report import ratio_frame

        assert self.findings.comparison
        return ratio_frame(self.findings.comparison)


def compare(
    estimators: Sequence[Any] | Mapping[str, Any],
    tasks: str | Mapping[str, Any] = DEFAULT_TASKS,
    out: str | Path = "results",
    trials: int | None = None,
    *,
    name: str | None = None,
    replicates: int | None = None,
    seed: int = 0,
    retry_failed: bool = False,
) -> ComparisonResult:
    """Tune each estimator on the same budget, and confirm them all on the same fresh data.

    Args:
        estimators: A list, or a dict by the names that the table is to show. Each is a shipped
            recipe's name, a function `f(x, y)`, or a search space such as
            `{"method": f, "k": [1, 3, 10]}`. A shipped estimator brings its own space.
        tasks: "low-dimensional", "learners" or "high-information". Or a dict with the cells to
            `search` on and to `confirm` on, as a study's regime has them.
        out: The folder that holds the results.
        trials: Proposals for each estimator, by default 20. More than before extends the study.
        name: Of the study and its folder. By default it is made from the estimators and tasks.
        replicates: At most this many for each cell, to try a comparison out.
        seed: Of all the data.
        retry_failed: Whether to run failed trials again.

    Returns:
        Its `table` and `ratios`. Its `folder` has the table as CSV, Markdown and LaTeX, and the
        figure as PDF and PNG.

    Example:
        >>> studyrun.compare(["mine", "smile", "ksg"]).table  # doctest: +SKIP
    """
    study = {
        "name": name or _default_name(estimators, tasks),
        "title": "A comparison of estimators",
        "seed": seed,
        "budget": _BUDGET,
        "comparison": {"estimators": estimators, "tasks": tasks},
    }
    result = run(study, out, trials, replicates=replicates, retry_failed=retry_failed)
    return ComparisonResult(result.folder, result.findings, result.tracking)


def _default_name(estimators: Any, tasks: Any) -> str:
    listed = as_plain(estimators, UserCode())
    names = [
        str(each.get("variant", each.get("method", "own")) if isinstance(each, dict) else each)
        for each in ([listed] if isinstance(listed, str) else listed)
    ]
    versus = "-vs-".join(re.sub(r"\W+", "-", part_name(name)).strip("-") for name in names)
    return f"{versus[:75]}-on-{tasks if isinstance(tasks, str) else 'own-tasks':.20}"
