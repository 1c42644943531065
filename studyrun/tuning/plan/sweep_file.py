"""Reading a study file's `[[sweep]]` entries."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from studyrun.errors import UsageError, located, require, unknown
from studyrun.estimators.knobs import check_declared
from studyrun.estimators.recipe import RECIPES, recipe_from_table
from studyrun.registry import UserCode
from studyrun.settings import TABLE, TEXT, check_keys, one_of
from studyrun.tasks.cell import Cell
from studyrun.tuning.plan.cells import cells_of, combinations, listed, tables_of
from studyrun.tuning.plan.space import Space
from studyrun.tuning.plan.study import Regime
from studyrun.tuning.plan.sweep import WINNER, Sweep, in_order

MAX_VALUES = 30  # every pair of them is compared

_KEYS = ["knob", "values", "around", "with", "regimes", "cells", "each"]


def read_sweep(
    entry: Mapping[str, Any], regimes: Sequence[tuple[str, Regime]], code: UserCode
) -> Iterator[tuple[Regime, Sweep]]:
    """Yield each sweep that one entry stands for, with its regime.

    Args:
        entry: The `[[sweep]]` table.
        regimes: The study's, each with the name of the `[[regime]]` entry that made it.
        code: Where a user's own parts are found.
    """
    check_keys(entry, _KEYS, required=["knob", "values"])
    knob, values = TEXT.check("knob", entry["knob"]), listed(entry["values"])
    changes = TABLE.check("with", entry.get("with", {}))
    require(knob not in changes, "with", f"without {knob}, which is swept", changes)
    centres = [one_of([WINNER, *RECIPES]).check("around", c) for c in _texts(entry, "around")]
    chosen = _chosen(_texts(entry, "regimes"), regimes)
    if knob == "contexts" and "regimes" not in entry:
        chosen = [regime for regime in chosen if regime.seen[0].task.has_contexts]
    if not chosen:
        raise UsageError(f"no regime has a use for {knob}. A sweep needs one with a truth")

    for regime in chosen:
        checked = _checked(knob, values, changes, regime, code)
        for of_cells, cells in _groups(entry, regime, code):
            for fixed in combinations(changes):
                by = {key: fixed[key] for key in changes if isinstance(changes[key], list)}
                for around in centres or [WINNER]:
                    sweep = Sweep(knob, checked, around, fixed, by | of_cells, cells)
                    _check_runs(sweep, code)
                    yield regime, sweep


def _texts(entry: Mapping[str, Any], key: str) -> list[str]:
    return [TEXT.check(key, text) for text in listed(entry.get(key, []))]


def _chosen(names: Sequence[str], regimes: Sequence[tuple[str, Regime]]) -> list[Regime]:
    known = {name: regime for name, regime in regimes if regime.seen[0].task.has_truth}
    for name in names:
        if name not in known:
            raise unknown("regime with a truth", name, known)
    return [regime for name, regime in regimes if name in (names or known)]


def _checked(
    knob: str, values: list[Any], changes: Mapping[str, Any], regime: Regime, code: UserCode
) -> list[Any]:
    space = Space.from_table({**regime.space.to_dict(), **changes, knob: values}, code)
    declared = {each.name: each for each in space.declared}
    if knob not in declared:
        raise UsageError(f"{knob} has no effect on the recipes here. Name a variant under `with`")
    check_declared(changes, declared)
    distinct = in_order(map(declared[knob].check, values))
    rule = f"a list of 2 to {MAX_VALUES} different values"
    require(2 <= len(distinct) <= MAX_VALUES, "values", rule, values)
    return distinct


def _groups(
    entry: Mapping[str, Any], regime: Regime, code: UserCode
) -> Iterator[tuple[dict[str, Any], list[Cell]]]:
    """The cells of each sweep, after the settings besides M that set them apart."""
    cells, each = regime.unseen, _texts(entry, "each")
    if "cells" in entry:
        with located("cells"):
            cells = cells_of(
                [regime.settings | t for t in tables_of("cells", entry["cells"])], code
            )
    groups = defaultdict(list)
    for cell in cells:
        has_error = cell.task.finite and cell.task.truth_key != "0"
        require(has_error, "cells", "with finite truths above 0", cell.key)
        settings = cell.to_dict()
        with located("each"):
            check_keys(dict.fromkeys(each), settings)
        groups[tuple((key, settings[key]) for key in each)].append(cell)
    for settings_of_group, group in groups.items():
        yield {key: value for key, value in settings_of_group if key != "samples"}, group


def _check_runs(sweep: Sweep, code: UserCode) -> None:
    """The winner is not known yet. Any value that it cannot take is left out when it is."""
    if sweep.around != WINNER:
        with located(f"around {sweep.around}"):
            for value in sweep.values:
                sweep.recipe(recipe_from_table({"base": sweep.around}, code), value)
