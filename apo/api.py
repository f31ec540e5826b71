"""The Python API. The command line is a thin layer over it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from apo.config.compose import compose
from apo.runs.audience import Audience
from apo.runs.evaluation import evaluate_run
from apo.runs.folder import RunFolder
from apo.runs.optimization import optimize_run
from apo.runs.plan import Plan
from apo.runs.result import Evaluation, Result
from apo.runs.resumption import stored_plan
from apo.runs.run import open_run


def optimize(prompt_file: str | Path | None = None, *, audience: Audience | None = None, **settings: Any) -> Result:
    """Search for a better prompt, check it on sealed rows, and write it if the verdict allows.

    `settings` are the keys of apo.yaml, which is read too unless `project=None`. A group is a mapping, as in
    `budget={"calls": 500}`, and a plugin may be a name, a mapping or an object.
    Raises UsageError, ModelError or Waiting.
    """
    with open_run(Plan.of(compose(_with_file(prompt_file, settings))), audience or Audience()) as run:
        return optimize_run(run)


def evaluate(prompt_file: str | Path | None = None, *, audience: Audience | None = None, **settings: Any) -> Evaluation:
    """Score the prompt on all examples. It takes the settings that `optimize` takes."""
    with open_run(Plan.of(compose(_with_file(prompt_file, settings)), searching=False), audience or Audience()) as run:
        return evaluate_run(run)


def resume(run_dir: str | Path, *, audience: Audience | None = None, **changes: Any) -> Result | Evaluation:
    """Go on with a stored run, paying for no call again. A plugin that was an object must be passed again.

    The process works in the run's own starting folder until this returns.
    """
    folder = RunFolder.find(Path(run_dir), Path(run_dir).parent)
    with stored_plan(folder, changes) as plan:
        return execute(plan, audience or Audience(), folder)


def execute(plan: Plan, audience: Audience, folder: RunFolder | None = None) -> Result | Evaluation:
    with open_run(plan, audience, folder) as run:
        return optimize_run(run) if plan.searching else evaluate_run(run)


def _with_file(prompt_file: str | Path | None, settings: Mapping[str, Any]) -> Mapping[str, Any]:
    return settings if prompt_file is None else {"prompt_file": prompt_file, **settings}
