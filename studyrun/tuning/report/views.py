"""The files that are made from a record. Each can be rebuilt from it at any time."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from studyrun.estimators.recipe import KNOBS
from studyrun.outputs import prepare_folder, require_replaceable, save, written_by_studyrun
from studyrun.reporting.blocks import REPORT
from studyrun.reporting.html_page import as_html
from studyrun.reporting.markdown import README, markdown_files
from studyrun.tuning.analysis.four_knobs import worked_out
from studyrun.tuning.analysis.guidelines import (
    FORMAT_VERSION,
    BoundGuideline,
    Guideline,
    GuidelinesFile,
)
from studyrun.tuning.analysis.study import Findings
from studyrun.tuning.archive import packed
from studyrun.tuning.comparison.report import comparison_files
from studyrun.tuning.folder import ARCHIVE, FIGURE, GUIDELINES, REPLICATES
from studyrun.tuning.record import Record
from studyrun.tuning.recorded_recipes import shipped_knobs
from studyrun.tuning.report.kinds import grid_report
from studyrun.tuning.report.page import study_page
from studyrun.tuning.trial import Trial
from studyrun.tuning.wording import side_by_side

# The columns that have a value for each replicate, with their types.
_OF_A_REPLICATE = {
    "replicate": int,
    "estimate": float,
    "relative_error": float,
    "epochs": float,
    "diverged": bool,
    "underfit": bool,
}


def write_views(findings: Findings, folder: Path) -> None:
    """Write report.html, guidelines.json and replicates.parquet in a study's folder.

    A comparison also gets its table and its figure, in the formats that a paper needs.
    """
    table = replicate_table(findings.trials)
    table.attrs["format_version"] = FORMAT_VERSION
    save(folder / REPLICATES, table.to_parquet())
    save(folder / GUIDELINES, guidelines_file(findings).to_json())
    save(folder / REPORT, as_html(study_page(findings)))
    if findings.comparison:
        for name, content in comparison_files(findings.comparison).items():
            save(folder / name, content)


def publish(record: Record, folder: Path) -> Path:
    """Write the report as Markdown, with its figures, guidelines.json and compressed record.

    Nothing is written if a user's file is in the way.

    Args:
        record: The study's.
        folder: The study's own folder, which is created if need be.

    Returns:
        The page's path.
    """
    prepare_folder(folder, [README, GUIDELINES, ARCHIVE], "--to")
    findings = Findings.of(record)
    outputs = markdown_files(study_page(findings), "publish", FIGURE)
    # Indented, a published file would be nearly twice the size.
    outputs[GUIDELINES] = guidelines_file(findings).to_json(indent=0).encode()
    outputs[ARCHIVE] = packed(record.folder)
    require_replaceable([folder / name for name in outputs], "--to")
    for name, content in outputs.items():
        save(folder / name, content)
    for path in list(folder.iterdir()):
        numbered = re.fullmatch(FIGURE.format(r"\d+"), path.name)
        if numbered and path.name not in outputs and written_by_studyrun(path):
            path.unlink()  # of an earlier page, which had more figures
    return folder / README


def guidelines_file(findings: Findings) -> GuidelinesFile:
    """Collect a study's findings into the content of its guidelines.json."""
    header = findings.header
    return GuidelinesFile(
        study=header["study"]["name"],
        seed=header["meaning"]["seed"],
        software=header.get("software", []),
        failed_trials=len(findings.failures),
        guidelines=[g for g in findings.guidelines if isinstance(g, Guideline)],
        lower_bounds=[g for g in findings.guidelines if isinstance(g, BoundGuideline)],
        without_guideline={r.name: r.advice for r in findings.regimes if not r.guideline},
        grids={grid.name: grid.rows for grid in findings.grids},
        claims=grid_report(header["study"]["report"]).claims(findings.grids),
        comparison=findings.comparison,
    )


def replicate_table(trials: Sequence[Trial]) -> pd.DataFrame:
    """Build a data frame with one row for each estimate. docs/formats.md lists the columns."""
    all_knobs = {*KNOBS, *(knob for trial in trials for knob in trial.job.recipe)}
    rows = []
    for trial in trials:
        job = trial.job
        for cell in trial.measurements:
            knobs = worked_out(job.recipe, cell.cell["samples"], cell.cell.get("n"))
            if "contexts" in shipped_knobs(knobs):
                knobs.pop("contexts", None)  # that column has what it came to on the cell
            fixed = {
                "group": job.group,
                "stage": job.stage,
                "after": job.after,
                "trial": trial.id,
                "label": job.label,
                "cell": cell.key,
                "rows": cell.rows,
                "contexts": cell.contexts,
                "truth": cell.truth.value,
                "truth_standard_error": cell.truth.standard_error,
                "floor_nmse": cell.floor_nmse,
                "replicate": range(job.first, job.first + len(cell.estimates)),
                "estimate": cell.estimates,
                "relative_error": cell.relative_errors,
                "diverged": cell.diverged,
                "underfit": cell.underfit,
                "epochs": cell.epochs,
                "seconds": cell.seconds_an_estimate,
            }
            rows.append(side_by_side(fixed, knobs, cell.cell, all_knobs))
    cells = pd.DataFrame(rows)
    if cells.empty:
        return cells
    for column in cells.columns.difference(list(_OF_A_REPLICATE)):
        # Two tasks may give one setting's name to a number and to text. Parquet cannot mix them.
        if pd.api.types.infer_dtype(cells[column]).startswith("mixed"):
            cells[column] = cells[column].astype("string")
    return cells.explode(list(_OF_A_REPLICATE), ignore_index=True).astype(_OF_A_REPLICATE)
