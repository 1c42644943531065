"""The report: one HTML page that needs no other file."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from studyrun.estimators.measurement import DIVERGED_NATS
from studyrun.findings.study import Findings
from studyrun.reports import sections
from studyrun.reports.paper import paper_sections
from studyrun.reports.staircase import staircase_sections

_GRID_REPORTS = {
    "standard": sections.grid_sections,
    "paper": paper_sections,
    "staircase": staircase_sections,
}


def render(findings: Findings) -> str:
    body = [sections.regime_section(regime) for regime in findings.regimes]
    body += _GRID_REPORTS[findings.header["study"]["report"]](findings.grids)
    if findings.failures:
        body.append(sections.failure_section(findings))
    templates = Environment(
        loader=PackageLoader("studyrun.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("report.html").render(
        study=findings.header["study"],
        findings=findings,
        sections=body,
        provenance=sections.provenance_section(findings),
        diverged_nats=DIVERGED_NATS,
    )
