"""The kinds of report that a study file can ask for. A reproduction plugs in here, by name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from studyrun.reporting.blocks import Section
    from studyrun.tuning.analysis.guidelines import JudgedClaim
    from studyrun.tuning.analysis.study import GridFindings

# Each is imported only when a study asks for it.
REPORTS = {
    "standard": "studyrun.tuning.report.sections:STANDARD",
    "paper": "studyrun.reproductions.paper.report:PAPER_REPORT",
    "staircase": "studyrun.reproductions.staircase.report:STAIRCASE_REPORT",
}


@dataclass(frozen=True)
class GridReport:
    """A kind of report: the functions that turn a study's grid results into output.

    Attributes:
        sections: Builds the report's sections.
        claims: Tests a paper's claims, for guidelines.json. By default there are none.
    """

    sections: Callable[[Sequence[GridFindings]], list[Section]]
    claims: Callable[[Sequence[GridFindings]], list[JudgedClaim]] = lambda grids: []


def grid_report(kind: str) -> GridReport:
    """Import and return the `GridReport` that is registered as `kind` in `REPORTS`."""
    report: GridReport = resolve_name(REPORTS[kind])
    return report
