"""The trials that a regime's sweeps need next, once its winner is known."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from studyrun.errors import UsageError
from studyrun.estimators.recipe import Recipe, recipe_from_table
from studyrun.reporting.numbers import format_value
from studyrun.tuning.analysis.four_knobs import value_of
from studyrun.tuning.analysis.sweeps import (
    KnobSweep,
    PlannedSweep,
    SweepResults,
    decide,
    series_key,
)
from studyrun.tuning.plan.study import Regime, Study
from studyrun.tuning.plan.sweep import WINNER, Sweep, in_order
from studyrun.tuning.record import Record
from studyrun.tuning.recorded_recipes import can_drift
from studyrun.tuning.trial import SWEEP_STAGES, Job, Trial

_VARIANT = "variant"


class Sweeper:
    """Plans a regime's sweeps around its winner, and lists the jobs that their next looks lack.

    A sweep of the variant waits for the others and has seeds of its own, since each variant takes
    the best values that they found for its knobs.

    Args:
        regime, study, record: The plans are stored in the record, for its analysis.
        winner: The job that confirmed the search's best recipe.
        trials: The regime's trials so far.
    """

    def __init__(
        self, regime: Regime, study: Study, record: Record, winner: Job, trials: Iterable[Trial]
    ) -> None:
        self._regime, self._study, self._record, self._winner = regime, study, record, winner
        self._results, self._begun = SweepResults([]), set[Hashable]()
        # Each is by its sweep's index in the regime.
        self._plans: dict[int, PlannedSweep] = {}
        self._wanted: dict[int, list[Job]] = {}  # until one of them finishes
        for trial in trials:
            self.opened(trial)
            self._results.add(trial)

    def opened(self, trial: Trial) -> None:
        """Count a trial that has been recorded."""
        if trial.job.stage in SWEEP_STAGES:
            self._begun.add(_block(trial.job))

    def finished(self, trial: Trial) -> None:
        """Count a trial that has its outcome."""
        self._results.add(trial)
        block = _block(trial.job)
        self._wanted = {
            i: jobs for i, jobs in self._wanted.items() if block not in map(_block, jobs)
        }

    def missing(self) -> list[Job]:
        """Return the jobs that can start now: every first look, and then the least work first."""
        sweeps, planned = self._regime.sweeps, len(self._plans)
        for index in sorted(range(len(sweeps)), key=lambda index: sweeps[index].knob == _VARIANT):
            if index not in self._plans:
                sources = self._sources(sweeps[index])
                if any(self._wanted[source] for source in sources):
                    continue
                found = [decide(self._plans[source], self._results).found for source in sources]
                self._plans[index] = self._planned(sweeps[index], found)
            if index not in self._wanted:
                self._wanted[index] = list(self._next_look(self._plans[index]))
        if len(self._plans) > planned:
            plans = [asdict(plan) for _, plan in sorted(self._plans.items()) if plan.values]
            self._record.note_sweeps(self._regime.name, self._winner.after, plans)

        jobs = {_block(job): job for index in sorted(self._wanted) for job in self._wanted[index]}
        missing = (job for block, job in jobs.items() if block not in self._begun)
        return sorted(missing, key=lambda job: (job.first > 0, job.work))

    def _sources(self, sweep: Sweep) -> list[int]:
        """The sweeps from which one of the variant takes each variant's best knobs."""
        return [
            index
            for index, other in enumerate(self._regime.sweeps)
            if sweep.knob == _VARIANT != other.knob
            and (other.around, other.cells) == (sweep.around, sweep.cells)
        ]

    def _planned(self, sweep: Sweep, found: Sequence[KnobSweep]) -> PlannedSweep:
        table = self._winner.recipe if sweep.around == WINNER else {"base": sweep.around}
        centre = recipe_from_table(table, self._study.code)
        own_value, recipes = _own_value(centre, sweep), {}
        for value in in_order([*sweep.values, *([] if own_value is None else [own_value])]):
            with suppress(UsageError):  # this winner cannot take the value
                recipe = sweep.recipe(centre, value)
                recipe = sweep.recipe(centre, value, _at_its_best(recipe, found))
                recipes[value] = recipe.to_dict_on(sweep.cells[0].task)
        recipes = recipes if len(recipes) > 1 else {}
        return PlannedSweep(
            knob=sweep.knob,
            around=sweep.around,
            fixed=sweep.fixed,
            by=sweep.by,
            cells=[cell.to_dict() for cell in sweep.cells],
            values=list(recipes),
            recipes=list(recipes.values()),
            own_value=own_value,
            stage="variant sweep" if sweep.knob == _VARIANT else "sweep",
            looks=self._study.budget.looks,
        )

    def _next_look(self, plan: PlannedSweep) -> Iterator[Job]:
        wanted = decide(plan, self._results).wanted
        for cell in plan.cells:
            for index, replicates in wanted.items():
                recipe = plan.recipes[index]
                if (done := len(self._results.errors(plan.stage, recipe, cell))) < replicates:
                    yield Job(
                        group=self._regime.name,
                        stage=plan.stage,
                        label=f"{plan.knob} = {format_value(plan.values[index])}, {plan.around}",
                        recipe=recipe,
                        cells=[cell],
                        replicates=replicates - done,
                        seed=self._study.seed,
                        first=done,
                    )


def _block(job: Job) -> Hashable:
    return series_key(job.stage, job.recipe, job.cells[0]), job.first


def _own_value(centre: Recipe, sweep: Sweep) -> Any:
    """The swept knob's value at the centre, if it is the same on all the cells. Otherwise None."""
    with suppress(UsageError):
        recipe = centre.replace(**sweep.fixed)
        values = {
            value_of(recipe.for_cell(c).to_dict(), sweep.knob, c.samples) for c in sweep.cells
        }
        if len(values) == 1:
            return values.pop()
    return None


def _at_its_best(recipe: Recipe, found: Sequence[KnobSweep]) -> dict[str, Any]:
    """The values of the variant's own knobs that did best in these sweeps."""
    if not (variant := recipe.part(_VARIANT)):
        return {}
    names = {knob.name for knob in variant.knobs}
    candidates = [
        each
        for sweep in found
        for each in sweep.values
        if sweep.knob in names and each.recipe[_VARIANT] == recipe[_VARIANT]
        if not can_drift(each.recipe)
    ]
    best = min(candidates, key=lambda each: each.nmse.value, default=None)
    return {knob: value for knob, value in best.recipe.items() if knob in names} if best else {}
