"""A record's copy in MLflow: an experiment a study, a run a regime or grid, its trials nested."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from studyrun.estimators.measurement import objective
from studyrun.reporting.blocks import REPORT
from studyrun.reporting.experiment import DESCRIPTION, Experiment, TrialRun, description
from studyrun.reporting.tracking import Tracking
from studyrun.tuning.analysis.accuracy import Accuracy
from studyrun.tuning.analysis.guideline import split_cells
from studyrun.tuning.analysis.study import Findings, RegimeFindings
from studyrun.tuning.folder import GUIDELINES
from studyrun.tuning.trial import Trial


class Mirror:
    def __init__(self, tracking: Tracking, header: Mapping[str, Any]) -> None:
        self._meaning = header["meaning"]
        self._experiment = Experiment(tracking, header["study"]["name"], header["id"])

    def is_stale(self) -> bool:
        """Whether it must be opened again, to put back what the user has deleted meanwhile."""
        return self._experiment.has_lost_a_group()

    def add(self, trial: Trial) -> None:
        outcome, job = trial.outcome, trial.job
        if outcome is None or trial.id in self._experiment:
            return
        tags = {f"place.{key}": str(value) for key, value in outcome.place.items()}
        if outcome.failure:
            tags[DESCRIPTION] = description([outcome.failure])
        began, ended = (int(1000 * (outcome.recorded - lead)) for lead in (outcome.seconds, 0))
        name = f"{job.label} ({job.seed_stage if job.stage == 'confirmation' else job.stage})"
        run = TrialRun(name, _parameters(trial), self._metrics(trial), tags, bool(outcome.failure))
        self._experiment.add(trial.id, job.group, run, began, ended)

    def publish(self, findings: Findings, folder: Path) -> None:
        """Put the advice and the report on the run of every regime and grid."""
        for regime in findings.regimes:
            self._describe(regime)
        for name in [*self._meaning["regime"], *self._meaning["grid"]]:
            self._experiment.conclude(name, [folder / REPORT, folder / GUIDELINES])
        study = findings.header["study"]
        lines = [f"{regime.subject}. {regime.advice}" for regime in findings.regimes]
        self._experiment.present(lines or [study["title"], study["description"]])

    def _describe(self, regime: RegimeFindings) -> None:
        run_id = self._experiment.group_run(regime.name)
        # Tags, not parameters, which could not change when a longer search finds another winner.
        tags = {DESCRIPTION: description([regime.advice, *regime.caveats])}
        metrics, step = {}, 0
        if guideline := regime.guideline:
            chosen, step = guideline.recommended, guideline.proposals
            tags |= {"verdict": guideline.verdict, "recommended": chosen.label}
            metrics = accuracy_metrics(asdict(chosen.accuracy)) | {
                "nmse_low": chosen.nmse.low,
                "nmse_high": chosen.nmse.high,
                "paper_nmse": guideline.paper.nmse.value,
            }
        if bound := regime.lower_bound:
            tags |= {"verdict": bound.verdict, "recommended": bound.recommended.label}
            metrics = {"lower_bound": bound.recommended.nats.value}
        recorded = max((t.outcome.recorded for t in regime.trials if t.outcome), default=0)
        self._experiment.log(run_id, regime.settings, metrics, int(1000 * recorded), step, tags)

    def _metrics(self, trial: Trial) -> dict[str, float]:
        cells = trial.measurements
        if not cells:
            return {}
        if trial.job.stage == "confirmation":
            cells = split_cells(trial, self._meaning["regime"][trial.job.group]["search"])[1]
        accuracy = asdict(Accuracy.of(cells))
        if trial.dropped:  # as the search scores it, or lucky first replicates would sort on top
            scale = math.exp(trial.objective - objective(cells))
            accuracy |= {part: scale * accuracy[part] for part in ("nmse", "bias2", "variance")}
        metrics = accuracy_metrics(accuracy)
        if trial.job.stage == "grid" or math.isnan(cells[0].truth.value):
            estimates = cells[0].estimates
            metrics |= {"truth": cells[0].truth.value, "mean": sum(estimates) / len(estimates)}
        return metrics


def _parameters(trial: Trial) -> dict[str, Any]:
    job = trial.job
    parameters = {"stage": job.stage, "recipe": job.label, "replicates": job.replicates}
    if trial.dropped:
        parameters["replicates"] = len(trial.measurements[0].estimates)
    if trial.measurements and (contexts := trial.measurements[0].contexts):
        parameters["masks"] = trial.measurements[0].rows // contexts
    return {**(job.cells[0] if job.stage == "grid" else {}), **parameters, **job.recipe}


def accuracy_metrics(accuracy: Mapping[str, float]) -> dict[str, float]:
    floor = accuracy["floor_nmse"]
    return {**accuracy, "times_floor": accuracy["nmse"] / floor if floor else math.nan}
