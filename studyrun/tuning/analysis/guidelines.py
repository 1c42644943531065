"""The schema of guidelines.json, for writing and for reading. docs/formats.md describes it.

A field's name is its key in the file. A field with a default is one that older files lack.
"""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from pydantic import TypeAdapter

from studyrun.errors import UsageError, require
from studyrun.files import strict_json
from studyrun.reporting.blocks import Callout, labelled
from studyrun.reporting.display import Displayed, Summary
from studyrun.reporting.numbers import with_interval
from studyrun.tuning.analysis import conclusions
from studyrun.tuning.analysis.accuracy import CellResult
from studyrun.tuning.analysis.budget import SampleBudget, samples_for_errors
from studyrun.tuning.analysis.confirmation import Confirmation, Confirmed, Ranking
from studyrun.tuning.analysis.error_grid import ErrorGrid
from studyrun.tuning.analysis.four_knobs import FOUR_KNOBS, four_knobs, worked_out
from studyrun.tuning.analysis.knobs import KnobEffect, Proposal
from studyrun.tuning.analysis.lower_bound import BoundConfirmation, ConfirmedBound
from studyrun.tuning.analysis.safe_ranges import kept_safe, safe_ranges
from studyrun.tuning.analysis.stored import StoredInterval
from studyrun.tuning.analysis.sweeps import KnobSweep
from studyrun.tuning.comparison.analysis import Comparison
from studyrun.tuning.wording import describe_recipe, error_with_interval, regime_title

FORMAT_VERSION = 1  # of guidelines.json and replicates.parquet

ClaimVerdict = Literal["holds", "fails", "undecided"]


@dataclass(frozen=True)
class KnobAdvice:
    """In words: a knob's `name`, the value to `use`, and what any sweeps found to be `safe`."""

    name: str
    use: str
    safe: str

    def __str__(self) -> str:
        return f"{self.use}. {self.safe}".rstrip()


@dataclass(frozen=True, repr=False)
class Recommendation(Displayed):
    """Base class of guidelines: the recipe recommended for one regime, with advice in words.

    Attributes:
        regime: The regime's name.
        settings: The task, and the settings that all the regime's cells share.
        advice: What to use, and the error to expect, in words.
        caveats: What to know before following it.
        verdict: How the best searched recipe compares with the paper's.
        recipe: The recommended recipe's knobs and their values.
    """

    regime: str
    settings: dict[str, Any]
    advice: str
    caveats: list[str]
    verdict: Ranking
    recipe: dict[str, Any]

    @property
    def title(self) -> str:
        """The regime's name, and what it is about."""
        return regime_title(self.regime, self.settings)

    def to_use(self) -> tuple[dict[str, Any], list[str]]:
        """Return the recipe to hand to a reader, and a note on each way it is not `recipe`."""
        return self.recipe, []

    @property
    def all_caveats(self) -> list[str]:
        """The notes of `to_use`, and then the stored `caveats`."""
        _, changes = self.to_use()
        return [*changes, *self.caveats]

    def _summary(
        self, recommended: Confirmed | ConfirmedBound, best: Confirmed | ConfirmedBound
    ) -> Summary:
        if best is recommended:
            whole = describe_recipe(best.recipe, whole=True)
            recipes = [] if whole == describe_recipe(best.recipe) else [f"In full: {whole}."]
        else:
            recipes = [
                f"The recommended recipe is a baseline: {_with_score(recommended)}.",
                f"The search's best is {_with_score(best)}.",
            ]
        return [Callout(self.title, self.advice, [*recipes, *self.all_caveats])]


