"""An MLflow experiment: a run for each group of trials, with its trials nested under it.

Each run is tagged with what it stands for, so writing again fills gaps and never doubles anything.
"""

import json
import math
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from mlflow import MlflowClient, entities
from mlflow.entities import Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException

from studyrun.errors import UsageError
from studyrun.reporting.blocks import REPORT, Text, link, strong
from studyrun.reporting.markdown import escaped
from studyrun.reporting.tracking import Tracking

INDEX_ID = "index "  # begins the id of the index of the studies, which has no record of its own
_RECORD_TAG = "studyrun.record"
_GROUP_TAG = "studyrun.group"
_TRIAL_TAG = "studyrun.trial"
_PARENT_TAG = "mlflow.parentRunId"
_PUBLISHED_TAG = "studyrun.published"
DESCRIPTION = "mlflow.note.content"
_LONGEST_DESCRIPTION = 4900  # MLflow takes 5,000 characters, and a last line may follow
# Without it, a fresh browser lands on pages for language models.
_VIEW = "?workflowType=machine_learning"
_SAVED_VIEW = "error"
_SAVED_VIEW_TAG = "mlflow.sharedViewState.{}"


class TrialRun(NamedTuple):
    """The name, parameters, metrics and tags to log as one trial's MLflow run."""

    name: str
    parameters: Mapping[str, Any]
    metrics: Mapping[str, float]
    tags: Mapping[str, str] = {}
    failed: bool = False


class Experiment:
    """A writer for the MLflow experiment that mirrors one record (a study's stored results).

    It opens the experiment, or creates it. A group is a parent run, such as a regime's.

    Args:
        tracking: Where MLflow is.
        name: The experiment's name. A number is appended if another record has taken it.
        record_id: The record's unique id, with which the experiment is tagged.
    """

    def __init__(self, tracking: Tracking, name: str, record_id: str) -> None:
        self._client = tracking.client()
        self._id = self._open_experiment(tracking, name, record_id)
        self._groups: dict[str, str] = {}
        self._begun: dict[int, str] = {}
        self._mirrored: set[int] = set()
        finished = []
        for run in _runs(self._client, self._id):
            tags, run_id = run.data.tags, run.info.run_id
            if _GROUP_TAG in tags:
                self._groups[tags[_GROUP_TAG]] = run_id
            elif _TRIAL_TAG in tags and run.info.status == "RUNNING":
                self._begun[int(tags[_TRIAL_TAG])] = run_id
            elif _TRIAL_TAG in tags:
                self._mirrored.add(int(tags[_TRIAL_TAG]))
                finished.append((run_id, run.data.params.get("group"), tags.get(_PARENT_TAG)))
        # A group whose run the user has deleted gets a new one, which takes over its trials.
        for run_id, group, parent in finished:
            if group and parent != self.group_run(group):
                self._client.set_tag(run_id, _PARENT_TAG, self.group_run(group))

    def has_lost_a_group(self) -> bool:
        """Whether the user has deleted a group's run since this was opened."""
        live = _runs(self._client, self._id, f"tags.`{_GROUP_TAG}` LIKE '%'")
        return bool(set(self._groups.values()) - {run.info.run_id for run in live})

    def __contains__(self, trial: int) -> bool:
        return trial in self._mirrored

    def add(self, trial: int, group: str, run: TrialRun, began: int, ended: int) -> None:
        """Log trial number `trial` as a run nested under `group`. Times are Unix milliseconds."""
        tags = {**run.tags, _TRIAL_TAG: str(trial), _PARENT_TAG: self.group_run(group)}
        run_id = self._begun.get(trial) or self._create_run(run.name, tags, began)
        self.log(run_id, {**run.parameters, "group": group}, run.metrics, ended, tags=tags)
        self._client.set_terminated(run_id, "FAILED" if run.failed else "FINISHED", ended)
        self._mirrored.add(trial)

    def conclude(
        self,
        group: str,
        views: Iterable[Path],
        texts: Mapping[str, str] = {},
        leads: bool = True,
    ) -> None:
        """Mark a group's run as finished, and upload its artifacts.

        Args:
            group: The run's name.
            views, texts: Files, and the content of further ones by name.
            leads: Whether links to the experiment's report may lead to this run's copy.
        """
        run_id = self.group_run(group)
        for view in views:
            self._client.log_artifact(run_id, str(view))
        for name, text in texts.items():
            self._client.log_text(run_id, text, name)
        self._client.set_tag(run_id, _PUBLISHED_TAG, str(leads).lower())
        self._client.set_terminated(run_id)

    def present(self, paragraphs: Iterable[str]) -> None:
        """Give the experiment a description: a link to its report, and then this plain text."""
        report = _report_path(self._client, self._id)
        opening = [t"{link(t'{strong("Open the report")}', report)}"] if report else []
        self._client.set_experiment_tag(self._id, DESCRIPTION, description([*opening, *paragraphs]))

    def save_view(
        self, metrics: Sequence[str], parameters: Iterable[str], where: str, name: str = _SAVED_VIEW
    ) -> str:
        """Save a view of the runs table, since MLflow's default shows no metric.

        Args:
            metrics, parameters: Its columns. It is sorted by the first, which undoes the nesting.
            where: The filter that its runs pass, in MLflow's syntax.
            name: Of the view. `links` opens the default one.

        Returns:
            Its address within MLflow's pages.
        """
        columns = [f"metrics.`{name}`" for name in metrics]
        columns += [f"params.`{name}`" for name in parameters]
        view = {"orderByKey": columns[0], "orderByAsc": True, "selectedColumns": columns}
        view["searchFilter"] = where
        self._client.set_experiment_tag(self._id, _SAVED_VIEW_TAG.format(name), json.dumps(view))
        return _view_path(self._id, name)

    def log_curves(self, run_id: str, curves: Mapping[str, Sequence[float]], time: int) -> None:
        """Log each curve as a metric, with a step for each point. `time` is in Unix ms."""
        points = [
            Metric(key, value, time, step)
            for key, values in curves.items()
            for step, value in enumerate(values)
            if math.isfinite(value)
        ]
        self._client.log_batch(run_id, points)

    def log(
        self,
        run_id: str,
        parameters: Mapping[str, Any],
        metrics: Mapping[str, float],
        time: int,
        step: int = 0,
        tags: Mapping[str, str] | None = None,
    ) -> None:
        """Log parameters, finite metrics and tags to a run. `time` is in Unix milliseconds."""
        # MLflow would store an infinity as 1.8e308.
        finite = {key: value for key, value in metrics.items() if math.isfinite(value)}
        self._client.log_batch(
            run_id,
            [Metric(key, value, time, step) for key, value in finite.items()],
            [Param(key, str(value)) for key, value in parameters.items()],
            [RunTag(key, value) for key, value in (tags or {}).items()],
        )

    def group_run(self, name: str) -> str:
        """The id of a group's run, which is created if need be."""
        if name not in self._groups:
            self._groups[name] = self._create_run(name, {_GROUP_TAG: name}, None)
        return self._groups[name]

    def _create_run(self, name: str, tags: dict[str, str], time: int | None) -> str:
        return str(self._client.create_run(self._id, time, tags, name).info.run_id)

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
    """An experiment's name, and the paths in MLflow's UI of its trials and of its report.

    The index of the studies has no `trials`.
    """

    study: str
    trials: str | None
    report: str | None


