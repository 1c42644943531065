"""An underfit critic finds little information, and so the tightest bound. It gets no number."""

from dataclasses import replace

from studyrun.gap_bounds.counted_bounds import LOSS_DIFFERENCE
from studyrun.gap_bounds.result import Bound, Kind
from studyrun.gap_bounds.weight_bounds import FAMILIES

# For each information, those that it cannot be under, counting in nats a training point.
_AT_LEAST = {
    "ICIMI": [LOSS_DIFFERENCE],
    "CMI": [LOSS_DIFFERENCE, "ICIMI"],
    "ISMI": [LOSS_DIFFERENCE, "ICIMI"],
    "MI": [LOSS_DIFFERENCE, "ICIMI", "ISMI", "CMI"],
}


def without_underfit(bounds: list[Bound], n: int, quoted: float) -> list[Bound]:
    points = {family.name: n for family in FAMILIES if family.whole_sample}
    seen = {b.family: b.information.low / points.get(b.family, 1) for b in bounds if b.information}

    def objection(bound: Bound) -> str | None:
        if bound.kind is not Kind.LOWER or bound.value is None or bound.information is None:
            return None
        own = max(0.0, bound.information.value) / points.get(bound.family, 1)
        for other in _AT_LEAST.get(bound.family, []):
            if own < seen.get(other, 0.0):
                return (
                    "The critic underfit, or had too few fits to learn from. Its information "
                    f"cannot be under that of the {other} bound, and it found less."
                )
        if bound.value < quoted:
            return "It would come out under the quoted bound, as an underfit critic's would."
        return None

    return [_withheld(bound, note) if (note := objection(bound)) else bound for bound in bounds]


def _withheld(bound: Bound, note: str) -> Bound:
    return replace(
        bound, kind=Kind.NOT_ESTIMABLE, value=None, low=None, high=None, floor=None, note=note
    )
