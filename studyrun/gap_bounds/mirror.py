"""A learner's bounds in MLflow: an experiment a learner, and a run for each N and setting."""

import re
import time
from collections.abc import Callable
from pathlib import Path

from studyrun.gap_bounds.folder import RESULTS
from studyrun.gap_bounds.result import BoundsResult
from studyrun.reporting.blocks import REPORT
from studyrun.reporting.tracking import Tracking


def mirror(
    folder: Path, results: list[BoundsResult], keys: list[str], say: Callable[[str], None]
) -> bool:
    """Log each result to MLflow as a run, and return whether that succeeded.

    Logging the same fits again updates the same run. Another number of fits makes a new one.

    Args:
        folder: The learner's results folder, which names the experiment.
        results: The results to log.
        keys: For each result, the key under which its fits are stored.
        say: Takes the message if MLflow cannot be written to.
    """
    tracking = Tracking.of(folder.parent)
    try:
        from studyrun.reporting.experiment import DESCRIPTION, Experiment, description

        experiment = Experiment(tracking, folder.name, folder.name)
        for result, key in zip(results, keys, strict=True):
            run = f"{result.title}, {result.fits:,} fits [{key[:8]}]"
            parameters = {name: getattr(result, name) for name in ("n", "fits", "masks", "seed")}
            parameters |= {f"set.{name}": value for name, value in result.settings.items()}
            lines = [result.conclusion, *result.warnings, result.reason, result.population]
            tags = {DESCRIPTION: description(lines), "learner": result.learner}
            now = int(1000 * time.time())
            experiment.log(experiment.group_run(run), parameters, _metrics(result), now, tags=tags)
            experiment.conclude(run, [folder / REPORT, folder / RESULTS])
        experiment.present(result.conclusion for result in results)
    except Exception as error:
        say(f"MLflow cannot be written to; the fits are not affected. {tracking.cause(error)}")
        return False
    return True


def _metrics(result: BoundsResult) -> dict[str, float]:
    gap = result.gap
    metrics = {"quoted": result.quoted, "gap": gap.value, "gap_low": gap.low, "gap_high": gap.high}
    for bound in result.bounds:
        if bound.value is not None:
            # The kind is in the name, so that no chart mixes up what holds with what may not.
            words = (re.sub(r"[^\w-]+", "_", text) for text in (bound.kind, bound.name))
            metrics["/".join(words)] = bound.value
    return metrics
