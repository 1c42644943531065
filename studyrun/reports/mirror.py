"""A record's copy in MLflow: an experiment a study, a run a regime or grid, its trials nested.

Each run is tagged with what it mirrors, so writing again fills gaps and never doubles anything.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from mlflow import MlflowClient
from mlflow.entities import Experiment, Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException

from studyrun.errors import UsageError
from studyrun.findings.accuracy import Accuracy
from studyrun.findings.guideline import split_cells
from studyrun.findings.study import Findings, RegimeFindings
from studyrun.reports.markdown import escaped
from studyrun.reports.tracking import Tracking
from studyrun.search.folder import GUIDELINES, REPORT
from studyrun.search.trial import Trial

_RECORD_TAG = "studyrun.record"
_GROUP_TAG = "studyrun.group"
_TRIAL_TAG = "studyrun.trial"
PUBLISHED_TAG = "studyrun.published"
DESCRIPTION = "mlflow.note.content"
_LONGEST_DESCRIPTION = 4900
# Without it, a fresh browser lands on pages for language models.
_VIEW = "?workflowType=machine_learning"


class Mirror:
    def __init__(self, tracking: Tracking, header: Mapping[str, Any]) -> None:
        self._client, self._meaning = tracking.client(), header["meaning"]
        self.experiment = self._open_experiment(tracking, header["study"]["name"], header["id"])
        self._groups: dict[str, str] = {}
        self._begun: dict[int, str] = {}
        self._mirrored: set[int] = set()
        for run in _runs(self._client, self.experiment):
            tags, run_id = run.data.tags, run.info.run_id
            if _GROUP_TAG in tags:
                self._groups[tags[_GROUP_TAG]] = run_id
            elif _TRIAL_TAG in tags and run.info.status == "RUNNING":
                self._begun[int(tags[_TRIAL_TAG])] = run_id
            elif _TRIAL_TAG in tags:
                self._mirrored.add(int(tags[_TRIAL_TAG]))

    def add(self, trial: Trial) -> None:
        outcome, job = trial.outcome, trial.job
        if outcome is None or trial.id in self._mirrored:
            return
        tags = {_TRIAL_TAG: str(trial.id), "mlflow.parentRunId": self._group_run(job.group)}
        tags |= {f"place.{key}": str(value) for key, value in outcome.place.items()}
        if outcome.failure:
            tags[DESCRIPTION] = description([outcome.failure])
        began, ended = (int(1000 * (outcome.recorded - lead)) for lead in (outcome.seconds, 0))
        name = f"{job.label} ({job.seed_stage})"
        run_id = self._begun.get(trial.id) or self._create_run(name, tags, began)
        self._log(run_id, _parameters(trial), self._metrics(trial), ended)
        self._client.set_terminated(run_id, "FAILED" if outcome.failure else "FINISHED", ended)
        self._mirrored.add(trial.id)

    def publish(self, findings: Findings, folder: Path) -> None:
        """Put the advice and the report on the run of every regime and grid."""
        for regime in findings.regimes:
            self._describe(regime)
        for name in [*self._meaning["regime"], *self._meaning["grid"]]:
            run_id = self._group_run(name)
            for view in REPORT, GUIDELINES:
                self._client.log_artifact(run_id, str(folder / view))
            self._client.set_tag(run_id, PUBLISHED_TAG, "true")
            self._client.set_terminated(run_id)
        study = findings.header["study"]
        lines = [f"{regime.subject}. {regime.advice}" for regime in findings.regimes]
        summary = description(lines or [study["title"], study["description"]])
        self._client.set_experiment_tag(self.experiment, DESCRIPTION, summary)

    def _describe(self, regime: RegimeFindings) -> None:
        run_id = self._group_run(regime.name)
        # Tags, not parameters, which could not change when a longer search finds another winner.
        tags = {DESCRIPTION: description([regime.advice, *regime.caveats])}
        metrics, step = {}, 0
        if guideline := regime.guideline:
            chosen, step = guideline.recommended, guideline.proposals
            tags |= {"verdict": guideline.verdict, "recommended": chosen.label}
            metrics = _accuracy_metrics(chosen.accuracy) | {
                "nmse_low": chosen.nmse.low,
                "nmse_high": chosen.nmse.high,
                "paper_nmse": guideline.paper.nmse.value,
            }
        if bound := regime.lower_bound:
            tags |= {"verdict": bound.verdict, "recommended": bound.recommended.label}
            metrics = {"lower_bound": bound.recommended.nats.value}
        recorded = max((t.outcome.recorded for t in regime.trials if t.outcome), default=0)
        self._log(run_id, regime.settings, metrics, int(1000 * recorded), step, tags)

    def _metrics(self, trial: Trial) -> dict[str, float]:
        cells = trial.measurements
        if not cells:
            return {}
        if trial.job.stage == "confirmation":
            cells = split_cells(trial, self._meaning["regime"][trial.job.group]["search"])[1]
        metrics = _accuracy_metrics(Accuracy.of(cells))
        if trial.job.stage == "grid" or math.isnan(cells[0].truth.value):
            estimates = cells[0].estimates
            metrics |= {"truth": cells[0].truth.value, "mean": sum(estimates) / len(estimates)}
        return metrics

    def _log(
        self,
        run_id: str,
        parameters: Mapping[str, Any],
        metrics: Mapping[str, float],
        time: int,
        step: int = 0,
        tags: Mapping[str, str] | None = None,
    ) -> None:
        # MLflow would store an infinity as 1.8e308.
        finite = {key: value for key, value in metrics.items() if math.isfinite(value)}
        self._client.log_batch(
            run_id,
            [Metric(key, value, time, step) for key, value in finite.items()],
            [Param(key, str(value)) for key, value in parameters.items()],
            [RunTag(key, value) for key, value in (tags or {}).items()],
        )

    def _group_run(self, name: str) -> str:
        if name not in self._groups:
            self._groups[name] = self._create_run(name, {_GROUP_TAG: name}, None)
        return self._groups[name]

    def _create_run(self, name: str, tags: dict[str, str], time: int | None) -> str:
        return str(self._client.create_run(self.experiment, time, tags, name).info.run_id)

    def _open_experiment(self, tracking: Tracking, study: str, record_id: str) -> str:
        """The study's name may belong to another record, or to a deleted experiment."""
        for name in (study if turn == 1 else f"{study} ({turn})" for turn in count(1)):
            found = self._client.get_experiment_by_name(name)
            if found is None:
                location = tracking.artifact_location(record_id)
                return self._client.create_experiment(name, location, {_RECORD_TAG: record_id})
            if found.tags.get(_RECORD_TAG) == record_id and found.lifecycle_stage == "active":
                return str(found.experiment_id)
        raise AssertionError