@dataclass(frozen=True, repr=False)
class Guideline(Recommendation):
    """A regime's recommended `recipe`, with its error and the evidence for it.

    The recommendation is a baseline if that is shown to beat the search. `best_searched` has the
    search's winner either way.

    Attributes:
        searched, unseen: The task settings at which it was searched, and confirmed.
        nmse: The recommended recipe's mean squared error over truth², with a 95% interval.
        times_floor: `nmse` divided by the least that a general estimator can have.
        confirmation: Every recipe that ran again on fresh seeds.
        knobs: What the search shows of each knob.
        proposals, front: All the recipes that it tried, and those that no cheaper one beats.
        sweeps: Each swept knob's safe values, from fresh seeds.

    Example:
        >>> guideline = studyrun.run("quick").guidelines[0]  # doctest: +SKIP
        >>> guideline.recipe, guideline.nmse.value  # doctest: +SKIP
        >>> guideline.best_searched.recipe, guideline.best_searched.nmse.value  # doctest: +SKIP
    """

    searched: dict[str, list[Any]]
    unseen: dict[str, list[Any]]
    nmse: StoredInterval
    times_floor: StoredInterval
    confirmation: Confirmation
    knobs: list[KnobEffect]
    proposals: list[Proposal] = field(default_factory=list)
    front: list[Proposal] = field(default_factory=list)
    sweeps: list[KnobSweep] = field(default_factory=list)

    @property
    def recommended(self) -> Confirmed:
        """All the results of the recommended recipe."""
        return self.confirmation.recommended

    @property
    def best_searched(self) -> Confirmed:
        """The search's winner, with its `recipe` and its confirmed `nmse`."""
        return self.confirmation.finalist

    @property
    def budget(self) -> SampleBudget | None:
        """The recommended recipe's errors at other sample budgets. None if not measured."""
        return self.confirmation.budget if self.recommended is self.best_searched else None

    @property
    def error_grid(self) -> ErrorGrid | None:
        """The recommended recipe's errors over N and M, if it was confirmed on a grid of them."""
        return ErrorGrid.among(self.recommended.cells)

    def recipe_at(self, samples: int, n: int | None = None) -> tuple[dict[str, Any], list[str]]:
        """Work the recommended rule out for M = `samples` and N = `n`.

        A knob that a sweep has shown to be unsafe takes that sweep's best value.

        Returns:
            The recipe's knobs, and a note on each that a sweep has changed.
        """
        return kept_safe(worked_out(self.recipe, samples, n), self._own_sweeps, samples)

    def to_use(self) -> tuple[dict[str, Any], list[str]]:
        """As `recipe_at` the regime's own M gives it, if that leaves an unsafe value."""
        if samples := self.settings.get("samples"):
            recipe, notes = self.recipe_at(samples, self.settings.get("n"))
            if notes:
                return recipe, notes
        return self.recipe, []

    def knob_advice(self, samples: int | None = None, n: int | None = None) -> list[KnobAdvice]:
        """Say what to do about τ, λ, the batch and M₀/L: at this M and N, or else as a rule."""
        samples = samples or self.settings.get("samples")
        recipe = self.recipe_at(samples, n or self.settings.get("n"))[0] if samples else self.recipe
        return [
            KnobAdvice(FOUR_KNOBS[knob], use, safe_ranges(self._own_sweeps, knob, self.recipe))
            for knob, use in four_knobs(recipe, samples).items()
        ]

    def summary(self) -> Summary:
        """The advice, the recommended and the best searched recipe, and any safe ranges."""
        swept = [(knob.name, str(knob)) for knob in self.knob_advice() if knob.safe]
        blocks = self._summary(self.recommended, self.best_searched)
        return [*blocks, labelled(swept)] if swept else blocks

    @property
    def _own_sweeps(self) -> list[KnobSweep]:
        """Sweeps around the search's best say nothing of a baseline that is recommended instead."""
        return self.sweeps if self.recommended is self.best_searched else []


@dataclass(frozen=True, repr=False)
class BoundGuideline(Recommendation):
    """The guideline of a search on a table, where there is no truth and so no error.

    Attributes:
        nats: The held-out lower bound that the recommended recipe reached.
        confirmation: Every recipe that ran again on the rows that the search never saw.
    """

    nats: StoredInterval
    confirmation: BoundConfirmation

    @property
    def recommended(self) -> ConfirmedBound:
        """All the results of the recommended recipe."""
        return self.confirmation.recommended

    @property
    def best_searched(self) -> ConfirmedBound:
        """The search's winner, with its `recipe` and its confirmed `nats`."""
        return self.confirmation.finalists[0]

    def summary(self) -> Summary:
        """The advice, then the recommended and the best searched recipe with their bounds."""
        return self._summary(self.recommended, self.best_searched)


