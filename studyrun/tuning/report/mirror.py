"""Logging a study as an MLflow experiment, with trials nested under their regime or grid."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from studyrun.estimators.measurement import objective
from studyrun.reporting.blocks import REPORT, Text, anchor, link
from studyrun.reporting.experiment import (
    DESCRIPTION,
    Experiment,
    TrialRun,
    description,
)
from studyrun.reporting.html_page import opening_at
from studyrun.reporting.tracking import Tracking
from studyrun.settings import as_toml
from studyrun.tuning.analysis.accuracy import Accuracy
from studyrun.tuning.analysis.confirmation import split_cells
from studyrun.tuning.analysis.guidelines import BoundGuideline, Guideline
from studyrun.tuning.analysis.study import Findings, searched_keys
from studyrun.tuning.analysis.sweeps import KnobSweep
from studyrun.tuning.comparison.report import conclusion
from studyrun.tuning.folder import COMPARISON, GUIDELINES
from studyrun.tuning.report.recommendation import RECIPE_FILE
from studyrun.tuning.trial import SWEEP_STAGES, Trial
from studyrun.tuning.wording import (
    describe_cell,
    error_percent,
    label_title,
    objects_in,
    recipe_title,
    side_by_side,
)

_FIXED_PARAMETERS = dict.fromkeys(
    ["group", "stage", "recipe", "replicates", "first_replicate", "masks"]
)
_SHOWN_METRICS = ("error_percent", "nmse", "underfit_share")  # runs are sorted by the first
RANKED = "studyrun.ranked"
_UNRANKED = ("budget", *SWEEP_STAGES)  # they run at other M or on other cells
_MOST_SHOWN_KNOBS = 6  # more columns would not fit a screen


class RecordMirror:
    """Writes a study's trials and guidelines to MLflow. Writing twice creates no duplicates."""

    def __init__(self, tracking: Tracking, header: Mapping[str, Any]) -> None:
        self._meaning = header["meaning"]
        self._experiment = Experiment(tracking, header["study"]["name"], header["id"])
        if not header.get("finished", True):
            self._experiment.present(["This study has not finished. Its trials appear as they do."])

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
        parameters = run_parameters(job.stage, job.label, job.recipe, cell, **facts)
        if job.stage not in _UNRANKED:
            tags[RANKED] = "true"
        run = TrialRun(_name(trial), parameters, self._metrics(trial), tags, bool(outcome.failure))
        began, ended = (int(1000 * (outcome.recorded - lead)) for lead in (outcome.seconds, 0))
        self._experiment.add(trial.id, job.group, run, began, ended)

    def publish(self, findings: Findings, folder: Path) -> None:
        """Put the advice, and the report in `folder`, on the run of every regime and grid."""
        experiment, study = self._experiment, findings.header["study"]
        report, lines = (folder / REPORT).read_text("utf-8"), []
        for place, regime in enumerate(findings.regimes):
            lines.append(f"{describe_cell(regime.settings)}. {regime.advice}")
            ended = max((t.outcome.recorded for t in regime.trials if t.outcome), default=0)
            # The first one's section is at the top already, under what every reader should see.
            at_own_section = opening_at(report, anchor(regime.conclusion.title))
            texts = {REPORT: at_own_section if place else report}
            if regime.guideline:
                describe_guideline(experiment, regime.guideline, int(1000 * ended))
                texts |= _recipe_file(regime.guideline)
            else:
                tags = {DESCRIPTION: description([regime.advice])}
                experiment.log(experiment.group_run(regime.name), regime.settings, {}, 0, tags=tags)
            experiment.conclude(regime.name, [folder / GUIDELINES], texts, leads=not place)
        views = [folder / name for name in (REPORT, GUIDELINES, *COMPARISON.values())]
        for name in [*self._meaning["grid"], *self._meaning.get("comparison", ())]:
            experiment.conclude(name, filter(Path.exists, views), leads=not findings.regimes)
        if findings.comparison and findings.comparison.scores:
            lines.append(conclusion(findings.comparison))
        experiment.present(lines or [study["title"], study["description"]])
        save_trials_view(
            experiment, [knob.name for regime in findings.regimes for knob in regime.knobs]
        )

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
        metrics = accuracy_metrics(found)
        if trial.job.stage == "grid" or math.isnan(cells[0].truth.value):
            estimates = cells[0].estimates
            metrics |= {"truth": cells[0].truth.value, "mean": sum(estimates) / len(estimates)}
        return metrics


