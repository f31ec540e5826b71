"""A small routing task with both of its models: the task model needs a rule for each odd topic."""

import json
import re
from pathlib import Path

from apo import Message
from apo.testing import ScriptedModel, edits_reply, sent

PROMPT = "Route the ticket to one queue: billing, delivery or account. Answer with the queue alone.\n"
PLAIN = {"invoice": "billing", "parcel": "delivery", "password": "account"}
ODD = {"voucher": "billing", "locker": "delivery", "newsletter": "account"}
_WRONG = {"voucher": "account", "locker": "account", "newsletter": "billing"}


def rows(count=60):
    topics = [*(PLAIN | ODD).items()]
    return [
        {"input": f"Case {number}: my {topic} needs attention", "expected": queue}
        for number in range(count)
        for topic, queue in [topics[number % len(topics)]]
    ]


def write(folder, count=60, prompt=PROMPT):
    Path(folder, "system.md").write_text(prompt, encoding="utf-8")
    Path(folder, "examples.json").write_text(json.dumps(rows(count)))


def rule(topic):
    return f"A ticket about a {topic} goes to {ODD[topic]}."


def route(chat):
    prompt = chat[0].content
    topic = re.search(r"my (\w+) needs", chat[-1].content)[1]
    return PLAIN.get(topic) or (ODD[topic] if rule(topic) in prompt else _WRONG[topic])


def advise(chat):
    """Adds the rules that the prompt lacks and the request mentions, and fills any other field with their words."""
    request, prompt = chat[-1].content, sent(chat, "prompt") or ""
    missing = [rule(topic) for topic in ODD if topic in request and rule(topic) not in prompt]
    asked = re.findall(r"^<(\w+)>$", chat[0].content, re.M)
    words = {"fault_lies_in": "prompt", "verdict": "categorical"}
    fields = [
        f"<{name}>\n{words.get(name, ' '.join(missing))}\n</{name}>" for name in asked if not name.startswith("edit")
    ]
    return "\n".join(
        [
            *(field for field in fields if "<revised_prompt>" not in field),
            edits_reply(*(("", line) for line in missing)),
        ]
    )


def models(optimizer=advise):
    return {"model": ScriptedModel(script=route), "optimizer": ScriptedModel(script=optimizer)}


def answer(body):
    """Both models, for a loopback server."""
    chat = tuple(Message(turn["role"], turn["content"]) for turn in body["messages"])
    return advise(chat) if "Reply in this form" in chat[0].content else route(chat)


def on(server):
    """The arguments that name a loopback server as the model."""
    return "model=server", f"model.url={server.url}", "model.name=test"
