"""A study's report."""

from studyrun.estimators.measurement import DIVERGED_NATS
from studyrun.findings.study import Findings
from studyrun.reports import sections
from studyrun.reports.blocks import Section
from studyrun.reports.paper import paper_sections
from studyrun.reports.plain_page import render_page
from studyrun.reports.staircase import staircase_sections

_GRID_REPORTS = {
    "standard": sections.grid_sections,
    "paper": paper_sections,
    "staircase": staircase_sections,
}


def study_sections(findings: Findings) -> list[Section]:
    body = [sections.regime_section(regime) for regime in findings.regimes]
    body += _GRID_REPORTS[findings.header["study"]["report"]](findings.grids)
    if findings.failures:
        body.append(sections.failure_section(findings))
    return body


def render(findings: Findings) -> str:
    return render_page(
        findings.header["study"]["title"],
        findings.header["study"]["description"],
        study_sections(findings),
        "report.html",
        findings=findings,
        provenance=sections.provenance_section(findings),
        diverged_nats=DIVERGED_NATS,
    )
