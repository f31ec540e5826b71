"""`apo resume`."""

from collections.abc import Mapping
from typing import Any

from apo.api import execute
from apo.cli.argv import Invocation
from apo.cli.terminal import Terminal
from apo.commands.stored import chosen_run
from apo.runs.folder import RunFolder
from apo.runs.resumption import stored_plan


def main(call: Invocation, terminal: Terminal) -> int:
    folder, rest = chosen_run(call)
    return go_on(folder, rest.overrides, terminal)


def go_on(folder: RunFolder, changes: Mapping[str, Any], terminal: Terminal) -> int:
    with stored_plan(folder, changes) as plan:
        return terminal.finish(execute(plan, terminal, folder))
