"""All that a study found, from its record alone."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from studyrun.tasks import TABLE_TASK
from studyrun.tuning.analysis.conclusions import advice, caveats
from studyrun.tuning.analysis.guideline import Guideline, NoGuidelineError, confirm
from studyrun.tuning.analysis.knobs import Knob, Point, knobs, points
from studyrun.tuning.analysis.lower_bound import LowerBound
from studyrun.tuning.record import Record
from studyrun.tuning.trial import Trial
from studyrun.tuning.wording import describe_cell


@dataclass(frozen=True)
class RegimeFindings:
    name: str
    settings: dict[str, Any]
    searched: dict[str, list[Any]]
    unseen: dict[str, list[Any]]
    trials: list[Trial]
    guideline: Guideline | None
    advice: str  # or why there is none
    caveats: list[str]
    points: list[Point]
    knobs: list[Knob]
    lower_bound: LowerBound | None = None  # in place of the guideline, where there is no truth

    @classmethod
    def of(cls, name: str, meaning: dict[str, Any], trials: list[Trial]) -> RegimeFindings:
        settings = dict(meaning)
        searched, unseen, space = (settings.pop(key) for key in ("search", "confirm", "space"))
        guideline, bound, has_truth = None, None, settings["task"] != TABLE_TASK
        try:
            if has_truth:
                guideline = confirm(trials, searched)
                words, notes = advice(guideline, settings.get("samples")), list(caveats(guideline))
            else:
                bound = LowerBound.of(trials)
                words, notes = bound.advice, bound.caveats
        except NoGuidelineError as reason:
            words, notes = f"No guideline: {reason}.", []
        found = points(trials) if has_truth else []
        return cls(
            name,
            settings,
            searched,
            unseen,
            trials,
            guideline,
            advice=words,
            caveats=notes,
            points=found,
            knobs=knobs(found, space),
            lower_bound=bound,
        )

    @property
    def answered(self) -> bool:
        return bool(self.guideline or self.lower_bound)

    @property
    def subject(self) -> str:
        return describe_cell(self.settings)


@dataclass(frozen=True)
class GridFindings:
    name: str
    planned: int
    meaning: dict[str, Any]
    trials: list[Trial]

    @classmethod
    def of(cls, name: str, meaning: dict[str, Any], trials: list[Trial]) -> GridFindings:
        planned = math.prod(len(values) for key, values in meaning.items() if key != "replicates")
        return cls(name, planned, meaning, trials)

    @property
    def axes(self) -> dict[str, list[Any]]:
        return {k: values for k, values in self.meaning.items() if isinstance(values, list)}

    @property
    def results(self) -> list[Trial]:
        """In the order of the cells, then of the recipes."""
        labels = list(self.meaning["recipes"])
        return sorted(
            (trial for trial in self.trials if trial.succeeded),
            key=lambda t: ([t.job.cells[0][key] for key in self.axes], labels.index(t.job.label)),
        )


@dataclass(frozen=True)
class Findings:
    header: dict[str, Any]
    trials: list[Trial]
    regimes: list[RegimeFindings]
    grids: list[GridFindings]

    @classmethod
    def of(cls, record: Record) -> Findings:
        trials = record.standing()
        by_group = defaultdict(list)
        for trial in trials:
            by_group[trial.job.group].append(trial)
        meaning = record.header["meaning"]
        return cls(
            record.header,
            trials,
            [
                RegimeFindings.of(name, own, by_group[name])
                for name, own in meaning["regime"].items()
            ],
            [GridFindings.of(name, own, by_group[name]) for name, own in meaning["grid"].items()],
        )

    @property
    def failures(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.failure]

    @property
    def answered(self) -> bool:
        """Whether every regime has a guideline and every grid has results."""
        return all(r.answered for r in self.regimes) and all(g.results for g in self.grids)
