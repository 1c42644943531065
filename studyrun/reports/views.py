"""The files beside a record. Each can be rebuilt from it at any time."""

from pathlib import Path

from studyrun.files import replacing, strict_json
from studyrun.findings.export import FORMAT_VERSION, guidelines_table
from studyrun.findings.study import Findings
from studyrun.findings.tables import replicate_table
from studyrun.reports.page import render
from studyrun.search.folder import GUIDELINES, REPLICATES, REPORT


def write_views(findings: Findings, folder: Path) -> None:
    with replacing(folder / REPLICATES) as draft:
        table = replicate_table(findings.trials)
        table.attrs["format_version"] = FORMAT_VERSION
        table.to_parquet(draft)
    write_guidelines(findings, folder)
    with replacing(folder / REPORT) as draft:
        draft.write_text(render(findings), encoding="utf-8")


def write_guidelines(findings: Findings, folder: Path) -> None:
    with replacing(folder / GUIDELINES) as draft:
        draft.write_text(strict_json(guidelines_table(findings)) + "\n", encoding="utf-8")
