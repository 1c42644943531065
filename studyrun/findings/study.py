"""All that a study found, from its record alone."""

import math
from collections import defaultdict
from dataclasses import asdict, dataclass
from typing import Any

from studyrun.findings.accuracy import CellResult
from studyrun.findings.advice import advice, caveats
from studyrun.findings.guideline import Guideline, NoGuidelineError, confirm
from studyrun.findings.knobs import Knob, Point, knobs, points
from studyrun.findings.wording import describe_cell
from studyrun.search.record import Record
from studyrun.search.trial import Trial

FORMAT_VERSION = 1  # of guidelines.json and replicates.parquet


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

    @classmethod
    def of(cls, name: str, meaning: dict[str, Any], trials: list[Trial]) -> "RegimeFindings":
        settings = dict(meaning)
        searched, unseen, space = (settings.pop(key) for key in ("search", "confirm", "space"))
        try:
            guideline = confirm(trials, searched)
            words = advice(guideline, settings.get("samples")), list(caveats(guideline))
        except NoGuidelineError as reason:
            guideline, words = None, (f"No guideline: {reason}.", [])
        found = points(trials)
        return cls(
            name, settings, searched, unseen, trials, guideline, *words, found, knobs(found, space)
        )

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
    def of(cls, name: str, meaning: dict[str, Any], trials: list[Trial]) -> "GridFindings":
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
    def of(cls, record: Record) -> "Findings":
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
        return all(r.guideline for r in self.regimes) and all(g.results for g in self.grids)

    def table(self) -> dict[str, Any]:
        """The content of guidelines.json."""
        return {
            "format_version": FORMAT_VERSION,
            "study": self.header["study"]["name"],
            "seed": self.header["meaning"]["seed"],
            "software": self.header.get("software", []),
            "failed_trials": len(self.failures),
            "guidelines": [_guideline(r, r.guideline) for r in self.regimes if r.guideline],
            "without_guideline": {r.name: r.advice for r in self.regimes if not r.guideline},
            "grids": {
                grid.name: [
                    {"label": trial.job.label, **asdict(CellResult.of(trial.measurements[0]))}
                    for trial in grid.results
                ]
                for grid in self.grids
            },
        }


def _guideline(regime: RegimeFindings, guideline: Guideline) -> dict[str, Any]:
    return {
        "regime": regime.name,
        "settings": regime.settings,
        "searched": regime.searched,
        "unseen": regime.unseen,
        "advice": regime.advice,
        "caveats": regime.caveats,
        "verdict": guideline.verdict,
        "recipe": guideline.recommended.recipe,
        "nmse": asdict(guideline.recommended.nmse),
        "times_floor": asdict(guideline.recommended.times_floor),
        "confirmation": asdict(guideline),
        "knobs": [
            {key: value for key, value in asdict(knob).items() if key != "tried"}
            for knob in regime.knobs
        ],
    }
