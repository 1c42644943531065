"""`studyrun.bounds`: run the fits that are missing, compute the bounds, and report."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from studyrun.errors import argument, located, require
from studyrun.files import strict_json
from studyrun.gap_bounds.assessment import assess
from studyrun.gap_bounds.cases import BoundsRequest
from studyrun.gap_bounds.fitting import fit_missing, isolated
from studyrun.gap_bounds.folder import FITS, RESULTS, folder_name
from studyrun.gap_bounds.mirror import mirror
from studyrun.gap_bounds.remote_critics import submit_to_ray
from studyrun.gap_bounds.result import BoundsResult, BoundsSweep
from studyrun.gap_bounds.reuse import take_up_earlier_fits, why_not_reused
from studyrun.gap_bounds.store import opened
from studyrun.gap_bounds.weight_bounds import in_this_process
from studyrun.outputs import save
from studyrun.registry import files_named
from studyrun.remote import Submission
from studyrun.reporting import console
from studyrun.reporting.blocks import REPORT
from studyrun.reporting.numbers import counted
from studyrun.runtime.folders import results_folder
from studyrun.runtime.session import python_call
from studyrun.runtime.upload import within

_VIEWS = (REPORT, RESULTS)


def bounds(
    learner: object,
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
    recipe: Any = None,
    name: str | None = None,
    out: Path | str = "results",
    in_process: bool = False,
    gpus: float = 0.0,
    wait: bool = False,
    refit: bool = False,
    reuse: bool = False,
    quiet: bool = False,
) -> BoundsResult | BoundsSweep:
    """Measure a learner's expected generalization gap, and bound it by mutual information.

    Fits are stored, so the same call resumes and a larger `fits` extends. docs/learners.md
    defines each bound, and cites its paper.

    Args:
        learner: A `Learner`, a scikit-learn estimator, a function that returns either, a shipped
            name such as "ridge", or "file.py:name".
        n: The number of training points, or several.
        fits: How often to fit at each N. By default, the learner's `fits`.
        masks: How many fits share one supersample.
        seed: Decides every point and mask.
        settings: The learner's settings. One that is a list takes each of its values in turn.
        table: A scikit-learn estimator's data: a file, a data frame or an array (rows, columns).
        target: The name of the column that it predicts, or the values, of shape (rows,).
        loss: "zero-one" or "brier" for a classifier, "squared" or "absolute" for a regressor.
        indices: How many indices ISMI and ICIMI average over. With 0, no critic is trained.
        recipe: Estimates the informations that it suits, in place of `auto`: a recipe's name or
            file, or a dict of knobs such as the `recipe` of `advise`.
        name: What the report and the folder call the learner.
        out: The folder that holds the results. The learner gets a folder in it.
        in_process: Whether to fit here and without Ray, as for a debugger.
        gpus: The share of a GPU that a fit needs.
        wait: Whether to wait for an autoscaler, if no node can run a fit.
        refit: Whether to discard the stored fits.
        reuse: Whether to take up the fits from before an edit that changes no fit.
        quiet: Whether to print no progress.

    Returns:
        A `BoundsResult`, whose `quoted` is the number to quote. Several N, or a list of values
        in `settings`, give a list of them.

    Raises:
        UsageError: For a mistake in an argument, or a fit that fails.

    Example:
        >>> x, y = load_breast_cancer(return_X_y=True)  # doctest: +SKIP
        >>> studyrun.bounds(SVC(), n=100, table=x, target=y).quoted  # doctest: +SKIP
    """
    n, settings = list(n) if isinstance(n, Iterable) else n, settings or {}
    with python_call():
        request = BoundsRequest(
            learner,
            n,
            fits,
            masks=masks,
            seed=seed,
            settings=settings,
            table=table,
            target=target,
            loss=loss,
            indices=indices,
            recipe=recipe,
            given_name=name,
            in_process=in_process,
            gpus=gpus,
            wait=wait,
            refit=refit,
            reuse=reuse,
        )
        results, _ = run_request(request, out, (lambda text: None) if quiet else console.say)
    swept = isinstance(n, Iterable) or any(isinstance(given, list) for given in settings.values())
    return results if swept or len(results) > 1 else results[0]


@isolated()
def run_request(
    request: BoundsRequest, out: Path | str, say: Callable[[str], None]
) -> tuple[BoundsSweep, bool]:
    """Run a request's missing fits, compute its bounds, and write its report under `out`.

    Returns the results, and whether they were also logged to MLflow.
    """
    cases = request.cases  # first, so that a mistake leaves no folder
    with (
        results_folder(out, folder_name(request.name), _VIEWS) as folder,
        opened(folder / FITS) as store,
        request.code.importable(),
        ExitStack() as ray_running,
    ):
        for case in cases:
            if request.refit:
                store.forget(case.key)
            elif request.reuse:
                take_up_earlier_fits(store, case, say)
            elif reason := why_not_reused(store, case):
                say(reason)
            store.describe(case.key, case.identity, case.fingerprint.parts)
        on_ray = fit_missing(store, request, say, ray_running)
        submit = partial(submit_to_ray, folder.parent) if on_ray else in_this_process

        results = BoundsSweep()
        for case in cases:
            say(f"{case}: bounds from {counted(case.budget, 'fit')}.")
            fits = store.load(case.key, case.design, case.budget)
            with located(str(case)):
                fits.require_within(case.learner.loss_range)
            named, recipe = (case.name, case.settings), request.loaded_recipe
            result = assess(case.learner, fits, request.indices, *named, say, submit, recipe)
            results.append(replace(result, report=folder / REPORT))
        ray_running.close()

        from studyrun.gap_bounds.page import render

        save(folder / RESULTS, strict_json(results.to_dict()) + "\n")
        save(folder / REPORT, render(request.name, results) + "\n")
        return results, mirror(folder, results, [case.key for case in cases], say)


def submission(request: BoundsRequest, flags: Sequence[str]) -> Submission:
    """Package `studyrun bounds`, with these command-line flags, as a job for a cluster.

    It uploads the table, the recipe, the learner's file, and the modules beside it that it imports.
    """
    cases, file = request.cases, request.file
    files: dict[str, Path] = {}
    learner = f"{file.name}:{request.learner.rpartition(':')[2]}" if file else request.learner
    for case in cases:
        files |= within(file.parent if file else Path.cwd(), case.fingerprint.sources.files)
    if request.table:
        rule = "one file and not a folder, to run on a cluster"
        require(not request.table.is_dir(), argument("table"), rule, str(request.table))
        files[request.table.name] = request.table
        flags = [*flags, f"--table={request.table.name}"]
    asked: tuple[object, ...] = request.indices, [(case.key, case.budget) for case in cases]
    if recipe := request.loaded_recipe:
        own = files_named(value for value in recipe.to_dict().values() if isinstance(value, str))
        require(not own, "the recipe", "of shipped parts, to run on a cluster", request.recipe)
        if (path := Path(request.recipe)).is_file():
            files[path.name] = path
        flags, asked = [*flags, f"--recipe={path.name}"], (*asked, recipe)
    digest = hashlib.sha256(repr(asked).encode()).hexdigest()
    arguments = ["bounds", learner, *flags]
    return Submission(folder_name(request.name), arguments, files, digest, FITS, _VIEWS)
