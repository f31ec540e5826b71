"""Finding the run that a command acts on."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from apo.cli.argv import Invocation
from apo.config.compose import compose
from apo.errors import UsageError
from apo.runs.folder import RunFolder


@dataclass(frozen=True)
class _Which:
    run: Path | None = None
    project: str | None = None
    output_dir: Path | None = None


def chosen_run(call: Invocation, wanted: Callable[[RunFolder], object] = bool) -> tuple[RunFolder, Invocation]:
    """The run named by `run=DIR`, or else the latest that is `wanted`; and the invocation's other keys."""
    which, rest = call.take(_Which)
    output_dir = which.output_dir or compose({"project": which.project} if which.project else {}).output_dir
    return RunFolder.find(which.run, output_dir, wanted), rest


def is_optimization(folder: RunFolder) -> bool:
    return bool(folder.read("settings")["command"] == "optimize")


def refuse_settings(call: Invocation) -> None:
    if call.overrides:
        raise UsageError(f"`apo {call.command}` takes no setting `{next(iter(call.overrides))}`.")
