"""What each change adds on the way from the paper's recipe to a regime's winner."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from studyrun.estimators.measurement import Measurement
from studyrun.estimators.recipe import HONEST_PAPER, KNOBS, PAPER, without_defaults
from studyrun.reporting.numbers import Interval, listing
from studyrun.tuning.analysis.accuracy import Accuracy, relative_errors
from studyrun.tuning.analysis.intervals import nmse_interval, nmse_ratio
from studyrun.tuning.search.follow_ups import STEPS

Stop = tuple[dict[str, Any], Sequence[Measurement]]  # a recipe, on the unseen truths


@dataclass(frozen=True)
class Step:
    name: str
    changes: dict[str, Any]
    nmse: Interval
    ratio: Interval  # to the step before, on the same replicates
    seconds_an_estimate: float


def on_the_way(stops: Sequence[Stop], winner: dict[str, Any]) -> list[Stop]:
    """In order. A trial that was tried again comes late, and may even have changed the winner."""

    def leads_there(stop: Stop) -> bool:
        return all(winner.get(k, v) == v for k, v in without_defaults(stop[0]).items())

    return sorted(filter(leads_there, stops), key=lambda stop: len(without_defaults(stop[0])))


def steps(stops: Sequence[Stop]) -> list[Step]:
    """From the paper recipe, `paper-honest`, those between, and the winner."""
    found: list[Step] = []
    for (before, earlier), (recipe, cells) in pairwise([stops[0], *stops]):
        changes = {
            k: v
            for k, v in recipe.items()
            if before.get(k, KNOBS[k].default if k in KNOBS else None) != v
        }
        changed = [name for name, knobs in STEPS.items() if changes.keys() & set(knobs)]
        name = "method" if "method" in changes else listing(changed)
        if changes or not found:
            errors = relative_errors(cells)
            found.append(
                Step(
                    (PAPER, HONEST_PAPER, f"+ {name}")[min(len(found), 2)],
                    changes,
                    nmse_interval(errors),
                    nmse_ratio(errors, relative_errors(earlier)),
                    Accuracy.of(cells).seconds_an_estimate,
                )
            )
    return found
