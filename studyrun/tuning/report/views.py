"""The files beside a record. Each can be rebuilt from it at any time."""

from pathlib import Path

from studyrun.files import strict_json
from studyrun.outputs import save
from studyrun.reporting.blocks import REPORT
from studyrun.tuning.analysis.export import FORMAT_VERSION, guidelines_table
from studyrun.tuning.analysis.study import Findings
from studyrun.tuning.analysis.tables import replicate_table
from studyrun.tuning.folder import GUIDELINES, REPLICATES
from studyrun.tuning.report.page import render


def write_views(findings: Findings, folder: Path) -> None:
    table = replicate_table(findings.trials)
    table.attrs["format_version"] = FORMAT_VERSION
    save(folder / REPLICATES, table.to_parquet())
    save(folder / GUIDELINES, guidelines_json(findings))
    save(folder / REPORT, render(findings))


def guidelines_json(findings: Findings) -> str:
    return strict_json(guidelines_table(findings)) + "\n"
