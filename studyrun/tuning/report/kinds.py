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
    """What a kind of report makes of a study's grids.

    Attributes:
        sections: Gives those of the page.
        claims: Gives the verdicts for guidelines.json.
    """

    sections: Callable[[Sequence[GridFindings]], list[Section]]
    claims: Callable[[Sequence[GridFindings]], list[JudgedClaim]] = lambda grids: []


def grid_report(kind: str) -> GridReport:
    """The one that a key of `REPORTS` names."""
    report: GridReport = resolve_name(REPORTS[kind])
    return report
