"""A program as a model: the request on standard input, the reply on standard output."""

import os
import shlex
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from apo import Model, Plugins, UsageError, digest, hookimpl, run_program

if TYPE_CHECKING:
    from dspy.lm15 import Request, Response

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

    def engine(self, run_dir: Path, concurrency: int) -> "Command":
        return self

    def check(self) -> None:
        if not self.command or not self._argv():
            raise UsageError('`model=command` needs `model.command="PROGRAM ARGUMENTS"`.')
        if not shutil.which(self._argv()[0]):
            raise UsageError(f"model.command: `{self._argv()[0]}` is not a program on the PATH.")
        super().check()

    def complete(self, request: "Request") -> "Response":
        from dspy.lm15 import Message, Response, ServerError, Usage

        text = "\n\n".join(filter(None, [str(request.system or ""), conversation(request)]))
        with TemporaryDirectory(prefix="apo-", ignore_cleanup_errors=True) as folder:
            finished = run_program(self._argv(), stdin=text, cwd=Path(folder), timeout=self.timeout)
        if finished.failure:
            raise ServerError(finished.failure)
        return Response(None, "command", Message.assistant(finished.stdout.removesuffix("\n")), "stop", Usage())

    def _argv(self) -> list[str]:
        """It runs in an empty folder, so a word that names a file here becomes a full path."""
        try:
            words = (
                shlex.split(self.command, posix=os.name == "posix") if isinstance(self.command, str) else self.command
            )
        except ValueError as error:
            raise UsageError(f"model.command: {str(error).lower()}.") from None
        return [str(_file(word) or word) for word in words]


def conversation(request: "Request") -> str:
    """A single message as it is; several, each after the name of its role."""
    if len(request.messages) == 1:
        return request.messages[0].text or ""
    return "\n\n".join(f"{message.role}: {message.text}" for message in request.messages)


def _file(word: str) -> Path | None:
    with suppress(OSError, RuntimeError):  # a long word is no file's name
        if (path := Path(word).expanduser()).is_file():
            return path.absolute()
    return None


@hookimpl
def apo_models() -> Plugins:
    return [Command]
