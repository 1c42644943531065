"""A study's report."""

from studyrun.estimators.measurement import DIVERGED_NATS
from studyrun.reporting.blocks import Section
from studyrun.reporting.html_page import render_page
from studyrun.reproductions.paper.report import paper_sections
from studyrun.reproductions.staircase.report import staircase_sections
from studyrun.tuning.analysis.study import Findings, RegimeFindings
from studyrun.tuning.report import sections
from studyrun.tuning.report.overview import overview_section

_MOST_LEADING = 6
_GRID_REPORTS = {
    "standard": sections.grid_sections,
    "paper": paper_sections,
    "staircase": staircase_sections,
}


def leading(findings: Findings) -> list[RegimeFindings]:
    """The regimes whose advice opens the page. Too many to read through get a table instead."""
    return findings.regimes if len(findings.regimes) <= _MOST_LEADING else []


def study_sections(findings: Findings) -> list[Section]:
    tabled = len(leading(findings)) < len(findings.regimes)
    body = [overview_section(findings.regimes)] if tabled else []
    body += [sections.regime_section(regime, with_caveats=tabled) for regime in findings.regimes]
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
        leading=leading(findings),
        provenance=sections.provenance_section(findings),
        diverged_nats=DIVERGED_NATS,
    )
