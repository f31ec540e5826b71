"""One budget over the several runs of one command."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from apo.errors import UsageError
from apo.models.budget import Spend
from apo.runs.audience import Audience
from apo.runs.folder import RunFolder
from apo.runs.plan import Plan
from apo.runs.run import Run, open_run


class Allowance:
    """The ceilings that the user set, and the default one on dollars, hold for all of its runs together."""

    def __init__(self, audience: Audience) -> None:
        self.audience = audience
        self.calls = {"task": 0, "optimizer": 0, "judge": 0}
        """Requests really sent."""
        self._spent, self._minutes = Spend(), 0.0

    @contextmanager
    def open(self, plan: Plan, folder: RunFolder | None = None) -> Iterator[Run]:
        with open_run(self._with_what_is_left(plan), self.audience, folder) as run:
            try:
                yield run
            finally:
                self._spent += run.gateway.spent + run.journal.unanswered
                self._minutes += run.journal.elapsed / 60
                for role, calls in run.journal.usage.calls.items():
                    self.calls[role] += calls

    def _with_what_is_left(self, plan: Plan) -> Plan:
        budget = plan.budget
        for name, spent in {**vars(self._spent), "minutes": self._minutes}.items():
            cap = getattr(budget, name)
            if cap and (name == "dollars" or plan.settings.given & {f"budget.{name}", "budget.type"}):
                if spent >= cap:
                    raise ran_out(f"budget.{name}")
                budget = replace(budget, **{name: cap - spent})
        return replace(plan, budget=budget)


def ran_out(ceiling: str) -> UsageError:
    return UsageError(f"{ceiling} ran out. Run the command again with more: the cache holds the replies so far.")
