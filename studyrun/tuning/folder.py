"""A study's folder, and the names in it."""

from pathlib import Path

from studyrun.errors import UsageError
from studyrun.reporting.blocks import REPORT

DATABASE = "optuna.db"
GUIDELINES = "guidelines.json"
REPLICATES = "replicates.parquet"
VIEWS = (REPORT, GUIDELINES, REPLICATES)


def require_record(folder: Path) -> None:
    if not (folder / DATABASE).is_file():
        raise UsageError(f"{folder} holds no study. Run one first, or check the name and --out")
