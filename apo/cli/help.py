"""The text of `--help`."""

from apo.cli.argv import COMMANDS, Invocation
from apo.registry import registry


def help_text(call: Invocation) -> str:
    commands = [f"  {name:9} {about}" for name, about in COMMANDS.items()]
    plugins = [f"  {kind}={'|'.join(names)}" for kind, names in registry().plugins.items()]
    return "\n".join(["apo [COMMAND] key=value ... [--dry-run] [--json] [-m]", *commands, *plugins])
