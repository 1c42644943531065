"""Fits that were stored before the learner, or a library under it, changed."""

from collections.abc import Callable
from dataclasses import fields

import numpy as np

from studyrun.errors import UsageError, argument
from studyrun.gap_bounds.cases import LearnerCase
from studyrun.gap_bounds.store import FitStore
from studyrun.generalization.supersamples import SupersampleFit, run_fit
from studyrun.runtime.fingerprint import changes

_CHANGED = "the learner's code, settings or data have changed"
_REPEATED_FITS = 3  # few, since they run in the driver, one after another
# Another build of a library may round otherwise.
_TOLERANCE = 1e-5


def why_not_reused(store: FitStore, case: LearnerCase) -> str | None:
    """Return a message saying why a case's stored fits are out of date and will not be used.

    Returns None if the case has no earlier fits, or already has current ones.
    """
    earlier = store.earlier(case.key, case.identity)
    if not earlier or store.first_fits(case.key, 1):
        return None
    latest = next(iter(earlier.values()))
    reasons = ["they are from before studyrun 0.5.0"]
    if latest is not None:
        reasons = changes(latest, case.fingerprint.parts) or [_CHANGED]
    return (
        f"{case}: the stored fits are kept but not used, since {' and '.join(reasons)}. "
        f"If that changes no fit, {argument('reuse', True)} takes them up."
    )


def take_up_earlier_fits(store: FitStore, case: LearnerCase, say: Callable[[str], None]) -> None:
    """Reuse fits stored before the learner changed, if refitting a few gives the same results.

    The latest version that matches is used. If none does, and the case has no current fits, this
    raises `UsageError`.

    A change that shows only in later fits would pass, so this is done only when the user asks.
    """
    earlier = store.earlier(case.key, case.identity)
    repeated: dict[int, SupersampleFit] = {}
    for key in earlier:
        stored = store.first_fits(key, _REPEATED_FITS)
        for number in stored.keys() - repeated.keys():
            repeated[number] = run_fit(case.learner, case.design, number)
        if all(_same(fit, repeated[number]) for number, fit in stored.items()):
            store.copy(key, case.key)
            say(f"{case}: using the earlier fits, since the first {len(stored)} came out the same.")
            return
    if earlier and not store.first_fits(case.key, 1):
        raise UsageError(
            f"{case}: the stored fits cannot be reused, since the first of them now come out "
            f"differently. Leave out {argument('reuse', True)} to fit afresh"
        )


def _same(stored: SupersampleFit, again: SupersampleFit) -> bool:
    # The checksum is of the points' bytes, which any rounding changes.
    names = [item.name for item in fields(SupersampleFit) if item.name != "checksum"]
    pairs = [(getattr(stored, name), getattr(again, name)) for name in names]
    return all(
        old.shape == new.shape and np.allclose(old, new, rtol=_TOLERANCE, atol=0)
        for old, new in pairs
    )
