"""Logging a study as an MLflow experiment, with trials nested under their regime or grid."""

import hashlib
import math
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from mlflow.exceptions import MlflowException

from studyrun.errors import UsageError
from studyrun.estimators.measurement import objective
from studyrun.reporting.blocks import REPORT
from studyrun.reporting.experiment import DESCRIPTION, Experiment, TrialRun, description
from studyrun.reporting.html_page import as_html
from studyrun.reporting.markdown import README
from studyrun.reporting.tracking import Tracking
from studyrun.tuning.advice.published import read_guidelines
from studyrun.tuning.analysis.accuracy import Accuracy
from studyrun.tuning.analysis.confirmation import split_cells
from studyrun.tuning.analysis.guidelines import BoundGuideline, Guideline, GuidelinesFile
from studyrun.tuning.analysis.study import Findings, searched_keys
from studyrun.tuning.archive import unpack
from studyrun.tuning.folder import ARCHIVE, GUIDELINES
from studyrun.tuning.record import Record
from studyrun.tuning.report.page import published_page
from studyrun.tuning.report.views import write_views
from studyrun.tuning.trial import SWEEP_STAGES, Trial
from studyrun.tuning.wording import describe_cell, recipe_title, side_by_side

_FIXED_PARAMETERS = dict.fromkeys(
    ["group", "stage", "recipe", "replicates", "first_replicate", "masks"]
)
_SHOWN_METRICS = ("nmse", "times_floor", "underfit_share")  # runs are sorted by the first
_MOST_SHOWN_KNOBS = 6  # more columns would not fit a screen


