"""What `studyrun.run` returns."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from studyrun.reporting.blocks import REPORT
from studyrun.reporting.display import Displayed, Summary
from studyrun.reporting.numbers import counted
from studyrun.reporting.tracking import Tracking
from studyrun.tuning.analysis.guidelines import BoundGuideline, Guideline
from studyrun.tuning.analysis.study import Findings
from studyrun.tuning.folder import REPLICATES

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class StudyResult(Displayed):
    """A study's guidelines, its replicates and its report. It displays as its guidelines.

    Attributes:
        folder: Where its files are.
        findings: All that it found, with every trial.
        tracking: Where MLflow has it. None if MLflow could not be brought up to date.

    Example:
        >>> result = studyrun.run("quick", trials=10)  # doctest: +SKIP
        >>> {g.regime: g.nmse.value for g in result.guidelines}  # doctest: +SKIP
        >>> result.replicates.groupby("label").relative_error.std()  # doctest: +SKIP
    """

    folder: Path
    findings: Findings
    tracking: Tracking | None

    @property
    def guidelines(self) -> list[Guideline | BoundGuideline]:
        """The guideline of each regime that was confirmed, in the study's order."""
        return self.findings.guidelines

    @cached_property
    def replicates(self) -> pd.DataFrame:
        """A row for each estimate of every trial. docs/formats.md lists the columns."""
        import pandas as pd  # only here, so that Ray starts without waiting for it

        return pd.read_parquet(self.folder / REPLICATES)

    @property
    def report(self) -> Path:
        """The path of the HTML report."""
        return self.folder / REPORT

    def summary(self) -> Summary:
        """Each guideline or why there is none, each grid's progress, and where the report is."""
        blocks: Summary = []
        for regime in self.findings.regimes:
            blocks += regime.guideline.summary() if regime.guideline else [regime.conclusion]
        if comparison := self.findings.comparison:
            from studyrun.tuning.comparison import report  # it loads matplotlib

            if comparison.scores:
                blocks += [report.conclusion(comparison), report.score_table(comparison)]
                blocks += report.tuning_notes(comparison)
            blocks += comparison.missing
        blocks += [grid.progress for grid in self.findings.grids]
        if failures := self.findings.failures:
            blocks.append(f"{counted(len(failures), 'trial')} failed. The report has the causes.")
        return [*blocks, f"Report: {self.report}"]
