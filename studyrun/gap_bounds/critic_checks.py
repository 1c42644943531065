"""Whether `bounds` gives a critic's number, and what it tells the user about it."""

from dataclasses import dataclass

from studyrun.estimators.information import Z_95, Information
from studyrun.generalization import shortfall
from studyrun.generalization.learner import Learner
from studyrun.generalization.pure_error import LowerLimit
from studyrun.reporting.numbers import format_number

RECIPE = "your recipe"
DOUBT = "may be far off"


@dataclass(frozen=True)
class CriticChecks:
    """The checks on any critic's estimate.

    Attributes:
        found: The estimate.
        by_auto: That of `auto` from the same rows. It is `found` itself unless a recipe made that.
        supersamples: How many rows they had.
    """

    found: Information
    by_auto: Information
    supersamples: int

    def objection(self) -> str | None:
        """Return why the estimate gets no number, or None if it gets one."""
        if self.found.at_ceiling:
            limit = "" if self.found is self.by_auto else f" with {RECIPE}"
            return (
                f"Past the ceiling of what {self.supersamples:,} supersamples can show{limit}: the "
                f"information is at least {format_number(self.found.low)} nats, and may be "
                "infinite."
            )
        if shortfall.is_below_auto(self.found, self.by_auto):
            return f"{self._comparison} So it does not suit this learner. Leave it out."
        return None

    def doubt(self) -> str | None:
        """Return why an estimate that gets a number may be far off, or None."""
        if shortfall.is_above_auto(self.found, self.by_auto):
            return "a recipe that finds more than auto can be biased upwards"
        return None

    def note(self) -> str:
        """Return what to say beside an estimate that gets a number."""
        sentences = [] if self.found is self.by_auto else [self._comparison]
        if doubt := self.doubt():
            sentences.append(f"This {DOUBT}: {doubt}.")
        return " ".join(sentences)

    @property
    def _comparison(self) -> str:
        own, auto = (format_number(each.value, 3) for each in (self.found, self.by_auto))
        return f"The information is {own} nats by {RECIPE}, and {auto} by auto."


@dataclass(frozen=True)
class SampleChecks(CriticChecks):
    """The checks on MI and CMI, whose critics must learn from a whole training set.

    `auto` trains the same critic for both, so the share that it misses of MI stands for CMI too.

    Attributes:
        learner: Its declarations decide the remedy.
        mutual_information: I(W;S) by `auto`.
        limit: What repeated fits show of that, if they were run.
        mask_length: N for CMI, and None for MI.
    """

    learner: Learner
    mutual_information: Information
    limit: LowerLimit | None
    mask_length: int | None

    def objection(self) -> str | None:
        if (reason := super().objection()) or self._is_full:
            return reason
        if self.limit and shortfall.is_under(self._implied_information, self.limit):
            least = self.limit.value - Z_95 * self.limit.error
            reason = (
                f"The critic falls short: repeated fits put I(W;S) at {format_number(least)} nats "
                "or more."
            )
            if least > self.mutual_information.ceiling:
                return f"{reason} If the weights have no noise, it may be infinite."
        elif shortfall.is_still_learning(self.found, self.by_auto):
            reason = f"The critic is still learning at {self.supersamples:,} supersamples."
        else:
            return None
        tried = "" if self.found is self.by_auto else f" That holds for {RECIPE} and for auto."
        return f"{reason}{tried} For a number, {self._remedies}."

    def doubt(self) -> str | None:
        limit = self.limit
        if self._is_full:
            return super().doubt()
        if limit is None:
            return "its check needs more fits in this process, which were too slow or could not run"
        if shortfall.is_confirmed(self._implied_information, limit):
            return None
        if not limit.is_tight:
            return (
                "the fit's randomness is not Gaussian noise of one size, so repeated fits cannot "
                "show all that the critic missed"
            )
        return super().doubt() or (
            f"repeated fits put I(W;S) at {format_number(limit.value)} ± "
            f"{format_number(Z_95 * limit.error)} nats, which does not confirm the critic's "
            f"{format_number(self._implied_information)}. Run more fits"
        )

    @property
    def _implied_information(self) -> float:
        """I(W;S) by `auto`, scaled by the share of `auto`'s estimate that a recipe found."""
        share = self.found.value / self.by_auto.value if self.by_auto.low > 0 else 1.0
        return share * self.mutual_information.value

    @property
    def _remedies(self) -> str:
        remedies = []
        if not self.learner.exchangeable:
            remedies.append("declare exchangeable if the order of the points does not matter")
        if not self.learner.output_noise:
            remedies.append("declare output_noise if the learner adds noise to its weights")
        return ", or ".join([*remedies, "run more fits"])

    @property
    def _is_full(self) -> bool:
        return bool(self.mask_length and shortfall.fills_the_mask(self.found, self.mask_length))
