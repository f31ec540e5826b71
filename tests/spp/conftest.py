"""A routing task in spp's own layout, and an optimizer that plays each stage as the test tells it to."""

import csv
import re
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import tickets
from loopback import Server

import apo
from apo.testing import ScriptedModel, edits_reply, sent

STAGES = {"definitions": "draft", "suspects": "labels", "analysis": "diagnose", "edits": "edit", "verdict": "audit"}


@dataclass
class Lab:
    """Unless a stage is replaced, each iteration mends one odd topic."""

    folder: Path
    requests: list = field(default_factory=list)

    def write(self, count=90, change=lambda row: row):
        self.rows = [
            change(
                {
                    "row_id": f"r{number}",
                    "text": f"Case k{number}x: {row['input'].partition(': ')[2]}",
                    "label": row["expected"],
                }
            )
            for number, row in enumerate(tickets.rows(count))
        ]
        with (self.folder / "examples.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, self.rows[0])
            writer.writeheader()
            writer.writerows(self.rows)
        (self.folder / "system.md").write_text(tickets.PROMPT)

    def task(self, chat):
        return tickets.route(chat)

    def draft(self, chat):
        return "<definitions>\nbilling: money\ndelivery: shipping\naccount: the profile\n</definitions>"

    def labels(self, chat):
        return "<suspects>none</suspects>"

    def diagnose(self, chat):
        missing = [tickets.rule(topic) for topic in tickets.ODD if tickets.rule(topic) not in sent(chat, "prompt")]
        return f"<analysis>\n{missing[0] if missing else 'Nothing.'}\n</analysis>"

    def edit(self, chat):
        return edits_reply(*(("", line) for line in sent(chat, "analysis").splitlines()))

    def audit(self, chat):
        verdict = "row-specific" if "special case" in sent(chat, "edit") else "categorical"
        return f"<reason>As it reads.</reason>\n<verdict>{verdict}</verdict>"

    def say(self, *analyses):
        """The diagnoses of the first iterations, each of whose lines becomes an edit. The last one repeats."""
        turns = iter(analyses)
        self.diagnose = lambda chat: f"<analysis>\n{next(turns, analyses[-1])}\n</analysis>"

    def answer(self, chat):
        asked = re.findall(r"^<(\w+)>$", chat[0].content, re.M)
        stage = next((STAGES[name] for name in asked if name in STAGES), "task")
        self.requests.append((stage, "\n".join(turn.content for turn in chat)))
        return getattr(self, stage)(chat)

    def sent_to(self, *stages):
        return [text for stage, text in self.requests if stage in stages]

    def rows_in(self, *stages):
        return {f"r{number}" for text in self.sent_to(*stages) for number in re.findall(r"k(\d+)x", text)}

    def optimize(self, technique=(), **settings):
        options = {"type": "spp", "gates": "auto", **dict(technique)}
        return apo.optimize(technique=options, model=ScriptedModel(script=self.answer), **settings)

    @property
    def run_dir(self):
        return max((self.folder / "outputs").iterdir())

    def read(self, name):
        return (self.run_dir / name).read_text(encoding="utf-8-sig")


@pytest.fixture
def lab(project):
    made = Lab(project)
    made.write()
    return made


@pytest.fixture
def start(lab, cli):
    """Starts a run from the command line, with the lab's models behind a loopback server."""

    def answer(body):
        return lab.answer(tuple(apo.Message(turn["role"], turn["content"]) for turn in body["messages"]))

    with Server(answer) as server:
        yield lambda *settings: cli("technique=spp", *tickets.on(server), *settings)
