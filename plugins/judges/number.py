import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from pydantic import NonNegativeFloat

from apo import Example, Grade, Judge, Plugins, hookimpl

from .expected import Comparing, bare, require

_DIGITS = r"(?:[1-9]\d{0,2}(?:,\d{3}){1,15}|\d{1,50})(?:\.\d{1,50})?|\.\d{1,50}"
_NUMBER = re.compile(rf"([-+]?)[$€£¥]?((?:{_DIGITS})(?:e[-+]?\d\d?)?) ?%?")


def read_number(value: Any) -> Decimal | None:
    """The number that is the whole of `value`. A currency sign, a `%` and commas between thousands are dropped."""
    found = _NUMBER.fullmatch(bare(value).replace("−", "-"))
    return Decimal(found[1] + found[2].replace(",", "")) if found else None


def is_number(value: Any) -> bool:
    return read_number(value) is not None


def is_code(value: Any) -> bool:
    """Digits with a zero in front, such as a postal code, which are not the same without it."""
    return isinstance(value, str) and value.isdecimal() and value.startswith("0") and value != "0"


class Number(Comparing):
    """The answer must be the expected number and nothing else."""

    type = "number"

    tolerance: NonNegativeFloat = 0.0
    """How far from the expected number an answer may be."""
    relative: NonNegativeFloat = 0.0
    """The same as a share of the expected number: 0.01 is 1%. The wider of the two holds."""

    def fit(self, examples: Sequence[Example], criteria: str | None) -> Judge:
        require(examples, is_number, "judge=number", "a number")
        return self

    def grade(self, example: Example, output: str) -> Grade:
        expected, number = read_number(example.expected), read_number(output)
        if expected is None:
            return Grade(None, "`expected` is not a number")
        if number is None:
            has_digit = any(map(str.isdigit, output))
            return Grade(0, "other text stands around the number" if has_digit else "the answer is not a number")
        if abs(number - expected) <= max(Decimal(str(self.tolerance)), Decimal(str(self.relative)) * abs(expected)):
            return Grade(1, answer=float(number))
        return Grade(0, f"the number is too {'high' if number > expected else 'low'}", float(number))


@hookimpl
def apo_judges() -> Plugins:
    return [Number]
