"""What a person sees. Progress and warnings go to standard error, and the result to standard output."""

import json
import sys
from collections.abc import Mapping
from typing import Any

from apo.prompts.edits import unified_diff
from apo.runs.audience import Audience
from apo.runs.folder import RunFolder
from apo.runs.journal import Event
from apo.runs.result import Evaluation, Result


class Terminal(Audience):
    def __init__(self, *, json: bool) -> None:
        self.json = json

    def hear(self, event: Event) -> None:
        if event.get("replayed"):
            return
        match event["event"]:
            case "warning":
                self.say(f"warning: {event['text']}")
            case "round":
                self.say(f"round {event['number']}")
            case "note":
                self.say("\n".join(f"  {name}={value}" for name, value in event["facts"].items()))

    def ask(self, shown: str, question: str) -> str | None:
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            return None
        print(f"{shown}\n{question} ", end="", file=sys.stderr, flush=True)
        return sys.stdin.readline()

    def say(self, text: str) -> None:
        """A line of progress, on standard error."""
        print(text, file=sys.stderr)

    def show(self, data: Mapping[str, Any], text: str) -> None:
        """A command's one result, on standard output: `data` under --json, or else `text`."""
        print(json.dumps(data, default=str) if self.json else text)

    def finish(self, result: Result | Evaluation) -> int:
        """Show how a run ended. Returns its exit code."""
        if isinstance(result, Evaluation):
            self.show(
                result.to_json(), "\n".join([f"score {result.score:.1f} on {result.rows} rows", *result.failed_gates])
            )
            return 1 if result.failed_gates else 0
        diff = unified_diff(RunFolder(result.run_dir).text("original"), result.best)
        self.show(
            result.to_json(), f"{diff}\n{result.verdict}: {result.why}\n{result.not_written or ''}\n{result.run_dir}"
        )
        return 0

    def preview(self, plan: Mapping[str, Any]) -> None:
        """Show a dry run."""
        self.show(plan, "\n".join(f"{name}: {value}" for name, value in plan.items()))

    def fail(self, message: str, code: int, details: Mapping[str, Any]) -> None:
        self.say(message)
        if self.json:
            self.show({"error": message, "exit_code": code, **details}, "")
