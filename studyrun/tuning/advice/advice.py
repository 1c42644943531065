"""What to use in a situation, the error to expect, and the evidence for both."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from studyrun.reporting.numbers import Interval
from studyrun.settings import as_toml
from studyrun.tuning.advice.nearest import Match
from studyrun.tuning.advice.published import dimension_of
from studyrun.tuning.wording import describe_cell


@dataclass(frozen=True)
class CellError:
    cell: str
    dimension: int | None
    truth: float
    rmse: float  # in nats


@dataclass(frozen=True)
class Advice:
    recipe: dict[str, Any]
    relative_error: Interval  # the geometric mean of the cells' root mean squares, over the truth
    study: str
    regime: str
    replicates: int
    evidence: list[CellError]
    budgets: list[dict[str, Any]]  # the M that reaches each of a few errors, over the regime
    guideline: str
    outside: bool
    warnings: list[str]

    @classmethod
    def of(cls, match: Match) -> Advice:
        studied = match.studied
        # JSON's null stands for an interval without end.
        nmse = [studied.nmse[end] for end in ("value", "low", "high")]
        outside = [f"{how} The error here may be quite different." for how in match.outside]
        return cls(
            recipe=studied.recipe,
            relative_error=Interval(*(math.inf if own is None else own**0.5 for own in nmse)),
            study=studied.study,
            regime=studied.regime,
            replicates=studied.replicates,
            evidence=[
                CellError(
                    describe_cell(own["cell"]),
                    dimension_of(own["cell"]),
                    own["truth"],
                    own["truth"] * math.sqrt(own["accuracy"]["nmse"]),
                )
                for own in studied.cells
            ],
            budgets=[{"error": wanted.error, **asdict(wanted.needed)} for wanted in studied.wanted],
            guideline=studied.advice,
            outside=bool(outside),
            warnings=[*outside, *match.between, *studied.caveats],
        )

    def recipe_file(self) -> str:
        return f"# The guideline {self.regime!r} of {self.study!r}.\n{as_toml(self.recipe)}"
