"""A program as a model: the request on standard input, the reply on standard output."""

import os
import shlex
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from apo import Chat, Model, Plugins, TextEngine, UsageError, digest, hookimpl, run_program

_SCRIPT_BYTES = 1 << 20


class Command(Model):
    """Any program that reads a request on standard input and prints the reply."""

    type = "command"
    accepts = ()

    command: str | list[str] = ""
    """The program and its arguments, split as a shell would; no shell runs."""

    @property
    def label(self) -> str:
        return f"the command {Path(self._argv()[0]).name}" if self.command else self.type

    def endpoint(self) -> Any:
        """An edited script is another model."""
        files = filter(None, map(_file, self._argv()))
        return [self._argv(), [digest(file.read_bytes()) for file in files if file.stat().st_size < _SCRIPT_BYTES]]

    def engine(self, run_dir: Path, concurrency: int) -> TextEngine:
        return TextEngine(self._answer)

    def check(self) -> None:
        if not self.command or not self._argv():
            raise UsageError('`model=command` needs `model.command="PROGRAM ARGUMENTS"`.')
        if not shutil.which(self._argv()[0]):
            raise UsageError(f"model.command: `{self._argv()[0]}` is not a program on the PATH.")
        super().check()

    def _answer(self, chat: Chat, sample: int) -> str:
        from dspy.lm15 import ServerError

        text = "\n\n".join(filter(None, flatten(chat)))
        with TemporaryDirectory(prefix="apo-", ignore_cleanup_errors=True) as folder:
            finished = run_program(self._argv(), stdin=text, cwd=Path(folder), timeout=self.timeout)
        if finished.failure:
            raise ServerError(finished.failure)
        return finished.stdout.removesuffix("\n")

    def _argv(self) -> list[str]:
        """It runs in an empty folder, so a word that names a file here becomes a full path."""
        try:
            words = (
                shlex.split(self.command, posix=os.name == "posix") if isinstance(self.command, str) else self.command
            )
        except ValueError as error:
            raise UsageError(f"model.command: {str(error).lower()}.") from None
        return [str(_file(word) or word) for word in words]


def flatten(chat: Chat) -> tuple[str, str]:
    """The system prompt, and the rest: a single message as it is, several each after the name of its role."""
    system, turns = (chat[0].content, chat[1:]) if chat[0].role == "system" else ("", chat)
    if len(turns) == 1:
        return system, turns[0].content
    return system, "\n\n".join(f"{turn.role}: {turn.content}" for turn in turns)


def _file(word: str) -> Path | None:
    with suppress(OSError, RuntimeError):  # a long word is no file's name
        if (path := Path(word).expanduser()).is_file():
            return path.absolute()
    return None


@hookimpl
def apo_models() -> Plugins:
    return [Command]
