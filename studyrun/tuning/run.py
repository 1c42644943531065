"""`studyrun.run`: run a study or go on with it, and write its report."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from studyrun.outputs import require_replaceable
from studyrun.reporting.console import say
from studyrun.reporting.tracking import Tracking
from studyrun.runtime.folders import locked, results_folder
from studyrun.runtime.jobs import out_option
from studyrun.runtime.session import python_call
from studyrun.settings import read_toml
from studyrun.tuning.analysis.study import Findings
from studyrun.tuning.folder import DATABASE, VIEWS, require_record
from studyrun.tuning.plan.study import Study
from studyrun.tuning.plan.study_file import as_it_began, load_study, shipped_studies
from studyrun.tuning.record import Record, changes_of_meaning, read_header
from studyrun.tuning.report.live_mirror import LiveMirror
from studyrun.tuning.result import StudyResult
from studyrun.tuning.search.launch import launch
from studyrun.tuning.search.progress import ProgressTable
from studyrun.tuning.search.scheduler import Scheduler, retry_failures
from studyrun.tuning.trial import Trial


@python_call()
def run(
    study: str | Path | Mapping[str, Any] | Study,
    out: str | Path = "results",
    trials: int | None = None,
    *,
    replicates: int | None = None,
    minutes: float | None = None,
    retry_failed: bool = False,
    wait: bool = False,
) -> StudyResult:
    """Run a study, or go on with one that was interrupted. Progress goes to standard error.

    Args:
        study: A shipped study's name, a study file, or a dict shaped like that file with a `name`.
            In a dict, functions, variants, critics and task classes may stand for their names.
        out: The folder that holds the results. The study gets a folder of its name in it.
        trials: Proposals for each regime. More than before extends the study.
        replicates: At most this many for each cell, to try a large study out.
        minutes: A time budget. The search ends in time to confirm what it has found.
        retry_failed: Whether to run failed trials again.
        wait: Whether to wait for an autoscaler, if no node can run a trial.

    Returns:
        Its `guidelines`, its `replicates` as a data frame, and the path of its `report`.

    Raises:
        UsageError: For a mistake in the study, before any trial runs.

    Example:
        >>> result = studyrun.run("quick", trials=10)  # doctest: +SKIP
        >>> print(result.guidelines[0].recipe)  # doctest: +SKIP
    """
    plan = study if isinstance(study, Study) else load_study(study)

    def as_asked(plan: Study) -> Study:
        return plan.with_budget(trials=trials, minutes=minutes).thinned(replicates)

    as_asked(plan)  # before any folder is made, so that a bad option leaves none behind
    with results_folder(out, plan.name, plan.views) as folder, plan.code.importable():
        plan = as_asked(_as_in(folder, plan))
        record = Record.of(plan, folder)
        if retry_failed:
            retry_failures(record)
        scheduler, tracking = Scheduler(plan, record), Tracking.of(folder.parent)
        mirror, progress = LiveMirror(tracking, record, say), ProgressTable(scheduler)

        def finished(trial: Trial, workers: int) -> None:
            mirror.add(trial)
            progress.finished(trial, workers)

        record.note("finished", not scheduler.left)
        if scheduler.left:
            # MLflow then loads while the first workers start, and does not hold them up.
            record.on_new_trial = mirror.start
            try:
                with progress.shown():
                    launch(scheduler, finished, wait)
            finally:
                mirror.stop()
            record.note("finished", True)
        return _conclude(record, folder, tracking, mirror)


def _as_in(folder: Path, study: Study) -> Study:
    """A shipped study's file can change with a release. Its old results keep to the old file."""
    shipped = shipped_studies().get(study.name)
    if not (shipped and (folder / DATABASE).exists() and study.source == read_toml(shipped)[0]):
        return study
    header = read_header(folder)
    source = header["study"]["source"]
    if source == study.source or header["files"] or not changes_of_meaning(header, study):
        return study
    say(
        f"{folder} was begun from an earlier {study.name}.toml, and goes on from that one. To run "
        f"today's, move that folder away or choose another {out_option()} (with make, OUT=)."
    )
    return as_it_began(study, source)


def rebuild(folder: Path) -> StudyResult:
    """Write a study's report, data files and MLflow runs again, from the record in its folder."""
    require_record(folder)
    require_replaceable(folder / name for name in VIEWS)
    with locked(folder):
        record, tracking = Record(folder), Tracking.of(folder.parent)
        return _conclude(record, folder, tracking, LiveMirror(tracking, record, say))


def _conclude(record: Record, folder: Path, tracking: Tracking, mirror: LiveMirror) -> StudyResult:
    # Only here, so that no trial waits for matplotlib to load.
    from studyrun.tuning.report.views import write_views

    findings = Findings.of(record)
    write_views(findings, folder)
    return StudyResult(folder, findings, tracking if mirror.publish(findings) else None)
