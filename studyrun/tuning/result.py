"""What `studyrun.run` returns."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from studyrun.reporting.blocks import REPORT
from studyrun.reporting.tracking import Tracking
from studyrun.tuning.advice.published import Studied, load_guidelines
from studyrun.tuning.analysis.study import Findings
from studyrun.tuning.folder import REPLICATES


@dataclass(frozen=True, repr=False)
class StudyResult:
    """A study's guidelines, and where its files are."""

    folder: Path
    findings: Findings
    tracking: Tracking | None  # None if MLflow could not be brought up to date

    @cached_property
    def guidelines(self) -> list[Studied]:
        return load_guidelines(self.folder)

    @cached_property
    def replicates(self) -> pd.DataFrame:
        return pd.read_parquet(self.folder / REPLICATES)

    @property
    def report(self) -> Path:
        return self.folder / REPORT
