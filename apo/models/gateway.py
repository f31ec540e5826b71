"""Every call passes here, in a batch: it is replayed from the journal, read from the cache, or paid for."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from apo.errors import ModelError
from apo.files import digest
from apo.models.budget import Budget, SearchOver, Spend
from apo.models.cache import Cache
from apo.models.chat import Chat, Message, Reply, Role
from apo.models.connection import Connection
from apo.models.dispatch import Dispatcher
from apo.models.model import Model, Price
from apo.models.question import UNUSABLE, Answer, Question, Unreadable
from apo.runs.journal import Journal

Reader = Callable[[str], Answer]

ASKS = 2  # of one question, while the reply is unreadable
_TOKENS_AROUND_A_MESSAGE = 16


@dataclass(frozen=True)
class Call:
    """Anything that costs: a request to a model, or a run of a program."""

    role: Role
    identity: Any
    """JSON data on all that decides the reply, the sample included. Calls that share it share one reply."""
    send: Callable[[], Reply]
    """Runs in a worker thread. Raises Transient to be sent again, or ModelError to stop the run."""
    most: Spend = Spend(calls=1)  # noqa: RUF009 (frozen)
    """The most that it can cost."""
    timeout: float | None = None
    """Seconds after which an attempt is abandoned."""
    vet: Callable[[Reply], str | None] | None = None
    """Says why a reply is unusable, which makes it a fault."""
    announce: Callable[[Sequence[Any]], None] | None = None
    """Is given the `subject` of each call in a batch that shares it, before the first is sent."""
    subject: Any = None


class Gateway:
    """Decisions made from its results depend on the order of the batch, never on the order of arrival."""

    def __init__(self, models: Mapping[Role, Model], journal: Journal, run_dir: Path, concurrency: int) -> None:
        self.models, self.run_dir, self.journal = dict(models), run_dir, journal
        self.reserve = Spend()
        """Kept back from every batch, for the final check."""
        self.reserve_seconds = 0.0
        self._concurrency = concurrency
        self._cache, self._dispatcher = Cache(), Dispatcher(concurrency)
        self._connections: dict[int, Connection] = {}
        self._replies: dict[str, Reply] = {}
        self._spent: dict[Role, Spend] = defaultdict(Spend)
        self._dearest: dict[Role, Spend] = defaultdict(Spend)
        self._sent: Counter[Role] = Counter()
        self._busy: dict[Role, float] = defaultdict(float)
        self._asked: Counter[str] = Counter()

    @property
    def budget(self) -> Budget:
        return self.journal.budget

    @property
    def spent(self) -> Spend:
        """Cached and replayed replies count, so that a repeated run stops where the first did."""
        return sum(self._spent.values(), self.journal.written_off(self._replies))

    @property
    def used(self) -> Spend:
        """`spent`, less what was paid for before a resume and has not been asked for since."""
        return sum(self._spent.values(), Spend())

    def mean(self, role: Role) -> Spend | None:
        """What a call in this role has cost so far, on average."""
        spent = self._spent[role]
        return spent * (1 / spent.calls) if spent.calls else None

    def seconds_per_call(self, role: Role) -> float:
        return self._busy[role] / max(1, self._sent[role])

    def chat(self, role: Role, chats: Sequence[Chat], sample: str | None = None) -> list[Reply]:
        """One reply for each chat. With no `sample`, a chat that was sent before gets a new one."""
        return self.perform([self._call(role, chat, sample) for chat in chats])

    def ask(self, role: Role, questions: Sequence[Question], sample: str | None = None) -> list[Answer | str]:
        """For each question its answer, or else the reason why there is none."""
        return self.read(role, [(question.chat(), question.read) for question in questions], sample)

    def read(
        self, role: Role, requests: Sequence[tuple[Chat, Reader]], sample: str | None = None
    ) -> list[Answer | str]:
        """Like `ask`, with a reader for each chat. If that raises Unreadable, the model is told why and asked again."""
        results: list[Answer | str] = [""] * len(requests)
        pending = dict(enumerate(requests))
        for ask in range(ASKS):
            calls = [
                replace(self._call(role, chat, sample), vet=partial(_vet, read)) for chat, read in pending.values()
            ]
            try:
                replies = self.perform(calls)
            except SearchOver:
                if ask and role == "judge":  # These rows stay unscored, and the others keep their grades.
                    break
                raise
            asked, pending = pending, {}
            for (index, (chat, read)), reply in zip(asked.items(), replies, strict=True):
                results[index] = reply.fault or _answer(read, reply)
                if reply.record.get("unreadable"):
                    told = Message("user", f"{chat[-1].content}\n\n{UNUSABLE} {reply.fault}.")
                    pending[index] = (*chat[:-1], told), read
                elif reply.fault and role == "optimizer" and not reply.too_long:
                    raise ModelError(f"The optimizer model, {self.models[role].label}, gave no reply: {reply.fault}")
        return results

    def perform(self, calls: Sequence[Call]) -> list[Reply]:
        """One reply for each call. Raises SearchOver before a call that the budget might not cover."""
        keys = [digest(call.identity) for call in calls]
        try:
            self._obtain({key: call for key, call in zip(keys, calls, strict=True) if key not in self._replies})
        except SearchOver as over:
            self.journal.record("over", stopped_by=over.stopped_by)
            raise
        return [self._replies[key] for key in keys]

    def close(self) -> None:
        self._dispatcher.close()
        for connection in self._connections.values():
            connection.close()
        self._cache.close()

    def _obtain(self, fresh: Mapping[str, Call]) -> None:
        """In waves that the budget covers even at their dearest. A batch of too many calls is not begun."""
        due = {key for key in fresh if not self.journal.prepaid(key)}
        budget, committed = self.budget, self.spent + self.reserve
        if due and (ceiling := (committed + Spend(calls=len(due))).over(budget)):
            raise SearchOver(f"budget.{ceiling}")
        wave: dict[str, Call] = {}
        for key, call in fresh.items():
            if key in due:
                if (committed + self._most(call)).over(budget) or (wave and self._cost_unknown(call.role)):
                    self._settle(wave)
                    wave, committed = {}, self.spent + self.reserve
                committed += self._most(call)
                if ceiling := committed.over(budget):
                    raise SearchOver(f"budget.{ceiling}")
            wave[key] = call
        self._settle(wave)

    def _most(self, call: Call) -> Spend:
        """A back end may report more than its price or its limit foretold."""
        return call.most.or_more(self._dearest[call.role])

    def _cost_unknown(self, role: Role) -> bool:
        """Under a dollar cap, a model with no price is sent one call first, to show what it charges."""
        return bool(self.budget.dollars) and not self._spent[role].calls and self.models[role].known_price() is None

    def _settle(self, wave: Mapping[str, Call]) -> None:
        got = {key: self.journal.replies[key] for key in wave if key in self.journal.replies}
        cached: dict[str, Reply] = {}
        try:
            if len(got) < len(wave):
                self._check_clock()
                found = self._cache.get([key for key in wave if key not in got])
                cached = {key: reply for key, reply in found.items() if not ((vet := wave[key].vet) and vet(reply))}
                self.journal.add_replies([(key, wave[key].role, reply, 0) for key, reply in cached.items()])
                got |= cached
                self._send({key: call for key, call in wave.items() if key not in got}, got)
        finally:
            self._cache.put({key: reply for key, reply in got.items() if key not in cached and not reply.fault})
            for key, call in wave.items():
                if key in got:
                    self._replies[key] = got[key]
                    cost = Spend.on(got[key])
                    self._spent[call.role] += cost
                    self._dearest[call.role] = cost.or_more(self._dearest[call.role])

    def _send(self, calls: Mapping[str, Call], got: dict[str, Reply]) -> None:
        if not calls:
            return
        keys, batch, began = list(calls), list(calls.values()), time.monotonic()
        for announce in dict.fromkeys(call.announce for call in batch):
            if announce:
                announce([call.subject for call in batch if call.announce == announce])

        def arrived(index: int, reply: Reply, attempts: int) -> None:
            call = batch[index]
            if call.vet and not reply.fault and (why := call.vet(reply)):
                reply = replace(reply, fault=why, record={**reply.record, "unreadable": True})
            got[keys[index]] = reply  # first, so that it reaches the cache even if the journal's disk is full
            self.journal.add_replies([(keys[index], call.role, reply, attempts)])

        self._dispatcher.run([(call.send, call.timeout) for call in batch], arrived, self._check_clock)
        self._sent[batch[0].role] += len(batch)
        self._busy[batch[0].role] += time.monotonic() - began

    def _check_clock(self) -> None:
        minutes = self.budget.minutes
        if self.journal.stop_ahead == "budget.minutes" or (
            minutes and self.journal.elapsed + self.reserve_seconds >= 60 * minutes
        ):
            raise SearchOver("budget.minutes")

    def _call(self, role: Role, chat: Chat, sample: str | None) -> Call:
        model = self.models[role]
        connection = self._connection(model)
        identity = [connection.name, [[turn.role, turn.content] for turn in chat]]
        if sample is None:
            self._asked[request := digest(identity)] += 1
            sample = f"{self.journal.seed}:{self._asked[request]}"
        limit, most = None, Spend(calls=1)
        price = connection.price or Price()
        if self.budget.tokens or (self.budget.dollars and (price.input or price.output)):
            # No tokenizer makes more tokens than there are bytes.
            sent = sum(len(turn.content.encode(errors="surrogatepass")) + _TOKENS_AROUND_A_MESSAGE for turn in chat)
            sent += len(str(model.params))
            limit = model.output_limit()
            most = Spend(1, sent + limit, price.of(sent, limit))
        elif price.call:
            most = Spend(1, 0, price.call)
        subject = (chat, sample, limit)
        vet = partial(_within, limit) if limit and not model.own_limit() else None
        send = partial(connection.send, *subject)
        return Call(role, [*identity, sample], send, most, model.timeout, vet, connection.expect, subject)

    def _connection(self, model: Model) -> Connection:
        if id(model) not in self._connections:
            self._connections[id(model)] = Connection(model, self.run_dir, self._concurrency)
        return self._connections[id(model)]


def _answer(read: Reader, reply: Reply) -> Answer:
    return read(reply.text.replace("\r\n", "\n"))


def _vet(read: Reader, reply: Reply) -> str | None:
    if reply.cut_off:
        return "the reply was cut off"
    try:
        _answer(read, reply)
    except Unreadable as why:
        return str(why)
    return None


def _within(limit: int, reply: Reply) -> str | None:
    """A reply that only the budget's own limit cut off says nothing of the prompt."""
    advice = f"a capped budget limits a reply to {limit} tokens; set model.params.max_tokens to allow more"
    return advice if reply.cut_off and reply.output_tokens >= limit else None