def links(tracking: Tracking, record_id: str | None = None) -> list[Links]:
    """Return the MLflow UI links of one record's experiment, or of all, newest first."""
    try:
        client = tracking.client()
        ours = client.search_experiments(filter_string=f"tags.`{_RECORD_TAG}` LIKE '%'")
        return [_links(client, e) for e in ours if record_id in (None, e.tags[_RECORD_TAG])]
    except MlflowException as error:
        raise UsageError(f"cannot read from MLflow: {tracking.cause(error)}") from None


def mirrored_records(tracking: Tracking) -> set[str]:
    """Return the ids of the records that have an MLflow experiment, even a deleted one."""
    ours = tracking.client().search_experiments(
        entities.ViewType.ALL, filter_string=f"tags.`{_RECORD_TAG}` LIKE '%'"
    )
    return {experiment.tags[_RECORD_TAG] for experiment in ours}


def _links(client: MlflowClient, experiment: entities.Experiment) -> Links:
    report = _report_path(client, experiment.experiment_id)
    trials = None
    if not experiment.tags[_RECORD_TAG].startswith(INDEX_ID):
        has_view = _SAVED_VIEW_TAG.format(_SAVED_VIEW) in experiment.tags
        trials = _view_path(experiment.experiment_id, _SAVED_VIEW if has_view else None)
    return Links(experiment.name, trials and f"/{trials}", report and f"/{report}")


def _view_path(experiment: str, view: str | None) -> str:
    saved = f"&viewStateShareKey={view}" if view else ""
    return f"#/experiments/{experiment}/runs{_VIEW}{saved}"


def _report_path(client: MlflowClient, experiment: str) -> str | None:
    """That of the run whose copy opens at the top."""
    published = f"tags.`{_PUBLISHED_TAG}` = 'true'"
    for run in client.search_runs([experiment], published, max_results=1, order_by=["start_time"]):
        return f"#/experiments/{experiment}/runs/{run.info.run_id}/artifacts/{REPORT}{_VIEW}"
    return None


def _runs(client: MlflowClient, experiment: str, where: str = "") -> Iterator[Run]:
    page = client.search_runs([experiment], where)
    yield from page
    while page.token:
        page = client.search_runs([experiment], where, page_token=page.token)
        yield from page


def description(paragraphs: Iterable[Text]) -> str:
    """Join paragraphs into Markdown that fits MLflow's limit on a description.

    Paragraphs that do not fit are left out, and a last line says how many.
    """
    texts = [
        textwrap.shorten(text, _LONGEST_DESCRIPTION, placeholder=" …", break_on_hyphens=False)
        for text in map(escaped, paragraphs)
    ]
    kept: list[str] = []
    for text in texts:
        if len("\n\n".join([*kept, text])) > _LONGEST_DESCRIPTION:
            return "\n\n".join([*kept, f"And {len(texts) - len(kept):,} more, in {REPORT}."])
        kept.append(text)
    return "\n\n".join(kept)
