"""All that a study found, from its record alone."""

import math
from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Any

from studyrun.reporting.blocks import Callout
from studyrun.tasks import TABLE_TASK
from studyrun.tasks.cell import cell_key
from studyrun.tuning.analysis import conclusions
from studyrun.tuning.analysis.accuracy import CellResult
from studyrun.tuning.analysis.confirmation import NoGuidelineError, confirm
from studyrun.tuning.analysis.guidelines import BoundGuideline, GridRow, Guideline
from studyrun.tuning.analysis.knobs import (
    KnobEffect,
    Proposal,
    knob_effects,
    pareto_front,
    scored_proposals,
)
from studyrun.tuning.analysis.lower_bound import BoundConfirmation
from studyrun.tuning.analysis.sweeps import knob_sweeps
from studyrun.tuning.comparison.analysis import Comparison
from studyrun.tuning.plan.cells import recorded_cells, values_by_key
from studyrun.tuning.record import Record, sweeps_key
from studyrun.tuning.trial import Trial
from studyrun.tuning.wording import regime_title


@dataclass(frozen=True)
class RegimeFindings:
    """What one regime found so far. Its search has results even before it has a guideline.

    Attributes:
        name: The regime's name.
        settings: The task, and the settings that all its cells share.
        searched: The values of each other setting that its search saw.
        trials: All its trials, of every stage.
        proposals, knobs: The recipes that its search scored, and what those show of each knob.
        guideline: None until it is confirmed.
        advice: The guideline's advice, or why there is no guideline.
    """

    name: str
    settings: dict[str, Any]
    searched: dict[str, list[Any]]
    trials: list[Trial]
    proposals: list[Proposal]
    knobs: list[KnobEffect]
    guideline: Guideline | BoundGuideline | None
    advice: str

    @classmethod
    def of(
        cls, name: str, meaning: dict[str, Any], trials: list[Trial], header: Mapping[str, Any] = {}
    ) -> RegimeFindings:
        """Analyse a regime's trials.

        Args:
            name, meaning: The regime's name, and its entry in `Study.meaning()`.
            trials: All its trials.
            header: The record's, which has the plans of any sweeps.
        """
        settings = dict(meaning)
        searched, unseen = (_varied(settings.pop(key), meaning) for key in ("search", "confirm"))
        space = settings.pop("space")
        has_truth = settings.get("task") != TABLE_TASK
        proposals = scored_proposals(trials) if has_truth else []
        knobs = knob_effects(proposals, space)

        def with_truth() -> Guideline:
            found = confirm(trials, searched_keys(meaning))
            return Guideline(
                regime=name,
                settings=settings,
                advice=conclusions.advice(found, settings.get("samples")),
                caveats=list(conclusions.caveats(found)),
                verdict=found.verdict,
                recipe=found.recommended.recipe,
                searched=searched,
                unseen=unseen,
                nmse=found.recommended.nmse,
                times_floor=found.recommended.times_floor,
                confirmation=found,
                knobs=knobs,
                proposals=proposals,
                front=pareto_front(proposals),
                sweeps=knob_sweeps(header.get(sweeps_key(name, found.proposals), []), trials),
            )

        def on_a_table() -> BoundGuideline:
            found = BoundConfirmation.of(trials)
            words, best = (found.advice, found.caveats, found.verdict), found.recommended
            return BoundGuideline(name, settings, *words, best.recipe, best.nats, found)

        try:
            guideline = with_truth() if has_truth else on_a_table()
            advice = guideline.advice
        except NoGuidelineError as reason:
            guideline, advice = None, f"No guideline: {reason}."
        return cls(name, settings, searched, trials, proposals, knobs, guideline, advice)

    @property
    def conclusion(self) -> Callout:
        """The regime's advice and caveats, as a highlighted block for a report."""
        title = regime_title(self.name, self.settings)
        caveats = self.guideline.caveats if self.guideline else []
        return Callout(title, self.advice, caveats, problem=not self.guideline)


def searched_keys(regime: Mapping[str, Any]) -> set[str]:
    """Return the keys of the cells that a regime's search saw, from its `Study.meaning()`."""
    return set(map(cell_key, recorded_cells(regime, "search")))


def _varied(cells: Any, shared: Container[str]) -> dict[str, list[Any]]:
    """The values of each setting that varies, whichever way `Study.meaning` gives the cells."""
    by_key = values_by_key(cells) if isinstance(cells, list) else cells
    return {key: values for key, values in by_key.items() if key not in shared}


@dataclass(frozen=True)
class GridFindings:
    """What one grid of fixed recipes found. `meaning` is its entry in `Study.meaning`."""

    name: str
    meaning: dict[str, Any]
    trials: list[Trial]

    @property
    def planned(self) -> int:
        """How many trials it has when it is finished."""
        return math.prod(map(len, [*self.axes.values(), self.meaning["recipes"]]))

    @property
    def progress(self) -> str:
        """A line that says how much of it is done."""
        return f"{self.name}: {len(self.results):,} of {self.planned:,} trials have a result"

    @property
    def rows(self) -> list[GridRow]:
        """A summary of each successful trial: one row for each recipe and cell."""
        return [
            GridRow(**vars(CellResult.of(trial.measurements[0])), label=trial.job.label)
            for trial in self.results
        ]

    @property
    def axes(self) -> dict[str, list[Any]]:
        """The values that each cell setting, such as `n` or `samples`, takes in the grid."""
        return {k: values for k, values in self.meaning.items() if isinstance(values, list)}

    @property
    def results(self) -> list[Trial]:
        """The trials that succeeded, in the order of the cells, then of the recipes."""
        labels = list(self.meaning["recipes"])
        return sorted(
            (trial for trial in self.trials if trial.succeeded),
            key=lambda t: ([t.job.cells[0][key] for key in self.axes], labels.index(t.job.label)),
        )


@dataclass(frozen=True)
class Findings:
    """A study's analysed results: its record's `header` and `trials`, and each regime and grid."""

    header: dict[str, Any]
    trials: list[Trial]
    regimes: list[RegimeFindings]
    grids: list[GridFindings]
    comparison: Comparison | None = None

    @classmethod
    def of(cls, record: Record) -> Findings:
        """Analyse a record, finished or not."""
        trials = record.standing()
        by_group = defaultdict(list)
        for trial in trials:
            by_group[trial.job.group].append(trial)
        meaning = record.header["meaning"]
        regimes = [
            RegimeFindings.of(name, regime, by_group[name], record.header)
            for name, regime in meaning["regime"].items()
        ]
        grids = [GridFindings(k, v, by_group[k]) for k, v in meaning["grid"].items()]
        compared = {name: by_group[name] for name in meaning.get("comparison", ())}
        comparison = Comparison.of(compared) if compared else None
        return cls(record.header, trials, regimes, grids, comparison)

    @property
    def guidelines(self) -> list[Guideline | BoundGuideline]:
        """The guideline of each regime that has one, in the study's order."""
        return [regime.guideline for regime in self.regimes if regime.guideline]

    @property
    def failures(self) -> list[Trial]:
        """The trials that failed, and were not tried again."""
        return [trial for trial in self.trials if trial.failure]

    @property
    def answered(self) -> bool:
        """Whether every regime has a guideline and every grid and estimator has results."""
        if self.comparison:
            return not self.comparison.missing
        return all(r.guideline for r in self.regimes) and all(g.results for g in self.grids)
