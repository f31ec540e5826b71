"""A skill's invocations in a Claude Code transcript."""

from collections.abc import Mapping
from typing import Any

from apo.mining.use import Use, blocks, is_named, text_of

_INTERRUPTED = "[Request interrupted"
_NOT_TYPED = ("<local-command-", "<system-reminder>", "<task-notification>", "<bash-std")
_FILE_TOOLS = ("Write", "Edit", "MultiEdit", "NotebookEdit")


class Transcript:
    """Is fed one file's records in order. The turns after an invocation tell whether its result was kept."""

    def __init__(self, skill: str | None) -> None:
        self._skill = skill
        self.latest: Use | None = None
        """The last invocation so far. Records still to come may add to it."""
        self._working = self._revised = False
        self._said = ""

    def feed(self, record: Mapping[str, Any]) -> None:
        message = record.get("message")
        if not isinstance(message, dict) or record.get("isSidechain"):
            return
        content, time = message.get("content"), str(record.get("timestamp") or "")
        if record.get("type") == "assistant":
            self._assistant(content, time, failed=bool(record.get("isApiErrorMessage")))
        elif results := blocks(content, "tool_result"):
            if self.latest and self._working:
                for result in results:
                    self.latest.failed_calls += bool(result.get("is_error"))
                    self.latest.saw(result.get("content"))
        elif record.get("type") == "user" and not (record.get("isMeta") or record.get("isCompactSummary")):
            self._human(text_of(content).strip(), time)

    def _human(self, text: str, time: str) -> None:
        command = _between(text, "command-name") if text.startswith("<command-") else None
        if text.startswith(_NOT_TYPED):
            return
        if self.latest and self._working:
            self.latest.answer = "" if text.startswith(_INTERRUPTED) else self.latest.answer
            self.latest.follow_up = text
        self._working, self._revised, self._said = False, False, "" if command else text
        if command and is_named(command, self._skill):
            self.latest, self._working = Use(_between(text, "command-args") or "", time=time), True

    def _assistant(self, content: Any, time: str, *, failed: bool) -> None:
        if self.latest and self._working and (text := text_of(content).strip()):
            self.latest.answer = "" if failed else text
        for call in blocks(content, "tool_use"):
            name, given = call.get("name"), call["input"] if isinstance(call.get("input"), dict) else {}
            path = str(given.get("file_path") or given.get("notebook_path")) if name in _FILE_TOOLS else None
            if name == "Skill" and is_named(given.get("skill"), self._skill) and not self._working:
                self.latest, self._working = Use(str(given.get("args") or self._said), time=time), True
            elif self.latest and self._working:
                self.latest.answer = ""  # what came before a call was no final answer
                self.latest.tool_calls.append({"name": name, "input": given})
                if path:
                    self.latest.written[path] = str(given.get("content") or given.get("new_string") or "")
            elif self.latest and path in self.latest.written and not self._revised:
                self.latest.revisions += 1
                self._revised = True


def _between(text: str, tag: str) -> str | None:
    _, opened, rest = text.partition(f"<{tag}>")
    return rest.rpartition(f"</{tag}>")[0].strip() if opened else None
