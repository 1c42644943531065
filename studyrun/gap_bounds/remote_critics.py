"""Training the critics on the Ray that ran the fits, while this process loads MLflow."""

from contextlib import suppress
from pathlib import Path

from studyrun.estimators.information import Information
from studyrun.gap_bounds.weight_bounds import Pending
from studyrun.reporting.tracking import Tracking


def submit_to_ray(out: Path, estimate: Pending) -> Pending:
    """Start `estimate` as a Ray task, and return a function that waits for its result.

    `out` is the folder that holds the results.
    """
    import ray

    future = ray.remote(_run).remote(estimate)

    def wait() -> Information:
        with suppress(Exception):  # any fault comes up again where it is used
            Tracking.of(out).load()
        try:
            found: Information = ray.get(future)
        except ray.exceptions.RayError:  # a fault of the estimate's own is raised again, plainly
            return estimate()
        return found

    return wait


def _run(estimate: Pending) -> Information:
    return estimate()
