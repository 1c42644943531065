"""A knob's value as a formula in the sample budget M and the training set's size N."""

import re
from dataclasses import dataclass

from studyrun.errors import UsageError

_NUMBER = r"\d{1,9}(?:\.\d{1,12})?(?:e[-+]?\d{1,2})?"
_TERM = re.compile(r"([*/])([MN])(?:\^(-?\d(?:\.\d{1,6})?))?")
_FORMULA = re.compile(rf"(?P<factor>{_NUMBER})(?P<terms>(?:{_TERM.pattern}){{1,2}})")


@dataclass(frozen=True)
class Formula:
    """The value `factor` · M^`power_of_m` · N^`power_of_n`.

    Example:
        >>> batch = Formula.parse("2 * M^0.5")
        >>> batch.at(samples=10_000, n=20), str(batch)
        (200.0, '2*M^0.5')
    """

    factor: float
    power_of_m: float = 0.0
    power_of_n: float = 0.0

    @classmethod
    def parse(cls, text: object) -> "Formula | None":
        """Read a formula such as "2*M^0.5", "M/N" or "0.25*M/N". Anything else gives None."""
        if not isinstance(text, str):
            return None
        text = text.replace(" ", "")
        if not (found := _FORMULA.fullmatch(text) or _FORMULA.fullmatch(f"1*{text}")):
            return None
        powers = {"M": 0.0, "N": 0.0}
        for operator, size, power in _TERM.findall(found["terms"]):
            powers[size] += float(power or 1) * (1 if operator == "*" else -1)
        return (
            cls(float(found["factor"]), powers["M"], powers["N"]) if any(powers.values()) else None
        )

    def at(self, samples: int, n: int | None) -> float:
        """Work the value out for M = `samples` and N = `n`, which is None where there is no N."""
        if self.power_of_n and n is None:
            raise UsageError(f"{self} needs N, the size of a learner's training set. Give a number")
        return float(self.factor * samples**self.power_of_m * (n or 1) ** self.power_of_n)

    def __str__(self) -> str:
        text = f"{self.factor:g}"
        for size, power in ("M", self.power_of_m), ("N", self.power_of_n):
            if power:
                text += f"{'*' if power > 0 else '/'}{size}"
                text += "" if abs(power) == 1 else f"^{abs(power):g}"
        return text
