"""A learner's bounds in MLflow: an experiment a learner, and a run for each N and setting."""

import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from studyrun.learning.cases import Case
from studyrun.learning.folder import RESULTS
from studyrun.learning.result import Result
from studyrun.learning.wording import conclusion
from studyrun.reports.tracking import Tracking
from studyrun.search.folder import REPORT


def publish(
    out: Path, folder: Path, finished: Sequence[tuple[Case, Result]], say: Callable[[str], None]
) -> bool:
    """Returns whether that worked. The fits and the page do not depend on it."""
    tracking = Tracking.of(out)
    try:
        _write(tracking, folder, finished)
    except Exception as error:
        say(f"MLflow cannot be written to; the fits are not affected. {tracking.cause(error)}")
        return False
    return True


def _write(tracking: Tracking, folder: Path, finished: Sequence[tuple[Case, Result]]) -> None:
    from studyrun.reports.mirror import Mirror

    mirror = Mirror(tracking, {"id": folder.name, "study": {"name": folder.name}, "meaning": {}})
    for case, result in finished:
        parameters = {"learner": case.name, "n": result.n, "masks": result.masks}
        parameters |= {"seed": result.seed} | {f"set.{k}": v for k, v in result.settings.items()}
        mirror.summarise(
            f"{case} [{case.key[:8]}]",
            [conclusion(result), result.reason, *result.warnings, result.population],
            parameters,
            _metrics(result),
            result.fits,
            [folder / REPORT, folder / RESULTS],
        )


def _metrics(result: Result) -> dict[str, float]:
    gap = result.gap
    metrics = {"quoted": result.quoted, "gap": gap.value, "gap_low": gap.low, "gap_high": gap.high}
    for bound in result.bounds:
        if bound.value is not None:
            # The kind is in the name, so that no chart mixes up what holds with what may not.
            words = (re.sub(r"[^\w-]+", "_", text) for text in (bound.kind, bound.name))
            metrics["/".join(words)] = bound.value
    return metrics
