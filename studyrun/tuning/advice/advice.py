"""`studyrun.advise`: what to use in a situation, the error to expect, and the evidence for both."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from studyrun.errors import UsageError, require
from studyrun.estimators.recipe import Recipe
from studyrun.reporting.blocks import labelled
from studyrun.reporting.display import Displayed, Summary
from studyrun.reporting.numbers import Interval, counted, format_number, listing
from studyrun.settings import as_toml
from studyrun.tuning.advice import published
from studyrun.tuning.advice.nearest import Situation, dimension_of, nearest
from studyrun.tuning.analysis.budget import SampleCount
from studyrun.tuning.analysis.guidelines import GuidelinesFile, KnobAdvice
from studyrun.tuning.recorded_recipes import shipped_part
from studyrun.tuning.wording import (
    describe_cell,
    describe_error,
    describe_recipe,
    error_with_interval,
    objects_in,
)

if TYPE_CHECKING:
    from studyrun.tuning.result import StudyResult

type FindingsSource = str | Path | StudyResult

_ADVISING_STUDIES = ("auto", "guidelines")  # for data in general, and for a learner


@dataclass(frozen=True)
class CellError:
    """A recipe's root-mean-square error `rmse` on one `cell`. It and the `truth` are in nats."""

    cell: str
    dimension: int | None
    truth: float
    rmse: float


@dataclass(frozen=True)
class SamplesForError(SampleCount):
    """The M at which the root-mean-square error falls to the share `error` of the truth."""

    error: float


@dataclass(frozen=True, repr=False)
class Advice(Displayed):
    """The guideline nearest to a situation. It displays as `studyrun advise` prints it.

    Attributes:
        recipe: The knobs to use, as `estimate` and `measure` take them.
        knobs: What it does about τ, λ, the batch and M₀/L, in words, with any safe ranges.
        relative_error: The typical root-mean-square error, as a share of the truth.
        study, regime: The names of the study and the regime that measured it.
        replicates: How many independent estimates were made on each cell.
        evidence: The error on each cell that is near the situation, and on other learners.
        budgets: The M that reaches each of a few errors, over the whole regime.
        guideline: The regime's advice, in words.
        outside: Whether the situation lies beyond all that was studied.
        warnings: How it differs from what was studied, and the guideline's caveats.
    """

    recipe: dict[str, Any]
    knobs: list[KnobAdvice]
    relative_error: Interval
    study: str
    regime: str
    replicates: int
    evidence: list[CellError]
    budgets: list[SamplesForError]
    guideline: str
    outside: bool
    warnings: list[str]

    @property
    def needs_a_task(self) -> bool:
        """Whether the recipe needs more from a task than samples, and so cannot run on a table."""
        parts = {k: self.recipe[k] for k in ("variant", "critic") if shipped_part(self.recipe, k)}
        recipe = Recipe(**parts)
        return bool(recipe.estimator.needs(recipe))

    def recipe_file(self) -> str:
        """The recipe as the text of a TOML file, for `--recipe`."""
        return f"# The guideline {self.regime!r} of {self.study!r}.\n{as_toml(self.recipe)}"

    def summary(self) -> Summary:
        """What to use and what to expect, then the evidence and the warnings."""
        worst = max(cell.rmse / cell.truth for cell in self.evidence)
        nmse = Interval(*(end**2 for end in astuple(self.relative_error)))
        expected = (
            f"a typical error of {error_with_interval(nmse)} of the truth on data like this, and "
            f"up to {describe_error(worst**2)} in the evidence"
        )
        origin = (
            f"{self.regime!r} of the study {self.study!r}: {counted(self.replicates, 'fresh draw')}"
            " at each truth that its search never saw"
        )
        rows = [("use", describe_recipe(self.recipe, whole=True))]
        rows += [(knob.name, str(knob)) for knob in self.knobs]
        rows += [("expect", expected), ("evidence", origin)]
        for cell in self.evidence:
            truth, error = format_number(cell.truth), format_number(cell.rmse)
            rows.append(("", f"{cell.cell}: truth {truth} nats, error {error}"))
        budgets = [f"{m.error:.0%} takes {m} rows" for m in self.budgets if m.basis != "never"]
        if beyond := [m.error for m in self.budgets if m.basis == "never"]:
            budgets.append(f"{max(beyond):.0%} or less takes a larger M₀, whatever the rows")
        if budgets:
            rows.append(("budget", f"over that whole regime, {listing(budgets)}"))
        rows.append(("guideline", self.guideline))
        return [labelled(rows + [("note", warning) for warning in self.warnings])]


def advise(
    samples: int,
    *,
    dimension: int | None = None,
    n: int | None = None,
    quantity: str | None = None,
    findings: FindingsSource | Sequence[FindingsSource] | None = None,
    regime: str | None = None,
) -> Advice:
    """Say which recipe to use and what error to expect, from the nearest guideline.

    A rule is worked out for your N and M, and its error is interpolated between those at which it
    was measured. Any other guideline's error is that of the nearest N, and is interpolated in M.

    Args:
        samples: M, the rows that you have or can draw.
        dimension: The wider side's columns. For a learner, those of one data point.
        n: For a learner, the size of its training set.
        quantity: For a learner, "mi", "ismi" or "cmi".
        findings: What `run` returned, a guidelines.json, its folder or a shipped study's name, or
            a list of those. By default, the shipped studies `auto` and `guidelines`.
        regime: The name of a guideline to take in place of the nearest.

    Returns:
        The `recipe`, its `relative_error`, the `evidence` and any `warnings`. No file is written.

    Example:
        >>> advice = advise(5000, dimension=10)
        >>> advice.study, advice.relative_error.value < 0.5
        ('auto', True)
    """
    situation = Situation(samples, n, dimension, quantity, regime)
    found = nearest(_studies(findings), situation)
    precedent, guideline = found.precedent, found.precedent.guideline
    nmse, wanted = precedent.nmse, guideline.budget.wanted if guideline.budget else []
    warnings = [f"{how} The error here may be quite different." for how in found.outside]
    recipe, changes = guideline.recipe_at(samples, n)
    warnings += [*found.between, *changes, *guideline.caveats]
    for knob, name in objects_in(guideline.recipe).items():
        warnings.append(
            f"{name} was passed from Python. To use this recipe, pass it again as its {knob}."
        )
    return Advice(
        recipe=recipe,
        knobs=guideline.knob_advice(samples, n),
        relative_error=Interval(*(math.sqrt(end) for end in (nmse.value, nmse.low, nmse.high))),
        study=precedent.study,
        regime=guideline.regime,
        replicates=guideline.confirmation.replicates,
        evidence=[
            CellError(
                describe_cell(r.cell), dimension_of(r.cell), r.truth, r.truth * r.accuracy.nmse**0.5
            )
            for r in (*precedent.cells, *precedent.others)
        ],
        budgets=[SamplesForError(w.needed.samples, w.needed.basis, w.error) for w in wanted],
        guideline=guideline.advice,
        outside=bool(found.outside),
        warnings=warnings,
    )


def _studies(findings: object) -> list[GuidelinesFile]:
    if findings is None:
        shipped = published.shipped_findings()
        findings = [shipped[name] for name in _ADVISING_STUDIES if name in shipped]
    sources: list[Any] = [*findings] if isinstance(findings, list | tuple) else [findings]
    if not sources:
        raise UsageError("there are no findings. Run a study, and name it in `findings`")
    paths = [getattr(source, "folder", source) for source in sources]
    for path in paths:
        require(isinstance(path, str | Path), "findings", "a study's result, folder or name", path)
    return list(map(published.read_guidelines, paths))