def _name(trial: Trial) -> str:
    """One that tells a trial from the others of its regime or grid."""
    job, name = trial.job, label_title(trial.job.label)
    if job.stage in SWEEP_STAGES or job.label.startswith("proposal"):
        name = f"{name}: {recipe_title(job.recipe)}"
    if job.stage in ("grid", *SWEEP_STAGES):
        name = f"{name}, {describe_cell(job.cells[0])}"
    stage = f"{job.stage}, from replicate {job.first}" if job.first else job.stage
    return f"{name:.200} ({job.seed_stage if job.stage == 'confirmation' else stage})"


def _recipe_file(guideline: Guideline | BoundGuideline) -> dict[str, str]:
    """Empty if the recipe has a Python object, which no file can name."""
    recipe, _ = guideline.to_use()
    return {} if objects_in(recipe) else {RECIPE_FILE: as_toml(recipe)}


def describe_guideline(
    experiment: Experiment, guideline: Guideline | BoundGuideline, when: int
) -> None:
    """Put a guideline on its regime's run, with a link to the regime's own trials."""
    run_id = experiment.group_run(guideline.regime)
    knobs = guideline.knob_advice() if isinstance(guideline, Guideline) else []
    searched = [knob.name for knob in guideline.knobs] if isinstance(guideline, Guideline) else []
    trials = save_trials_view(experiment, searched, run_id)
    lines: list[Text] = [guideline.advice, t"{link('Its trials, the best first', trials)}"]
    lines += [*(f"{knob.name}: {knob}" for knob in knobs), *guideline.all_caveats]
    # Tags, not parameters, which could not change when a longer search finds another winner.
    tags = {DESCRIPTION: description(lines)}
    tags |= {"verdict": guideline.verdict, "recommended": guideline.recommended.label}
    if isinstance(guideline, BoundGuideline):
        metrics, step = {"lower_bound": guideline.nats.value}, 0
    else:
        found, nmse = guideline.confirmation, guideline.nmse
        metrics, step = accuracy_metrics(found.recommended.accuracy), found.proposals
        metrics |= {"nmse": nmse.value, "nmse_low": nmse.low, "nmse_high": nmse.high}
        metrics["paper_nmse"] = found.paper.nmse.value
        metrics["best_searched_nmse"] = found.finalist.nmse.value
        experiment.log_curves(run_id, dict(_curves(guideline.sweeps)), when)
    experiment.log(run_id, guideline.settings, metrics, when, step, tags)


def _curves(sweeps: Sequence[KnobSweep]) -> Iterator[tuple[str, list[float]]]:
    """Each sweep's errors, under a name that lists its values in the order of the steps."""
    for sweep in sweeps:
        settings = {**sweep.fixed, **sweep.by, "M": sweep.samples[0]}
        held = " ".join(f"{key} {value}" for key, value in settings.items())
        values = " ".join(str(each.value) for each in sweep.values)
        name = f"error_percent around {sweep.around} {held} at {sweep.knob} {values}"
        # MLflow's charts are grouped by what stands before a slash, and its names take few signs.
        name = f"sweeps of {sweep.knob}/{re.sub(r'[^\w. -]', '_', name, flags=re.ASCII):.200}"
        yield name, [error_percent(each.nmse.value) for each in sweep.values]


def save_trials_view(
    experiment: Experiment, searched: Iterable[str], parent: str | None = None
) -> str:
    """Of the trials that can be ranked together: all of them, or those under one run."""
    names = [*side_by_side(_FIXED_PARAMETERS, dict.fromkeys(searched), {}, ())]
    knobs = names[len(_FIXED_PARAMETERS) :][:_MOST_SHOWN_KNOBS]
    where = f"tags.`{RANKED}` = 'true'"
    if parent is None:
        return experiment.save_view(_SHOWN_METRICS, ["group", "stage", *knobs], where)
    where += f" and tags.`mlflow.parentRunId` = '{parent}'"
    return experiment.save_view(_SHOWN_METRICS, ["stage", *knobs], where, parent)


def run_parameters(
    stage: str, label: str, knobs: Mapping[str, Any], cell: Mapping[str, Any] = {}, **facts: int
) -> dict[str, Any]:
    """Return a trial's parameters for MLflow. `facts` are counts, such as `replicates`."""
    fixed = _FIXED_PARAMETERS | {"stage": stage, "recipe": label} | facts
    parameters = side_by_side(fixed, knobs, cell, knobs)
    return {key: value for key, value in parameters.items() if value is not None}


def accuracy_metrics(accuracy: Accuracy) -> dict[str, float]:
    """Return a recipe's errors as metrics for MLflow."""
    floor = accuracy.floor_nmse
    return asdict(accuracy) | {
        "times_floor": accuracy.nmse / floor if floor else math.nan,
        "error_percent": error_percent(accuracy.nmse),
        # MLflow's scatter and parallel-coordinate charts have no log scale.
        "log10_nmse": math.log10(accuracy.nmse) if accuracy.nmse > 0 else math.nan,
    }