class RecordMirror:
    """Writes a study's trials and guidelines to MLflow. Writing twice creates no duplicates."""

    def __init__(self, tracking: Tracking, header: Mapping[str, Any]) -> None:
        self._meaning = header["meaning"]
        self._experiment = Experiment(tracking, header["study"]["name"], header["id"])

    def is_stale(self) -> bool:
        """Whether the user has deleted a regime's or grid's run, so that this must be reopened."""
        return self._experiment.has_lost_a_group()

    def add(self, trial: Trial) -> None:
        """Write a finished trial's run."""
        outcome, job = trial.outcome, trial.job
        if outcome is None or trial.id in self._experiment:
            return
        tags = {f"place.{key}": str(value) for key, value in outcome.place.items()}
        if outcome.failure:
            tags[DESCRIPTION] = description([outcome.failure])
        cells = trial.measurements
        facts = {"replicates": len(cells[0].estimates) if cells else job.replicates}
        if job.first:
            facts["first_replicate"] = job.first
        if len(masks := {c.rows // c.contexts for c in cells if c.contexts}) == 1:
            facts["masks"] = masks.pop()
        cell = job.cells[0] if job.stage in ("grid", *SWEEP_STAGES) else {}
        parameters = _parameters(job.stage, job.label, job.recipe, cell, **facts)
        name = f"{job.label} ({job.seed_stage if job.stage == 'confirmation' else job.stage})"
        run = TrialRun(name, parameters, self._metrics(trial), tags, bool(outcome.failure))
        began, ended = (int(1000 * (outcome.recorded - lead)) for lead in (outcome.seconds, 0))
        self._experiment.add(trial.id, job.group, run, began, ended)

    def publish(self, findings: Findings, folder: Path) -> None:
        """Put the advice, and the report in `folder`, on the run of every regime and grid."""
        experiment, study = self._experiment, findings.header["study"]
        lines = []
        for regime in findings.regimes:
            lines.append(f"{describe_cell(regime.settings)}. {regime.advice}")
            ended = max((t.outcome.recorded for t in regime.trials if t.outcome), default=0)
            if regime.guideline:
                _describe(experiment, regime.guideline, int(1000 * ended))
            else:
                tags = {DESCRIPTION: description([regime.advice])}
                experiment.log(experiment.group_run(regime.name), regime.settings, {}, 0, tags=tags)
        for name in self._meaning.get("comparison", ()):
            experiment.conclude(name, [folder / REPORT, folder / GUIDELINES])
        for name in [*self._meaning["regime"], *self._meaning["grid"]]:
            experiment.conclude(name, [folder / REPORT, folder / GUIDELINES])
        experiment.present(lines or [study["title"], study["description"]])
        _save_view(experiment, [knob.name for regime in findings.regimes for knob in regime.knobs])

    def _metrics(self, trial: Trial) -> dict[str, float]:
        if not (cells := trial.measurements):
            return {}
        if trial.job.stage == "confirmation" and trial.job.group in self._meaning["regime"]:
            cells = split_cells(trial, searched_keys(self._meaning["regime"][trial.job.group]))[1]
        found = Accuracy.of(cells)
        if trial.dropped:  # as the search scores it, or lucky first replicates would sort on top
            scale = math.exp(trial.objective - objective(cells))
            parts = {part: scale * getattr(found, part) for part in ("nmse", "bias2", "variance")}
            found = replace(found, **parts)
        metrics = _accuracy_metrics(found)
        if trial.job.stage == "grid" or math.isnan(cells[0].truth.value):
            estimates = cells[0].estimates
            metrics |= {"truth": cells[0].truth.value, "mean": sum(estimates) / len(estimates)}
        return metrics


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
                experiment.add(number, group, run, now, now)
        for guideline in study.recommendations:
            _describe(experiment, guideline, now)
        for group in [*(guideline.regime for guideline in study.recommendations), *study.grids]:
            experiment.conclude(group, [report, guidelines])
        experiment.present(f"{g.regime}. {g.advice}" for g in study.recommendations)
        _save_view(experiment, [knob.name for g in study.guidelines for knob in g.knobs])


def _published_runs(study: GuidelinesFile) -> Iterator[tuple[str, TrialRun]]:
    """Each with its regime's or grid's name."""
    for guideline in study.guidelines:
        for result in guideline.confirmation.compared:
            parameters = _parameters("confirmation", result.label, result.recipe)
            metrics = _accuracy_metrics(result.accuracy)
            yield guideline.regime, TrialRun(f"{result.label} (confirmation)", parameters, metrics)
        for proposal in guideline.proposals or guideline.front:
            title = recipe_title(proposal.recipe)
            parameters = _parameters("search", title, proposal.recipe)
            metrics = {"nmse": proposal.search_nmse, "seconds_an_estimate": proposal.seconds}
            yield guideline.regime, TrialRun(f"{title} (search)", parameters, metrics)
    for grid, rows in study.grids.items():
        for row in rows:
            parameters = _parameters("grid", row.label, {}, row.cell)
            metrics = {"truth": row.truth, "mean": row.mean.value} | _accuracy_metrics(row.accuracy)
            yield grid, TrialRun(f"{row.label} (grid)", parameters, metrics)


def _describe(experiment: Experiment, guideline: Guideline | BoundGuideline, when: int) -> None:
    """Put a guideline on its regime's run."""
    # Tags, not parameters, which could not change when a longer search finds another winner.
    knobs = guideline.knob_advice() if isinstance(guideline, Guideline) else []
    lines = [guideline.advice, *(f"{knob.name}: {knob}" for knob in knobs), *guideline.caveats]
    tags = {DESCRIPTION: description(lines)}
    tags |= {"verdict": guideline.verdict, "recommended": guideline.recommended.label}
    if isinstance(guideline, BoundGuideline):
        metrics, step = {"lower_bound": guideline.nats.value}, 0
    else:
        found, nmse = guideline.confirmation, guideline.nmse
        metrics, step = _accuracy_metrics(found.recommended.accuracy), found.proposals
        metrics |= {"nmse": nmse.value, "nmse_low": nmse.low, "nmse_high": nmse.high}
        metrics["paper_nmse"] = found.paper.nmse.value
    run_id = experiment.group_run(guideline.regime)
    experiment.log(run_id, guideline.settings, metrics, when, step, tags)


def _save_view(experiment: Experiment, searched: Iterable[str]) -> None:
    names = [*side_by_side(_FIXED_PARAMETERS, dict.fromkeys(searched), {}, ())]
    knobs = names[len(_FIXED_PARAMETERS) :][:_MOST_SHOWN_KNOBS]
    experiment.save_view(_SHOWN_METRICS, ["group", "stage", *knobs])


def _parameters(
    stage: str, label: str, knobs: Mapping[str, Any], cell: Mapping[str, Any] = {}, **facts: int
) -> dict[str, Any]:
    fixed = _FIXED_PARAMETERS | {"stage": stage, "recipe": label} | facts
    parameters = side_by_side(fixed, knobs, cell, knobs)
    return {key: value for key, value in parameters.items() if value is not None}


def _accuracy_metrics(accuracy: Accuracy) -> dict[str, float]:
    floor = accuracy.floor_nmse
    return asdict(accuracy) | {"times_floor": accuracy.nmse / floor if floor else math.nan}
