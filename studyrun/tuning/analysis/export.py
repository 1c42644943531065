"""The content of guidelines.json. docs/formats.md describes it."""

from dataclasses import asdict
from typing import Any

from studyrun.reproductions.paper.claims import judged
from studyrun.tuning.analysis.accuracy import CellResult
from studyrun.tuning.analysis.guideline import Guideline
from studyrun.tuning.analysis.knobs import Point, pareto_front
from studyrun.tuning.analysis.lower_bound import LowerBound
from studyrun.tuning.analysis.study import Findings, RegimeFindings

FORMAT_VERSION = 1  # of guidelines.json and replicates.parquet


def guidelines_table(findings: Findings) -> dict[str, Any]:
    of_the_paper = findings.header["study"]["report"] == "paper"
    return {
        "format_version": FORMAT_VERSION,
        "study": findings.header["study"]["name"],
        "seed": findings.header["meaning"]["seed"],
        "software": findings.header.get("software", []),
        "failed_trials": len(findings.failures),
        "guidelines": [_guideline(r, r.guideline) for r in findings.regimes if r.guideline],
        "lower_bounds": [_lower_bound(r, r.lower_bound) for r in findings.regimes if r.lower_bound],
        "without_guideline": {r.name: r.advice for r in findings.regimes if not r.answered},
        "grids": {
            grid.name: [
                {"label": trial.job.label, **asdict(CellResult.of(trial.measurements[0]))}
                for trial in grid.results
            ]
            for grid in findings.grids
        },
        "claims": [asdict(own) for own in judged(findings.grids)] if of_the_paper else [],
    }


def _guideline(regime: RegimeFindings, guideline: Guideline) -> dict[str, Any]:
    return {
        "regime": regime.name,
        "settings": regime.settings,
        "searched": regime.searched,
        "unseen": regime.unseen,
        "advice": regime.advice,
        "caveats": regime.caveats,
        "verdict": guideline.verdict,
        "recipe": guideline.recommended.recipe,
        "nmse": asdict(guideline.recommended.nmse),
        "times_floor": asdict(guideline.recommended.times_floor),
        "confirmation": asdict(guideline),
        "proposals": list(map(_proposal, regime.points)),
        "front": list(map(_proposal, pareto_front(regime.points))),
        "knobs": [
            {key: value for key, value in asdict(knob).items() if key != "tried"}
            for knob in regime.knobs
        ],
    }


def _proposal(point: Point) -> dict[str, Any]:
    return {"recipe": point.recipe, "search_nmse": point.nmse, "seconds": point.seconds}


def _lower_bound(regime: RegimeFindings, bound: LowerBound) -> dict[str, Any]:
    return {
        "regime": regime.name,
        "settings": regime.settings,
        "advice": regime.advice,
        "caveats": regime.caveats,
        "verdict": bound.verdict,
        "recipe": bound.recommended.recipe,
        "nats": asdict(bound.recommended.nats),
        "confirmation": asdict(bound),
    }
