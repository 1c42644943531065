"""`studyrun rerun`."""

from pathlib import Path
from typing import Annotated

import typer

from studyrun.cli.terminal import DEFAULT_OUT, Device, Out, StudyName, study_folder
from studyrun.errors import UsageError
from studyrun.registry import UserCode
from studyrun.runtime.jobs import lasting


def rerun(
    study: StudyName,
    trial: Annotated[
        int, typer.Argument(help="Its number in `status`, MLflow or replicates.parquet.")
    ],
    out: Out = DEFAULT_OUT,
    device: Device = None,
) -> None:
    """Run one recorded trial again, in this process and without Ray. It changes nothing.

    Example: studyrun rerun quick 12
    """
    from studyrun.tuning.record import Record

    record = Record(study_folder(lasting(out), study))
    recorded = next((each for each in record.trials if each.id == trial), None)
    if recorded is None:
        raise UsageError(
            f"{record.folder.name} has no trial {trial}: it has {len(record.trials):,}"
        )
    # Another study's files can have the same names, so the current folder comes last.
    files = [study if Path(study).is_file() else None, record.header["study"]["path"]]
    code = UserCode(*(Path(file).parent for file in files if file), Path())

    import numpy as np

    from studyrun.tuning.measure import Measured
    from studyrun.tuning.search.worker import measure_jobs

    print(f"{recorded}, which failed with {recorded.failure}" if recorded.failure else recorded)
    if recorded.outcome and recorded.outcome.traceback:
        print(f"As recorded:\n{recorded.outcome.traceback}", flush=True)
    before = {cell.key: cell.estimates for cell in recorded.measurements}
    for cell in measure_jobs([recorded.job], code, device)[0]:
        print(f"\n{Measured(**vars(cell), recipe=recorded.job.recipe)}")
        if cell.key in before:
            # A race may end in another round than it did.
            shared = zip(cell.estimates, before[cell.key], strict=False)
            apart = np.max([abs(now - then) for now, then in shared])
            print(f"{'record':<11}its estimates differ from these by at most {apart:.2g}")
