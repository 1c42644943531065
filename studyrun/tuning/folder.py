"""A study's folder, and the names in it."""

from pathlib import Path

from studyrun.errors import UsageError
from studyrun.reporting.blocks import REPORT

DATABASE = "optuna.db"
ARCHIVE = f"{DATABASE}.xz"  # the record, as it is published
GUIDELINES = "guidelines.json"
REPLICATES = "replicates.parquet"
FIGURE = "figure-{}.svg"  # of a published page, numbered from 1
VIEWS = (REPORT, GUIDELINES, REPLICATES)
# The further views of a study that compares estimators, by kind.
COMPARISON = {kind: f"comparison.{kind}" for kind in ("csv", "md", "tex", "pdf", "png")}
COMPARISON["ratios"] = "ratios.csv"


def require_record(folder: Path) -> None:
    """Raises `UsageError` unless the folder holds a study's record."""
    if not (folder / DATABASE).is_file():
        raise UsageError(f"{folder} holds no study. Run one first, or check the name and --out")
