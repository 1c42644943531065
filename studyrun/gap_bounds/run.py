"""`studyrun.bounds`: plan the fits, run those that are missing, and report."""

import sys
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from studyrun.errors import UsageError, located
from studyrun.files import strict_json
from studyrun.gap_bounds import stability
from studyrun.gap_bounds.assessment import assess
from studyrun.gap_bounds.cases import Case, Data, name_of, plan_cases
from studyrun.gap_bounds.fitting import Report, fill
from studyrun.gap_bounds.folder import FITS, RESULTS, folder_name
from studyrun.gap_bounds.result import Result, table_of
from studyrun.gap_bounds.reuse import take_up_earlier_fits, why_not_reused
from studyrun.gap_bounds.store import opened
from studyrun.generalization.supersamples import Design
from studyrun.outputs import prepare_folder, save
from studyrun.reporting.blocks import REPORT
from studyrun.reporting.numbers import counted
from studyrun.reporting.tracking import Tracking
from studyrun.runtime.folders import locked
from studyrun.runtime.jobs import lasting, out_option
from studyrun.settings import FLAG, Settings, number, setting, whole

_SECONDS_BETWEEN_LINES = 5.0
_GPUS = number("from 0 to 1", lambda value: value == 0 or 1e-3 <= value <= 1)


def bounds(
    learner: Any,
    n: int | Iterable[int] | None = None,
    *,
    fits: int | None = None,
    masks: int = 1,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    table: Any = None,
    target: Any = None,
    loss: str | None = None,
    indices: int = 1,
    name: str | None = None,
    out: Path | str = "results",
    in_process: bool = False,
    gpus: float = 0.0,
    refit: bool = False,
    reuse: bool = False,
    quiet: bool = False,
) -> Any:
    """Bound a learner's expected generalization gap at n training points.

    `learner` is a `Learner`, a shipped name, `"file.py:name"`, or a scikit-learn estimator with
    its `table` and `target`. Returns a `Result`, whose `quoted` is the number to quote. Several n,
    or a list of values in `settings`, give a list of them. docs/learners.md has the rest.
    """
    data = Data(table, target, loss)
    name = name or name_of(learner, data)
    cases = plan(learner, n, fits, masks, seed, settings or {}, data, name)
    say = (lambda text: None) if quiet else lambda text: print(text, file=sys.stderr, flush=True)
    results = execute(
        cases, name, Path(out), Options(indices, in_process, gpus, refit, reuse), say
    ).results
    swept = any(isinstance(given, list) for given in (settings or {}).values())
    return results if swept or isinstance(n, Iterable) or len(results) > 1 else results[0]


@dataclass(frozen=True)
class Options(Settings):
    indices: int = setting(whole(0, 100_000))
    in_process: bool = setting(FLAG)
    gpus: float = setting(_GPUS)
    refit: bool = setting(FLAG)
    reuse: bool = setting(FLAG)


@dataclass(frozen=True)
class Finished:
    results: list[Result]
    folder: Path
    mirrored: bool


def plan(
    learner: Any,
    n: int | Iterable[int] | None,
    fits: int | None,
    masks: int,
    seed: int,
    settings: Mapping[str, Any],
    data: Data,
    name: str,
) -> list[Case]:
    is_study = isinstance(learner, str) and learner == stability.NAME
    if n is None and not is_study:
        raise UsageError("give the number of training points, as in --n 100")
    sizes = n if isinstance(n, Iterable) else [stability.N if n is None else n]
    designs = [Design(size, masks, seed) for size in sizes]
    if not is_study:
        return plan_cases(learner, designs, fits, settings, data, name)
    if settings:
        raise UsageError(
            "the study sets its own learners. Sweep one, as in: ridge --set penalty=1,0"
        )
    return [
        case
        for shipped, sweep in stability.SWEEPS.items()
        for case in plan_cases(shipped, designs, fits, sweep, data, shipped)
    ]


def execute(
    cases: list[Case], name: str, out: Path, options: Options, say: Callable[[str], None]
) -> Finished:
    out = lasting(out)
    folder = out / folder_name(name)
    prepare_folder(folder, [RESULTS, REPORT], out_option())
    with locked(folder), opened(folder / FITS) as store, cases[0].code.importable():
        for case in cases:
            if options.refit:
                store.forget(case.key)
            elif options.reuse:
                take_up_earlier_fits(store, case, say)
            elif reason := why_not_reused(store, case):
                say(reason)
            store.describe(case.key, case.identity, case.fingerprint.parts)
        fill(store, cases, options.in_process, options.gpus, _progress(name, options, say))

        results = []
        for case in cases:
            say(f"{case}: bounds from {counted(case.budget, 'fit')}.")
            fits = store.load(case.key, case.design, case.budget)
            with located(str(case)):
                fits.require_within(case.learner.loss_range)
            results.append(
                assess(case.learner, fits, options.indices, case.name, case.settings, say)
            )

        from studyrun.gap_bounds.page import render

        save(folder / RESULTS, strict_json(table_of(results)) + "\n")
        save(folder / REPORT, render(name, results) + "\n")
        mirrored = _mirror(Tracking.of(out), folder, cases, results, say)
    return Finished(results, folder, mirrored)


def _mirror(
    tracking: Tracking,
    folder: Path,
    cases: list[Case],
    results: list[Result],
    say: Callable[[str], None],
) -> bool:
    """Returns whether that worked. The fits and the page do not depend on it."""
    try:
        from studyrun.gap_bounds.mirror import BoundsMirror

        mirror = BoundsMirror(tracking, folder)
        for case, result in zip(cases, results, strict=True):
            mirror.add_result(result, case.key)
    except Exception as error:
        say(f"MLflow cannot be written to; the fits are not affected. {tracking.cause(error)}")
        return False
    return True


def _progress(name: str, options: Options, say: Callable[[str], None]) -> Report:
    said = time.monotonic()

    def report(done: int, total: int) -> None:
        nonlocal said
        if not done:
            starting = "" if options.in_process else " Starting Ray."
            say(f"{name}: {counted(total, 'fit')} to run.{starting}")
        elif time.monotonic() - said > _SECONDS_BETWEEN_LINES:
            said = time.monotonic()
            say(f"{done:,} of {total:,} fits done")

    return report