class Links(NamedTuple):
    """Paths in the UI."""

    study: str
    trials: str
    report: str | None


def links(tracking: Tracking, record_id: str | None = None) -> list[Links]:
    """For one record or for all, the newest first."""
    try:
        client = tracking.client()
        ours = client.search_experiments(filter_string=f"tags.`{_RECORD_TAG}` LIKE '%'")
        return [_links(client, own) for own in ours if record_id in (None, own.tags[_RECORD_TAG])]
    except MlflowException as error:
        raise UsageError(f"cannot read from MLflow: {tracking.cause(error)}") from None


def _links(client: MlflowClient, experiment: Experiment) -> Links:
    runs = f"/#/experiments/{experiment.experiment_id}/runs"
    published = f"tags.`{PUBLISHED_TAG}` = 'true'"
    found = client.search_runs(
        [experiment.experiment_id], published, max_results=1, order_by=["start_time"]
    )
    report = f"{runs}/{found[0].info.run_id}/artifacts/{REPORT}{_VIEW}" if found else None
    return Links(experiment.name, f"{runs}{_VIEW}", report)


def _runs(client: MlflowClient, experiment: str) -> Iterator[Run]:
    page = client.search_runs([experiment])
    yield from page
    while page.token:
        page = client.search_runs([experiment], page_token=page.token)
        yield from page


def _parameters(trial: Trial) -> dict[str, Any]:
    job = trial.job
    parameters = {"stage": job.stage, "recipe": job.label, "replicates": job.replicates}
    if trial.dropped:
        parameters["replicates"] = len(trial.measurements[0].estimates)
    if trial.measurements and (contexts := trial.measurements[0].contexts):
        parameters["masks"] = trial.measurements[0].rows // contexts
    return {**(job.cells[0] if job.stage == "grid" else {}), **parameters, **job.recipe}


def _accuracy_metrics(accuracy: Accuracy) -> dict[str, float]:
    times_floor = accuracy.nmse / accuracy.floor_nmse if accuracy.floor_nmse else math.nan
    return {**asdict(accuracy), "times_floor": times_floor}


def description(paragraphs: Iterable[str]) -> str:
    return "\n\n".join(map(escaped, paragraphs))[:_LONGEST_DESCRIPTION]
