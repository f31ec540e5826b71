import pytest
import tickets

import apo
from apo.testing import ScriptedModel

PROMPT = "# Router\n\nIf in doubt, pick account.\n\nQueues: billing, delivery, account.\n\nAnswer with the queue alone."
VOUCHER = apo.Edit(10, 36, tickets.rule("voucher"), "Vouchers fell to the default.")


class ByHand(apo.Technique):
    """Keeps two edits that are far apart, one after the other; loses a third, and has a fourth refused."""

    type = "by_hand"

    def run(self, search):
        for _ in search.rounds():
            first = search.combine(search.original, [VOUCHER], VOUCHER.why)
            second = search.extend(first, tickets.rule("locker"), "Lockers were taken for accounts.")
            idle = search.extend(first, "Be polite.", "Manners may help.")
            search.extend(first, "Mind {nothing}.", "A slip.")
            search.score([search.original, first, idle, second], search.rows)
            search.keep(second)
            return


@pytest.fixture
def optimized(project):
    """Runs ByHand on the tickets."""

    def run(**settings):
        tickets.write(project, prompt=PROMPT)
        model = ScriptedModel(script=tickets.route, name="router", price=apo.Price(input=50))
        return apo.optimize(**{"technique": ByHand(), "model": model, "write": "never", **settings})

    return run
