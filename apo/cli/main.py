"""The entry point: run a command, and turn a failure into a message and an exit code."""

import io
import logging
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version

from apo.cli.argv import parse
from apo.cli.help import help_text
from apo.cli.terminal import Terminal
from apo.errors import ApoError, UsageError

_INTERRUPTED = 130
_CAN_DRY_RUN = ("optimize", "eval", "validate", "regress", "mine")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if argv is None else argv
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="warning: %(message)s")
    # The programs that a run starts would outlive it otherwise. Under nohup, a hang-up stays ignored.
    for name in ("SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    terminal = Terminal(json="--json" in arguments)
    try:
        return _dispatch(arguments, terminal)
    except ApoError as error:
        terminal.fail(str(error), error.exit_code, error.details)
        return error.exit_code
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        terminal.fail(
            f"{place}{error.strerror or error}. Once that is mended, `apo resume` goes on with a run that had begun.",
            2,
            {},
        )
        return 2
    except KeyboardInterrupt:
        terminal.fail("Interrupted. `apo resume` goes on from here.", _INTERRUPTED, {})
        return _INTERRUPTED


def _dispatch(arguments: Sequence[str], terminal: Terminal) -> int:
    call = parse(arguments)
    command = call.command or "optimize"
    if call.version or call.help:
        print(f"apo {version('apo')}" if call.version else help_text(call))
        return 0
    if call.dry_run and command not in _CAN_DRY_RUN:
        raise UsageError(f"`apo {command}` has no --dry-run.")
    module = import_module("apo.commands.sweep" if call.multirun else f"apo.commands.{command}")
    return int(module.main(call, terminal))
