"""Answering the gate that a stored run waits at."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from apo.api import execute
from apo.config.compose import stored
from apo.config.layers import layer
from apo.config.options import OBJECT
from apo.errors import UsageError
from apo.runs.approvals import Ledger, Turn, changed
from apo.runs.audience import Audience
from apo.runs.folder import RunFolder
from apo.runs.result import Evaluation, Result
from apo.runs.resumption import stored_plan


def approve(
    run_dir: str | Path,
    phrase: str | None = None,
    *,
    note: str | None = None,
    explore: str | None = None,
    override: str | None = None,
    reason: str | None = None,
    audience: Audience | None = None,
    **changes: Any,
) -> Result | Evaluation:
    """Pass the gate that a run waits at, or steer the run without a phrase, and go on as `resume` does.

    `changes` are those that `resume` takes, and the technique's options, as in `technique={"patience": 5}`.
    Raises Waiting at the next gate.
    """
    turn = Turn(by="command", phrase=phrase, note=note, explore=explore, override=override, reason=reason)
    return take_turn(RunFolder.find(Path(run_dir), Path(run_dir).parent), turn, changes, audience or Audience())


def take_turn(folder: RunFolder, turn: Turn, overrides: Mapping[str, Any], audience: Audience) -> Result | Evaluation:
    """Nothing is recorded unless the turn fits the gate and the run can go on."""
    ledger, settings = Ledger.of(folder), layer(overrides)
    if ledger.waiting is None:
        raise UsageError(f"The run {folder.path.name} waits at no gate. `apo resume` goes on with it.")
    options = {} if OBJECT in settings.get("technique", {}) else stored(settings.pop("technique", {}))
    plain = {key: value for key, value in settings.items() if not (isinstance(value, Mapping) and OBJECT in value)}
    turn = ledger.waiting.admit(replace(turn, changes=options, settings=json.loads(json.dumps(plain, default=str))))
    with stored_plan(folder, settings) as plan:
        changed(plan.settings.technique, options).check(plan)
        plan.check()
        ledger.add(turn)
        return execute(plan, audience, folder)
