"""What `studyrun status` says of a running or finished study."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from studyrun.reporting.blocks import Callout
from studyrun.reporting.display import as_text
from studyrun.reporting.numbers import counted, format_duration
from studyrun.runtime.folders import in_use
from studyrun.tuning.analysis.study import Findings
from studyrun.tuning.record import Record
from studyrun.tuning.trial import seconds_spent
from studyrun.tuning.wording import describe_recipe, describe_score

_MOST_FAILURES = 50


def status_lines(folder: Path) -> Iterator[str]:
    """Yield the lines of `studyrun status`: progress, where trials ran, and why any failed."""
    record = Record(folder)
    findings, name = Findings.of(record), record.folder.name
    outcomes = [trial.outcome for trial in findings.trials if trial.outcome]
    state = "finished" if record.header.get("finished") else "stopped before its end"
    yield (
        f"{name}: {'running' if in_use(folder) else state}. {counted(len(outcomes), 'trial')} done "
        f"in {format_duration(seconds_spent(record.trials))}, {len(findings.failures):,} of them "
        f"failed, and {len(findings.trials) - len(outcomes):,} more begun."
    )
    for regime in findings.regimes:
        proposals = [trial for trial in regime.trials if trial.job.proposed and trial.outcome]
        wanted = max(len(proposals), record.header["study"]["trials"])
        best, words = min(proposals, key=lambda trial: trial.objective, default=None), regime.advice
        if best and best.succeeded and not regime.guideline:
            recipe = describe_recipe(best.job.recipe)
            words = f"Best so far, not confirmed: {recipe}, {describe_score(best)}."
        title = f"{regime.name}: {len(proposals):,} of {wanted:,} proposals"
        yield f"\n{as_text([Callout(title, words)])}"
    yield from (f"\n{grid.progress}" for grid in findings.grids)

    places = Counter[str]()
    for place in filter(None, (outcome.place for outcome in outcomes)):
        gpu = f", GPU {place['visible_gpus']}" if place["device"] == "cuda" else ""
        places[f"{place['host']}, node {place['node']}, {place['processor']}{gpu}"] += 1
    if places:
        yield "\nWhere they ran:"
        yield from (f"  {count:>6,}  {where}" for where, count in places.most_common())
    if failures := findings.failures:
        yield f"\nFailures. `studyrun rerun {name} TRIAL` runs one again here:"
        yield from (f"  {trial}: {trial.failure}" for trial in failures[:_MOST_FAILURES])
        for cause, count in Counter(t.failure for t in failures[_MOST_FAILURES:]).items():
            yield f"  and {count:,} more: {cause}"
