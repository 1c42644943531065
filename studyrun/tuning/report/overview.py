"""A study of many regimes on one screen."""

from collections.abc import Sequence

from studyrun.reporting.blocks import Section, Table
from studyrun.reporting.numbers import format_number, with_interval
from studyrun.tuning.analysis.conclusions import in_short
from studyrun.tuning.analysis.study import RegimeFindings

_COLUMNS = ["regime", "use", "nMSE", "× paper", "× floor", "underfit"]


def overview_section(regimes: Sequence[RegimeFindings]) -> Section:
    caption = (
        "Confirmed errors, with 95% intervals. Where “× paper” spans 1, the recipe is not shown to "
        "beat the paper's. Each regime's section opens with its caveats, which say where an "
        "estimator with no network does better."
    )
    table = Table(_COLUMNS, list(map(_row, regimes)), caption, text_columns=(0, 1))
    return Section("The guidelines at a glance", [table])


def _row(regime: RegimeFindings) -> list[str]:
    if not (guideline := regime.guideline):
        return [regime.subject, regime.advice, *["–"] * (len(_COLUMNS) - 2)]
    chosen = guideline.recommended
    floors = [cell.accuracy.floor_nmse for cell in chosen.cells]
    return [
        regime.subject,
        in_short(chosen.recipe, regime.settings.get("samples"), chosen.nmse, floors),
        with_interval(chosen.nmse),
        "1" if chosen is guideline.paper else with_interval(chosen.ratio_to_paper),
        format_number(chosen.times_floor.value),
        f"{chosen.accuracy.underfit_share:.0%}",
    ]
