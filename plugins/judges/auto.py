from collections.abc import Sequence

from apo import Example, Grade, Inquiry, Judge, Plugins, hookimpl, label_set

from .expected import structure
from .json_fields import JsonFields
from .label import Label
from .lists import Set, Spans, is_spans
from .number import Number, is_code, is_number
from .semantic import Semantic

_STEPS_ON_A_SCALE = 11


class Auto(Judge):
    """Compare labels, numbers, lists and JSON in code, run a row's own assertions, and leave the rest to a model."""

    type = "auto"

    def fit(self, examples: Sequence[Example], criteria: str | None) -> Judge:
        plain = [row for row in examples if not row.extra.get("assert")]
        judge = _choose(plain).fit(plain, criteria)
        if len(plain) == len(examples):
            return judge
        from .assertions import Assertions

        assertions = Assertions().fit([row for row in examples if row.extra.get("assert")], criteria)
        return ByRow(assertions=assertions, otherwise=judge) if any(map(is_labelled, plain)) else assertions

    def grade(self, example: Example, output: str) -> Grade | Inquiry:
        return self.fit([example], None).grade(example, output)


class ByRow(Judge):
    """What `auto` becomes where some rows have assertions and others have `expected`."""

    type = "auto"

    assertions: Judge
    otherwise: Judge

    def prepare(self, example: Example) -> Example | None:
        return self._for(example).prepare(example)

    def grade(self, example: Example, output: str) -> Grade | Inquiry:
        return self._for(example).grade(example, output)

    @property
    def about(self) -> str:
        return f"{self.otherwise.about} A row with assertions must meet those instead."

    @property
    def calls(self) -> int:
        return max(self.assertions.calls, self.otherwise.calls)

    def _for(self, example: Example) -> Judge:
        return self.assertions if example.extra.get("assert") else self.otherwise


def is_labelled(example: Example) -> bool:
    return example.expected is not None or bool(example.extra.get("assert"))


def _choose(examples: Sequence[Example]) -> Judge:
    values = [structure(row.expected) for row in examples if row.expected is not None]
    if not values:
        return Semantic()
    if all(map(is_spans, values)):
        plain = all(isinstance(member, str) for members in values for member in members)
        return Set() if plain and all(len(set(members)) == len(members) for members in values) else Spans()
    if all(isinstance(value, dict | list) for value in values):
        return JsonFields()
    labels = label_set(examples)
    if all(map(is_number, values)):
        is_scale = 0 < len(labels) <= _STEPS_ON_A_SCALE and all(map(str.isdecimal, labels))
        return Label() if is_scale or any(map(is_code, values)) else Number()
    return Label() if labels or all(isinstance(value, bool) for value in values) else Semantic()


@hookimpl
def apo_judges() -> Plugins:
    return [Auto]
