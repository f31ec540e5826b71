"""Storing what a finished run found."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from apo.files import write_file
from apo.runs.result import Receipt
from apo.runs.run import Run
from apo.scoring.outcome import Outcome


def receipt(run: Run) -> dict[str, Any]:
    """The fields of a Receipt, but for `threshold_met`."""
    judge = run.gateway.models["judge"].label if run.gateway.mean("judge") else None
    return {
        **vars(run.journal.usage),
        "run_dir": run.folder.path,
        "model": run.plan.subject,
        "judged_by": judge,
        "warnings": run.warnings,
    }


def store_result(run: Run, result: Receipt) -> None:
    run.folder.write("result", result.to_json())


def store_rows(run: Run, columns: Mapping[str, Sequence[Outcome]]) -> None:
    """One line for each row, with its outcome under each column's name."""
    lines = []
    for outcomes in zip(*columns.values(), strict=True):
        row = outcomes[0].example
        own = {name: outcome.to_json() for name, outcome in zip(columns, outcomes, strict=True)}
        lines.append(
            json.dumps({"id": row.id, "input": row.input, "expected": row.expected, **own}, default=str) + "\n"
        )
    write_file(run.folder.path / "rows.jsonl", "".join(lines))