@dataclass(frozen=True)
class GridRow(CellResult):
    """The result of the recipe `label` on one of a grid's cells."""

    label: str


@dataclass(frozen=True)
class JudgedClaim:
    """A published claim, put to the test.

    Attributes:
        claim: Its words.
        verdict: Whether the interval lies inside its region, outside, or across an end.
        statistic: What was measured, or why nothing was.
        value: That statistic.
        holds_if: The region, in words.
    """

    claim: str
    verdict: ClaimVerdict
    statistic: str
    value: StoredInterval
    holds_if: str


@dataclass(frozen=True, kw_only=True)
class GuidelinesFile:
    """All of a study's guidelines.json.

    Attributes:
        study, seed: Its name and its seed.
        software: The versions of the main packages, for each different launch.
        failed_trials: How many trials failed.
        guidelines, lower_bounds: The guidelines of regimes with a truth, and of those on a table.
        without_guideline: For each other regime, why it has none.
        grids: Each grid's results, by its name.
        claims: The published claims that the study tested, if it reproduces a paper.
        comparison: Each estimator's scores, if the study compares estimators.
    """

    format_version: int = FORMAT_VERSION
    study: str
    seed: int
    software: list[dict[str, str]]
    failed_trials: int
    guidelines: list[Guideline]
    lower_bounds: list[BoundGuideline] = field(default_factory=list)
    without_guideline: dict[str, str]
    grids: dict[str, list[GridRow]]
    claims: list[JudgedClaim] = field(default_factory=list)
    comparison: Comparison | None = None

    @classmethod
    def from_json(cls, text: bytes) -> GuidelinesFile:
        """Parse a guidelines.json written by any release.

        Its sample budgets and advice are updated to the current rules, which are more cautious.

        Raises:
            UsageError: If it is no such file.
        """
        try:
            table = json.loads(text)
            version = table["format_version"]
            require(version == FORMAT_VERSION, "format_version", str(FORMAT_VERSION), version)
            stored = TypeAdapter(cls).validate_python(table)
            return replace(stored, guidelines=list(map(_by_current_rules, stored.guidelines)))
        except UsageError:
            raise
        except ValueError, LookupError, TypeError, RecursionError:
            raise UsageError(
                "is not a study's guidelines.json. `studyrun report` writes it afresh"
            ) from None

    def to_json(self, indent: int = 2) -> str:
        """Serialise the file as strict JSON, with null for NaN and infinities."""
        return strict_json(asdict(self), indent) + "\n"

    @property
    def recommendations(self) -> list[Guideline | BoundGuideline]:
        """All the study's guidelines: those with a known truth, then those tuned on a table."""
        return [*self.guidelines, *self.lower_bounds]


def _with_score(result: Confirmed | ConfirmedBound) -> str:
    recipe = describe_recipe(result.recipe, whole=True)
    if isinstance(result, Confirmed):
        return f"{recipe}. Its error is {error_with_interval(result.nmse)}"
    return f"{recipe}. It reaches {with_interval(result.nats, 3)} nats"


def _by_current_rules(guideline: Guideline) -> Guideline:
    """Before 0.5.0, budgets promised too much, and advice named a recipe where none will do."""
    confirmation, advice = guideline.confirmation, guideline.advice
    if budget := confirmation.budget:
        budget = replace(budget, wanted=samples_for_errors(budget.levels))
        confirmation = replace(confirmation, budget=budget)
    if advice.startswith(("Use ", "Keep ")) and conclusions.why_more_samples(guideline.recommended):
        recipe = describe_recipe(guideline.recipe, guideline.settings.get("samples"))
        advice = conclusions.get_more_samples(recipe, conclusions.typical_error(guideline.nmse))
    return replace(guideline, confirmation=confirmation, advice=advice)
