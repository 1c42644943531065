"""The files beside a record. Each can be rebuilt from it at any time."""

from pathlib import Path

from studyrun.files import strict_json
from studyrun.findings.export import FORMAT_VERSION, guidelines_table
from studyrun.findings.study import Findings
from studyrun.findings.tables import replicate_table
from studyrun.outputs import save
from studyrun.reports.page import render
from studyrun.search.folder import GUIDELINES, REPLICATES, REPORT


def write_views(findings: Findings, folder: Path) -> None:
    table = replicate_table(findings.trials)
    table.attrs["format_version"] = FORMAT_VERSION
    save(folder / REPLICATES, table.to_parquet())
    save(folder / GUIDELINES, guidelines_json(findings))
    save(folder / REPORT, render(findings))


def guidelines_json(findings: Findings) -> str:
    return strict_json(guidelines_table(findings)) + "\n"
