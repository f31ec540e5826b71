"""`apo apply`."""

from apo.cli.argv import Invocation
from apo.cli.terminal import Terminal
from apo.commands.stored import chosen_run, is_optimization, refuse_settings
from apo.errors import UsageError


def main(call: Invocation, terminal: Terminal) -> int:
    folder, rest = chosen_run(call, is_optimization)
    refuse_settings(rest)
    if folder.text("best") == folder.text("original"):
        raise UsageError(
            f"The run {folder.path.name} found nothing better than the original, so there is nothing to apply."
        )
    folder.apply()
    verdict = (folder.read("result") or {}).get("verdict", "not checked")
    data = {"written": True, "file": folder.target, "verdict": verdict, "run_dir": folder.path}
    terminal.show(
        data, f"Wrote the best attempt (verdict: {verdict}) to {folder.target}. `apo undo` restores the file."
    )
    return 0
