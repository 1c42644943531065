"""A learner's bounds in MLflow: an experiment a learner, and a run for each N and setting."""

import re
import time
from pathlib import Path

from studyrun.gap_bounds import wording
from studyrun.gap_bounds.folder import RESULTS
from studyrun.gap_bounds.result import Result
from studyrun.reporting.blocks import REPORT
from studyrun.reporting.experiment import DESCRIPTION, Experiment, description
from studyrun.reporting.tracking import Tracking


class BoundsMirror:
    def __init__(self, tracking: Tracking, folder: Path) -> None:
        self._experiment = Experiment(tracking, folder.name, folder.name)
        self._folder = folder

    def add_result(self, result: Result, key: str) -> None:
        """The same fits give the same run again. Another budget gives another."""
        name = f"{wording.title(result)}, {result.fits:,} fits [{key[:8]}]"
        parameters = {name: getattr(result, name) for name in ("n", "fits", "masks", "seed")}
        parameters |= {f"set.{name}": value for name, value in result.settings.items()}
        lines = [wording.conclusion(result), *result.warnings, result.reason, result.population]
        tags = {DESCRIPTION: description(lines), "learner": result.learner}
        run_id, now = self._experiment.group_run(name), int(1000 * time.time())
        self._experiment.log(run_id, parameters, _metrics(result), now, tags=tags)
        self._experiment.conclude(name, [self._folder / REPORT, self._folder / RESULTS])


def _metrics(result: Result) -> dict[str, float]:
    gap = result.gap
    metrics = {"quoted": result.quoted, "gap": gap.value, "gap_low": gap.low, "gap_high": gap.high}
    for bound in result.bounds:
        if bound.value is not None:
            # The kind is in the name, so that no chart mixes up what holds with what may not.
            words = (re.sub(r"[^\w-]+", "_", text) for text in (bound.kind, bound.name))
            metrics["/".join(words)] = bound.value
    return metrics
