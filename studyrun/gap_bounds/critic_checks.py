"""Whether `bounds` gives a critic's number, and what it tells the user about it."""

from dataclasses import dataclass

from studyrun.estimators.information import Z_95, Information
from studyrun.generalization import shortfall
from studyrun.generalization.learner import Learner
from studyrun.generalization.pure_error import LowerLimit
from studyrun.reporting.numbers import format_number

RECIPE = "your recipe"
UNCHECKED = (
    "The critic may be far short. Its check needs more fits in this process, and they were too "
    "slow or could not run."
)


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
        if shortfall.disagrees(self.found, self.by_auto):
            return f"{self._comparison} So it does not suit this learner. Leave it out."
        return None

    def note(self) -> str:
        """Return what to say beside an estimate that gets a number."""
        return "" if self.found is self.by_auto else self._comparison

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
        found, by_auto, limit = self.found, self.by_auto, self.limit
        share = found.value / by_auto.value if by_auto.low > 0 else 1.0
        if limit and shortfall.is_under(share * self.mutual_information.value, limit):
            least = format_number(limit.value - Z_95 * limit.error)
            reason = f"The critic falls short: repeated fits put I(W;S) at {least} nats or more."
        elif shortfall.has_too_few_rows(by_auto):
            reason = f"The critic is still learning at {self.supersamples:,} supersamples."
        else:
            return None
        remedies = ["run more fits"]
        if not self.learner.output_noise:
            remedies.insert(0, "declare output_noise if the learner adds noise to its weights")
        if not self.learner.exchangeable:
            remedies.insert(0, "declare exchangeable if the order of the points does not matter")
        tried = "" if found is by_auto else f" That holds for {RECIPE} and for auto."
        return f"{reason}{tried} For a number, {', or '.join(remedies)}."

    def note(self) -> str:
        unchecked = "" if self.limit or self._is_full else UNCHECKED
        return f"{super().note()} {unchecked}".strip()

    @property
    def _is_full(self) -> bool:
        return bool(self.mask_length and shortfall.fills_the_mask(self.found, self.mask_length))
