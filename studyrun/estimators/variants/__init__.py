"""The variants of the neural estimator, by name. docs/estimators.md has the formulas."""

from studyrun.estimators.knobs import Knob
from studyrun.estimators.variants import densities, mine, unnormalised
from studyrun.estimators.variants.base import Kind, Scores, Variant
from studyrun.registry import Registry

__all__ = ["VARIANTS", "Kind", "Knob", "Scores", "Variant"]

VARIANTS: Registry[Variant] = Registry(
    "variant",
    Variant,
    {
        "mine": mine.MINE,
        "mine-ema": mine.MINE_EMA,
        "smile": mine.SMILE,
        "remine": mine.REMINE,
        "smile-remine": mine.SMILE_REMINE,
        "demi": mine.DEMI,
        "dv": unnormalised.DV,
        "uba": unnormalised.UBA,
        "tuba": unnormalised.TUBA,
        "nwj": unnormalised.NWJ,
        "js": unnormalised.JS,
        "infonce": unnormalised.INFONCE,
        "i-alpha": unnormalised.INTERPOLATED,
        "barber-agakov": densities.BARBER_AGAKOV,
        "entropy-difference": densities.ENTROPY_DIFFERENCE,
        "variational-upper": densities.VARIATIONAL_UPPER,
        "leave-one-out": densities.LEAVE_ONE_OUT,
        "infonce-true": densities.INFONCE_TRUE,
        "nwj-true": densities.NWJ_TRUE,
    },
)
