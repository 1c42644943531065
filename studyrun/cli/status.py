"""`studyrun status`."""

from collections import Counter

from studyrun.cli.terminal import DEFAULT_OUT, Out, StudyName, paragraph, study_folder
from studyrun.runtime.folders import in_use
from studyrun.runtime.jobs import lasting

_MOST_FAILURES = 50


def status(study: StudyName = "quick", out: Out = DEFAULT_OUT) -> None:
    """Show a running or finished study, with the cause of each failure.

    Example: studyrun status quick
    """
    from studyrun.reporting.numbers import counted, format_duration
    from studyrun.tuning.analysis.study import Findings
    from studyrun.tuning.record import Record
    from studyrun.tuning.search.scheduler import seconds_spent
    from studyrun.tuning.wording import describe_recipe, describe_score

    record = Record(study_folder(lasting(out), study))
    findings = Findings.of(record)
    outcomes = [trial.outcome for trial in findings.trials if trial.outcome]
    unfinished = len(findings.trials) - len(outcomes)
    state = "finished" if record.header.get("finished") else "stopped before its end"
    print(
        f"{record.folder.name}: {'running' if in_use(record.folder) else state}. "
        f"{counted(len(outcomes), 'trial')} done in {format_duration(seconds_spent(record.trials))}, "
        f"{len(findings.failures):,} of them failed, and {unfinished:,} more begun."
    )
    for regime in findings.regimes:
        proposals = [trial for trial in regime.trials if trial.job.proposed and trial.outcome]
        wanted = max(len(proposals), record.header["study"]["trials"])
        print(f"\n{regime.name}: {len(proposals):,} of {wanted:,} proposals")
        best = min(proposals, key=lambda trial: trial.objective, default=None)
        if best and best.succeeded and not regime.answered:
            recipe = describe_recipe(best.job.recipe)
            paragraph(f"Best so far, not confirmed: {recipe}, {describe_score(best)}.")
        else:
            paragraph(regime.advice)
    for grid in findings.grids:
        print(f"\n{grid.name}: {len(grid.results):,} of {grid.planned:,} trials have a result")

    places = Counter(
        f"{place['host']}, node {place['node']}, {place['processor']}"
        + f", GPU {place['visible_gpus']}" * (place["device"] == "cuda")
        for place in (outcome.place for outcome in outcomes)
        if place
    )
    print("\nWhere they ran:" * bool(places))
    for place, count in places.most_common():
        print(f"  {count:>6,}  {place}")
    if findings.failures:
        print(f"\nFailures. `studyrun rerun {record.folder.name} TRIAL` runs one again here:")
    for trial in findings.failures[:_MOST_FAILURES]:
        print(f"  {trial}: {trial.failure}")
    for cause, count in Counter(t.failure for t in findings.failures[_MOST_FAILURES:]).items():
        print(f"  and {count:,} more: {cause}")
