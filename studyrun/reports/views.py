"""The files beside a record. Each can be rebuilt from it at any time."""

from pathlib import Path

from studyrun.files import replacing, strict_json
from studyrun.findings.study import FORMAT_VERSION, Findings
from studyrun.findings.tables import replicate_table
from studyrun.reports.page import render
from studyrun.search.folder import GUIDELINES, REPLICATES, REPORT


def write_views(findings: Findings, folder: Path) -> None:
    with replacing(folder / REPLICATES) as draft:
        table = replicate_table(findings.trials)
        table.attrs["format_version"] = FORMAT_VERSION
        table.to_parquet(draft)
    with replacing(folder / GUIDELINES) as draft:
        draft.write_text(strict_json(findings.table()) + "\n", encoding="utf-8")
    with replacing(folder / REPORT) as draft:
        draft.write_text(render(findings), encoding="utf-8")
