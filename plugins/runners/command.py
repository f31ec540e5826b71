"""Optimizing the prompt of the user's own program."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field
from functools import partial
from pathlib import Path

from pydantic import NonNegativeFloat, PositiveFloat

from apo import (
    Call,
    Gateway,
    Job,
    Plugins,
    PromptFile,
    Reply,
    Runner,
    Secrets,
    Settings,
    Spend,
    UsageError,
    as_text,
    hookimpl,
    run_program,
    scratch,
)

from .command_line import CommandLine
from .workspace import Tree, plant, private, unread, was_read, watch


class Command(Runner):
    """Runs your own program on each row, in a copy of the project that holds the candidate. It prints the answer."""

    type = "command"

    command: str | list[str] = ""
    """The program and its arguments. It gets the input on standard input, or as {input} or {FIELD}."""
    copy: list[str] = field(default_factory=lambda: ["."])
    """The files and folders of the project that the program needs."""
    timeout: PositiveFloat = 600.0
    """Seconds that one row may take."""
    dollars: NonNegativeFloat | None = None
    """The most that the program spends on one row. Each run is counted at that, and `budget.dollars` needs it."""

    def fit(self, settings: Settings) -> Runner:
        line = CommandLine.of(self.command, "runner.command")
        line.refuse_shell(line.placeholders - {"prompt_file"}, "runner.command")
        root, prompt = settings.folder.resolve(), settings.read_prompt()
        for name in self.copy:
            if Path(name).is_absolute() or ".." in Path(name).parts or not (root / name).exists():
                raise UsageError(f"runner.copy: `{name}` is not a file or folder in {root}. Give a path from there.")
        hidden = private(settings, root, *_answer_files(settings))
        tree = Tree({name: root / name for name in self.copy}, hidden)
        tree.files()
        path = (prompt.path or Path("prompt.md")).resolve()
        place = path.relative_to(root).as_posix() if path.is_relative_to(root) else path.name
        return _Fitted(line=line, tree=tree, prompt=prompt, place=place, timeout=self.timeout, dollars=self.dollars)

    def run(self, jobs: Sequence[Job], gateway: Gateway, sample: str) -> list[Reply]:
        raise UsageError("runner=command runs only after `fit(settings)`, which finds the project.")


class _Fitted(Runner):
    type = Command.type

    line: CommandLine
    tree: Tree
    prompt: PromptFile
    place: str
    timeout: float
    dollars: float | None

    @property
    def label(self) -> str:
        return f"`{shlex.join(self.line.words)}`"

    @property
    def price(self) -> float | None:
        return self.dollars

    def run(self, jobs: Sequence[Job], gateway: Gateway, sample: str) -> list[Reply]:
        program = [self.type, self.line.identity(), self.place, self.tree.digest(self.prompt, gateway.run_dir)]
        most = Spend(1, 0, self.dollars or 0)
        calls = [Call("task", [program, job.prompt, job.input, sample], partial(self._send, job), most) for job in jobs]
        return gateway.perform(calls)

    def objection(self, jobs: Sequence[Job], gateway: Gateway) -> str | None:
        replies = (self.run([job], gateway, "probe")[0] for job in jobs)
        fix = "Have it open the file by a path from its working folder, or pass it {prompt_file}."
        return unread(replies, self.label, self.prompt, fix)

    def files(self) -> Mapping[str, Path]:
        return self.tree.besides(self.prompt)

    def preview(self, job: Job) -> str:
        return f"$ {shlex.join(self._argv(job, Path(self.place)))}\n[standard input]\n{as_text(job.input)}"

    def _argv(self, job: Job, prompt_file: Path) -> list[str]:
        fields = job.input if isinstance(job.input, Mapping) else {}
        values = {**fields, "input": job.input, "prompt_file": str(prompt_file)}
        return self.line.fill({name: as_text(value) for name, value in values.items()})

    def _send(self, job: Job) -> Reply:
        with scratch() as folder:
            planted = plant(job.prompt, self.prompt, self.tree.copy_to(folder), folder, self.place)
            watch(planted)
            argv = self._argv(job, folder / self.place)
            finished = run_program(argv, timeout=self.timeout, cwd=folder, stdin=as_text(job.input))
            finished = Secrets(public=as_text(job.input)).including(os.environ).hide_in(finished)
            if finished.failure:
                return Reply(fault=f"{self.label} {finished.failure}", dollars=self.dollars or 0)
            return Reply(
                finished.stdout.removesuffix("\n"), dollars=self.dollars or 0, record={"read": was_read(planted)}
            )


def _answer_files(settings: Settings) -> Iterator[Path]:
    """The examples, and what `apo mine` keeps beside them."""
    yield from settings.folder.glob("examples.*")
    for path in filter(None, (settings.examples_file or settings.folder / "examples.json", settings.test_file)):
        stem = path.stem.removesuffix(".mined")
        yield from (path, path.with_name(f"{stem}.mined.json"))
        yield from (path.with_name(stem + usual.suffix) for usual in settings.usual_examples_files if stem != path.stem)
        for state in path.parent.glob("*corpus.json"):
            with state.open("rb") as file:
                if b'"examples_file"' in file.read(100):  # and not a corpus of the program's own
                    yield state


@hookimpl
def apo_runners() -> Plugins:
    return [Command]
