"""Loading published studies, and their index, into MLflow."""

import hashlib
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from mlflow.exceptions import MlflowException

from studyrun.errors import UsageError
from studyrun.reporting.blocks import REPORT
from studyrun.reporting.experiment import INDEX_ID, Experiment, TrialRun, mirrored_records
from studyrun.reporting.html_page import as_html
from studyrun.reporting.markdown import README
from studyrun.reporting.tracking import Tracking
from studyrun.tuning.advice.published import read_guidelines
from studyrun.tuning.analysis.guidelines import GuidelinesFile
from studyrun.tuning.analysis.study import Findings
from studyrun.tuning.archive import unpack
from studyrun.tuning.folder import ARCHIVE
from studyrun.tuning.record import Record
from studyrun.tuning.report.index import TITLE, index_page
from studyrun.tuning.report.mirror import (
    RANKED,
    RecordMirror,
    accuracy_metrics,
    describe_guideline,
    run_parameters,
    save_trials_view,
)
from studyrun.tuning.report.page import published_page
from studyrun.tuning.report.views import write_views
from studyrun.tuning.wording import (
    describe_cell,
    label_title,
    recipe_title,
)


def mirror_published(tracking: Tracking, guidelines: Path) -> None:
    """Load a published study into MLflow, given its guidelines.json.

    With its record beside that, every trial is loaded. Without, only what that file holds.
    """
    try:
        if guidelines.with_name(ARCHIVE).exists():
            _mirror_archive(tracking, guidelines.parent)
        else:
            _mirror_guidelines(tracking, guidelines)
    except MlflowException as error:
        raise UsageError(f"cannot write to MLflow: {tracking.cause(error)}") from None


def _mirror_archive(tracking: Tracking, published: Path) -> None:
    digest = hashlib.md5((published / ARCHIVE).read_bytes()).hexdigest()
    with tempfile.TemporaryDirectory() as name:
        unpack(published, folder := Path(name))
        record = Record(folder)
        write_views(findings := Findings.of(record), folder)
        study = {"name": f"{record.header['study']['name']} (published)"}
        mirror = RecordMirror(tracking, record.header | {"id": digest, "study": study})
        for trial in record.trials:
            mirror.add(trial)
        mirror.publish(findings, folder)


def _mirror_guidelines(tracking: Tracking, guidelines: Path) -> None:
    study, readme = read_guidelines(guidelines), guidelines.with_name(README)
    if not readme.is_file():
        raise UsageError(f"{readme.parent} has no {README}. `studyrun publish` writes both files")
    digest = hashlib.md5(guidelines.read_bytes() + readme.read_bytes()).hexdigest()
    now = int(1000 * time.time())
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, REPORT)
        report.write_text(as_html(published_page(study, guidelines.parent)), encoding="utf-8")
        experiment = Experiment(tracking, f"{study.study} (published)", digest)
        for number, (group, run) in enumerate(_published_runs(study)):
            if number not in experiment:
                experiment.add(number, group, run._replace(tags={RANKED: "true"}), now, now)
        for guideline in study.recommendations:
            describe_guideline(experiment, guideline, now)
        for group in [*(guideline.regime for guideline in study.recommendations), *study.grids]:
            experiment.conclude(group, [report, guidelines])
        experiment.present(f"{g.regime}. {g.advice}" for g in study.recommendations)
        save_trials_view(experiment, [knob.name for g in study.guidelines for knob in g.knobs])


def _published_runs(study: GuidelinesFile) -> Iterator[tuple[str, TrialRun]]:
    """Each with its regime's or grid's name."""
    for guideline in study.guidelines:
        for result in guideline.confirmation.compared:
            parameters = run_parameters("confirmation", result.label, result.recipe)
            metrics = accuracy_metrics(result.accuracy)
            yield guideline.regime, TrialRun(f"{result.label} (confirmation)", parameters, metrics)
        for proposal in guideline.proposals or guideline.front:
            title = recipe_title(proposal.recipe)
            parameters = run_parameters("search", title, proposal.recipe)
            metrics = {"nmse": proposal.search_nmse, "seconds_an_estimate": proposal.seconds}
            yield guideline.regime, TrialRun(f"{title} (search)", parameters, metrics)
    for grid, rows in study.grids.items():
        for row in rows:
            parameters = run_parameters("grid", row.label, {}, row.cell)
            metrics = {"truth": row.truth, "mean": row.mean.value} | accuracy_metrics(row.accuracy)
            yield (
                grid,
                TrialRun(
                    f"{label_title(row.label)}, {describe_cell(row.cell)} (grid)",
                    parameters,
                    metrics,
                ),
            )


def mirror_index(tracking: Tracking, published: Mapping[str, Path]) -> None:
    """Load the index of these published studies into MLflow, unless it is there as it stands."""
    digest = hashlib.md5(b"".join(path.read_bytes() for path in published.values())).hexdigest()
    if INDEX_ID + digest not in mirrored_records(tracking):
        page = index_page({name: read_guidelines(path) for name, path in published.items()})
        experiment = Experiment(tracking, TITLE, INDEX_ID + digest)
        experiment.conclude(TITLE, [], {REPORT: as_html(page)})
        experiment.present(["The answer of the published studies."])
