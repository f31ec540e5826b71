"""The run's append-only record, in JSON Lines. Progress, the report and `resume` all read it.

It has three kinds of line. A `reply` is a call's result. A `session` opens each start or resumption, and a `halt`
ends one that failed. Every other event is a decision: a resumed run makes its decisions again from the replies,
and each must equal the one on record until the record ends.
"""

import json
import os
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from apo.errors import UsageError
from apo.models.budget import Budget, Spend
from apo.models.chat import ROLES, Reply, Role

FORMAT = 1

Event = dict[str, Any]
Listener = Callable[[Event], None]


@dataclass
class Usage:
    """What was really sent and paid for, by role. Cached replies are counted apart."""

    calls: dict[Role, int] = field(default_factory=lambda: dict.fromkeys(ROLES, 0))
    tokens: dict[Role, int] = field(default_factory=lambda: dict.fromkeys(ROLES, 0))
    dollars: dict[Role, float] = field(default_factory=lambda: dict.fromkeys(ROLES, 0.0))
    retries: int = 0
    cached: int = 0

    def add(self, role: Role, reply: Reply, attempts: int) -> None:
        if attempts:
            self.calls[role] += attempts
            self.tokens[role] += reply.input_tokens + reply.output_tokens
            self.dollars[role] += reply.dollars
            self.retries += attempts - 1
        else:
            self.cached += 1


class History:
    """A journal as it stands on disk."""

    def __init__(self, path: Path) -> None:
        self.decisions: list[Event] = []
        self.replies: dict[str, Reply] = {}
        self.sessions: list[Event] = []
        self.usage = Usage()
        self.seconds = 0.0
        self.forgotten: list[tuple[int, Spend]] = []
        """What the faults that a halt took back had cost, and after how many decisions."""
        for event in _events(path):
            self.seconds = event.pop("t")
            self._absorb(event)

    def _absorb(self, event: Event) -> None:
        match event["event"]:
            case "reply":
                self.replies[event["key"]] = reply = Reply(**event["reply"])
                self.usage.add(event["role"], reply, event["attempts"])
            case "session":
                if event["format"] > FORMAT:
                    raise UsageError("This run was stored by a newer apo. Upgrade apo to open it.")
                del self.decisions[event["from"] :]
                self.sessions.append(event)
            case "halt":
                paid = [reply for key in event["forget"] if (reply := self.replies.pop(key, None)) and reply.record]
                self.forgotten.append((len(self.decisions), sum(map(_cost, paid), Spend())))
            case _:
                self.decisions.append(event)


class Journal(History):
    def __init__(self, path: Path, seed: int, listeners: Sequence[Listener] = ()) -> None:
        super().__init__(path)
        self.seed, self.position = seed, 0
        self._listeners = listeners
        self._began = time.monotonic() - self.seconds
        self._budgets: list[tuple[int, Budget]] = []
        self._file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o666)
        self._start = "\n" if self.sessions or path.stat().st_size else ""  # ends a line that a kill cut short
        self._orphans: dict[str, Reply] = {}

    def open_session(self, budget: Budget) -> None:
        """A changed budget applies from where the search stopped, so that the decisions before it replay."""
        changed = bool(self.sessions) and self.sessions[-1]["budget"] != asdict(budget)
        stops = [index for index, event in enumerate(self.decisions) if event["event"] == "stopped"]
        start = stops[0] if changed and stops else len(self.decisions)
        event = {"event": "session", "format": FORMAT, "from": start, "budget": asdict(budget)}
        self._write([event])
        self._absorb(event)
        for session in self.sessions:
            current = Budget(**session["budget"])
            if not self._budgets or self._budgets[-1][1] != current:
                self._budgets.append((session["from"], current))
        if len(self._budgets) > 1:
            self._orphans = dict(self.replies)

    @property
    def budget(self) -> Budget | None:
        """The budget that held when the run first came this far."""
        return next((budget for start, budget in reversed(self._budgets) if start <= self.position), None)

    @property
    def replaying(self) -> bool:
        return self.position < len(self.decisions)

    @property
    def elapsed(self) -> float:
        """Seconds of work, over all sessions."""
        return time.monotonic() - self._began

    @property
    def stop_ahead(self) -> str | None:
        """What stopped the search, if that is the next decision on record."""
        return self.decisions[self.position].get("stopped_by") if self.replaying else None

    def prepaid(self, key: str) -> bool:
        """Whether `written_off` already counts this reply."""
        return key in self._orphans and self.position >= self._budgets[-1][0]

    def written_off(self, used: Collection[str]) -> Spend:
        """What was paid for on a path that the run has left: it counts against the budget all the same."""
        forgotten = sum((cost for position, cost in self.forgotten if position <= self.position), Spend())
        return sum(
            (_cost(reply) for key, reply in self._orphans.items() if key not in used and self.prepaid(key)), forgotten
        )

    def record(self, event: str, **fields: Any) -> None:
        """Note a decision, or, in a replay, check it against the record."""
        decision = json.loads(json.dumps({"event": event, **fields}))
        replayed = self.replaying
        if replayed and decision != self.decisions[self.position]:
            raise UsageError(
                f"This run no longer replays: its decision {self.position + 1} ({event}) came out differently, "
                "so apo, a plugin or a judge has changed. Its stored results still open. "
                "Start a new run; the cache still holds the replies."
            )
        if not replayed:
            self._write([decision])
            self.decisions.append(decision)
        self.position += 1
        self._tell({**decision, "replayed": replayed})

    def add_replies(self, replies: Sequence[tuple[str, Role, Reply, int]]) -> None:
        """Each is a key, a role, the reply, and how many requests it took: 0 if it came from the cache."""
        self._write(
            [
                {
                    "event": "reply",
                    "key": key,
                    "role": role,
                    "attempts": attempts,
                    "reply": {name: value for name, value in vars(reply).items() if value},
                }
                for key, role, reply, attempts in replies
            ]
        )
        for _, role, reply, attempts in replies:
            self.usage.add(role, reply, attempts)
        self._tell({"event": "usage", "usage": self.usage})

    def halt(self, why: str, forget: Sequence[str]) -> None:
        """End the session. The faults in `forget` are asked for again on resuming."""
        self._write([{"event": "halt", "why": why, "forget": list(forget)}])

    def close(self) -> None:
        os.close(self._file)

    def _tell(self, event: Event) -> None:
        for listener in self._listeners:
            listener(event)

    def _write(self, events: Sequence[Event]) -> None:
        now = round(self.elapsed, 2)
        data = (self._start + "".join(json.dumps({**event, "t": now}) + "\n" for event in events)).encode()
        self._start = "\n"
        while data:
            data = data[os.write(self._file, data) :]
        self._start = ""


def _cost(reply: Reply) -> Spend:
    return Spend(1, reply.input_tokens + reply.output_tokens, reply.dollars)


def _events(path: Path) -> Iterator[Event]:
    if path.exists():
        with path.open("rb") as lines:
            for line in lines:
                try:
                    yield json.loads(line)
                except ValueError:
                    continue  # cut short by a kill or a full disk
