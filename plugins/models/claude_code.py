"""Claude Code's print mode as a plain model, on the user's own login."""

import json
import os
import re
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from apo import Finished, Model, ModelError, Plugins, Price, UsageError, chat_of, hookimpl, run_program, scratch

from .command import flatten

if TYPE_CHECKING:
    from dspy.lm15 import Request, Response

_FLAGS = ("--print", "--tools", "", "--strict-mcp-config", "--safe-mode", "--no-session-persistence")
_TEXT = ("--output-format", "json")
_VERBATIM = ("--input-format", "stream-json", "--output-format", "stream-json", "--verbose")
_VERBATIM_SINCE = (2, 1, 248)
_BILLED = re.compile(r"ANTHROPIC_(API_KEY|AUTH_TOKEN)|CLAUDE_CODE_USE_(BEDROCK|VERTEX|FOUNDRY)")
_INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class ClaudeCode(Model):
    """Claude Code, with no tools and none of its customizations. It needs a login, not an API key."""

    type = "claude_code"
    takes_token_limit = False
    accepts = ("reasoning_effort",)

    name: str | None = None
    """A model's alias or full name, such as sonnet; by default, Claude Code's own choice."""
    program: str = "claude"
    """The program's name on the PATH, or its path."""

    @property
    def label(self) -> str:
        return f"Claude Code ({self.name})" if self.name else "Claude Code"

    def endpoint(self) -> Any:
        return [self.program, self.name]

    def engine(self, run_dir: Path, concurrency: int) -> "ClaudeCode":
        return self

    def check(self) -> None:
        self._executable()
        super().check()

    def known_price(self) -> Price | None:
        return self.price if self.price and self.price.call else None

    @property
    def paid(self) -> bool:
        """A key or a cloud account is billed by the call; a subscription is not."""
        return super().paid or any(value and _BILLED.fullmatch(name) for name, value in os.environ.items())

    def complete(self, request: "Request") -> "Response":
        instructions, text = flatten(chat_of(request))
        # In plain input, `@path` attaches a file of the user's and a leading slash runs a command.
        verbatim = "@" in text or text.lstrip().startswith("/")
        with scratch() as folder:
            system, empty = folder / "system.md", folder / "work"
            system.write_bytes(instructions.encode())
            empty.mkdir()
            finished = run_program(
                [*self._argv(), "--system-prompt-file", str(system), *(_VERBATIM if verbatim else _TEXT)],
                stdin=self._verbatim(text) if verbatim else text,
                cwd=empty,
                env={name: value for name, value in os.environ.items() if name != "CLAUDECODE"},  # or it will not nest
                timeout=self.timeout,
            )
        return _response(_result(finished))

    def secrets(self) -> tuple[str, ...]:
        names = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
        return tuple(os.environ[name] for name in names if name in os.environ)

    def _executable(self) -> str:
        if not (found := shutil.which(Path(self.program).expanduser())):
            raise UsageError(f"`{self.program}` is not on the PATH. Install Claude Code, or set `model.program=PATH`.")
        return str(Path(found).absolute())

    def _argv(self) -> list[str]:
        options = {
            "--model": self.name,
            "--effort": self.params.get("reasoning_effort"),
            "--max-budget-usd": self.price and self.price.call,
        }
        given = [str(word) for flag, value in options.items() if value for word in (flag, value)]
        return [self._executable(), *_FLAGS, *given]

    def _verbatim(self, text: str) -> str:
        if _version(self._executable()) < _VERBATIM_SINCE:
            raise ModelError(
                "A request holds `@` or starts with `/`, which this version of Claude Code "
                "would take for a file or a command. Run `claude update`, then `apo resume`."
            )
        message = {"role": "user", "content": text}
        line = {"type": "user", "message": message, "parent_tool_use_id": None, "client_composed": True}
        return json.dumps(line) + "\n"


@cache
def _version(executable: str) -> tuple[int, ...]:
    number = re.search(r"(\d+)\.(\d+)\.(\d+)", run_program([executable, "--version"], timeout=60).stdout)
    return tuple(map(int, number.groups())) if number else ()


def _result(finished: Finished) -> dict[str, Any]:
    """The result message: alone, last in a list if the user's settings are verbose, or one line of a stream."""
    from dspy.lm15 import ServerError

    for text in (finished.stdout, *reversed(finished.stdout.split("\n"))):
        with suppress(ValueError, IndexError):
            printed = json.loads(text)
            message = printed[-1] if isinstance(printed, list) else printed
            if isinstance(message, dict) and message.get("type") == "result":
                return message
    if "unknown option" in finished.stderr:
        raise ModelError(f"Claude Code {finished.failure}. Run `claude update`.")
    raise ServerError(finished.failure or "it printed no result")


def _response(result: dict[str, Any]) -> "Response":
    from dspy import lm15

    text, usage = result.get("result") or "", result.get("usage") or {}
    subtype, status = result.get("subtype", "success"), result.get("api_error_status")
    if result.get("is_error") and subtype == "success":  # the API refused, and `result` says why
        if status == 429:
            raise lm15.RateLimitError(text, status=status)
        if status in (400, 413) or "too long" in text:
            raise lm15.InvalidRequestError(text, status=status or 400)
        if status in (401, 403) or re.search(r"/login|API key|hit your .*limit|usage limit", text):
            raise lm15.AuthError(text, status=status)
        raise lm15.ServerError(text, status=status)
    stops: dict[Any, lm15.FinishReason] = {"max_tokens": "length", "refusal": "content_filter"}
    return lm15.Response(
        id=None,
        model="claude_code",
        message=lm15.Message.assistant(text),
        finish_reason=stops.get(result.get("stop_reason"), "stop") if subtype == "success" else "error",
        usage=lm15.Usage(sum(usage.get(count) or 0 for count in _INPUT_COUNTS), usage.get("output_tokens")),
        provider_data={"dollars": result.get("total_cost_usd")},
    )


@hookimpl
def apo_models() -> Plugins:
    return [ClaudeCode]
