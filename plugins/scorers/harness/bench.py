"""Running a candidate on cases, each in a workspace of its own."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import yaml

from apo import Call, Gateway, PromptFile, Reply, Spend, run_program, write_file

from ...runners.workspace import Tree, contents, plant, scratch, was_read, watch
from .agents import Agent, Launch
from .capture import MODIFIED, Capture, Content, content_of
from .cases import Case, request
from .config import Config
from .hooks import Stage
from .skills import MIRROR, PLUGINS, WORKSPACE

_MOST_OUTPUT = 32 << 20
_NOT_OUTPUT = {".git", ".claude", ".agents", ".work", PLUGINS, "__pycache__", "node_modules", ".venv"}
_NUMBERED = re.compile(r"[A-Za-z]+-\d+")
_SHARE_OF_THE_BUDGET, _LARGEST_SHARE, _USUAL_CAP = 0.2, 0.5, 100.0


@dataclass(frozen=True, kw_only=True)
class Bench:
    config: Config
    source: Path
    """The resolved path of eval.yaml."""
    root: Path
    prompt: PromptFile
    place: str
    """The prompt's path in the workspace."""
    tree: Tree
    agent: Agent
    width: int
    """How many agents run side by side."""
    judges_exit_code: bool

    def cap(self, dollars: float | None) -> float:
        """The most that one run may cost: eval.yaml's figure, if the budget leaves room for it."""
        stated = self.config.execution.max_budget_usd
        if dollars is None:
            return stated or _USUAL_CAP
        return min(stated, _LARGEST_SHARE * dollars) if stated else min(_USUAL_CAP, _SHARE_OF_THE_BUDGET * dollars)

    def run(self, trials: Sequence[tuple[str, Case]], gateway: Gateway, sample: str, stage: Stage) -> list[Reply]:
        """A reply for each trial, whose record is a Capture unless it is a fault."""
        groups: dict[object, tuple[str, dict[str, Case]]] = {}
        for text, case in trials:
            groups.setdefault(text if self.config.batch else (text, case.id), (text, {}))[1][case.id] = case
        runs = [(text, [cases[id] for id in sorted(cases)]) for text, cases in groups.values()]
        replies = self._perform(runs, gateway, sample, stage)
        by_trial: dict[tuple[str, str], Reply] = {}
        for (text, cases), reply in zip(runs, replies, strict=True):
            shares = self._shares(reply.record.get("files", {}), cases)
            by_trial |= {
                (text, id): replace(reply, record={**reply.record, "files": own}) for id, own in shares.items()
            }
        return [by_trial[text, case.id] for text, case in trials]

    def launch(self, base: Path, cases: Sequence[Case], env: Mapping[str, str]) -> Launch:
        folder = self.source.parent
        config_dir = base / MIRROR / folder.relative_to(self.root) if folder.is_relative_to(self.root) else folder
        fields = {} if self.config.batch else cases[0].fields
        return Launch(base / WORKSPACE, request(self.config, cases), config_dir, fields, env)

    def _perform(
        self, runs: Sequence[tuple[str, list[Case]]], gateway: Gateway, sample: str, stage: Stage
    ) -> list[Reply]:
        agent = replace(self.agent, cap=self.cap(gateway.budget.dollars))
        setting = self.config.model_dump(include={"execution", "outputs", "hooks"}) | {"exit": self.judges_exit_code}
        shared = [agent.identity(), setting, self.place, self.tree.digest(self.prompt, gateway.run_dir), sample]
        replies: list[Reply] = []
        with ExitStack() as stack:
            opened: list[Stage] = []

            def open_stage(_: object) -> None:
                """The `_all` hooks run only if some agent does, so a replay has no side effects."""
                if not opened:
                    opened.append(stage if self.config.batch else stack.enter_context(self._all(stage)))

            def send(text: str, cases: Sequence[Case]) -> Reply:
                return self._send(agent, text, cases, opened[0])

            while waiting := runs[len(replies) :]:
                usual = gateway.mean("task")
                # Nothing holds a cli runner to the cap, so its first run shows what one costs.
                unknown = not usual and self.config.runner.type == "cli" and not self.config.execution.max_budget_usd
                most = Spend(1, usual.tokens if usual else 0, max(agent.cap, usual.dollars if usual else 0))
                calls = [
                    Call(
                        "task",
                        [shared, text, self._identify(cases)],
                        partial(send, text, cases),
                        most,
                        announce=open_stage,
                    )
                    for text, cases in waiting[: 1 if unknown else self.width]
                ]
                replies += gateway.perform(calls)
        return replies

    def _identify(self, cases: Sequence[Case]) -> object:
        """Hooks can read all of a case's folder; the agent reads only what is visible."""
        hooked = self.config.hooks.before_each or self.config.hooks.after_each
        return [[case.id, contents((Tree({".": case.folder}) if hooked else case.visible).files())] for case in cases]

    @contextmanager
    def _all(self, stage: Stage, workspace: Path | None = None) -> Iterator[Stage]:
        hooks = self.config.hooks
        with scratch() as spare:
            stage = stage.told(AGENT_EVAL_WORKSPACE=workspace or spare)
            with stage.around("all", hooks.before_all, hooks.after_all, self.root, workspace or spare) as opened:
                yield opened

    def _send(self, agent: Agent, text: str, cases: Sequence[Case], stage: Stage) -> Reply:
        with scratch() as base:
            workspace, case, hooks = base / WORKSPACE, cases[0], self.config.hooks
            copied = self.tree.copy_to(base)
            planted = plant(text, self.prompt, copied, base, f"{WORKSPACE}/{self.place}")
            own = self._furnish(workspace, cases)
            agent.prepare(workspace)
            _commit(workspace)
            before = _stamps(workspace)
            if self.config.batch:
                scope = self._all(stage, workspace)
            else:
                told = stage.told(
                    CASE_ID=case.id,
                    CASE_WORKSPACE=workspace,
                    CASE_SOURCE_DIR=case.folder,
                    CASE_INPUT=workspace / case.input_name,
                )
                scope = told.around("each", hooks.before_each, hooks.after_each, workspace, workspace)
            with scope as stage:
                launch = self.launch(base, cases, stage.env)
                watch(planted)
                capture, fault = agent.run(launch)
                capture = replace(capture, read=was_read(planted), hook_outputs=stage.data)
            changed = [name for name, stamp in _stamps(workspace).items() if before.get(name) != stamp]
            paths = {self._name(name): workspace / name for name in changed}
            paths |= {
                name: workspace / name for name in own if self._name(name) == name and (workspace / name).is_file()
            }
            if sum(path.stat().st_size for path in paths.values()) > _MOST_OUTPUT:
                return capture.reply(fault=f"the agent left more than the limit of {_MOST_OUTPUT >> 20} MB of files")
            files = {name: content_of(path) for name, path in sorted(paths.items()) if not path.is_symlink()}
            files = {name: agent.redact(own, launch) if isinstance(own, str) else own for name, own in files.items()}
            capture = replace(capture, files=files)
            return capture.reply(fault=fault or self._fault(capture, agent.cap))

    def _fault(self, capture: Capture, cap: float) -> str | None:
        """A run that says nothing about the candidate, although the agent reported no fault."""
        if "max_budget" in (capture.stopped or "") and cap != self.cap(None):
            return f"the agent reached ${cap:g}, which is one run's share of budget.dollars. Raise that"
        produced = any(name != "output/metrics.json" and not name.startswith(MODIFIED) for name in capture.files)
        if capture.exit_code and not (capture.stopped or produced or self.judges_exit_code):
            said = (capture.stderr.strip() or capture.stdout.strip())[-500:]
            return f"the runner exited with code {capture.exit_code} and left no output: {said}"
        return None

    def _furnish(self, workspace: Path, cases: Sequence[Case]) -> list[str]:
        """Returns the names of the case's own files."""
        for output in self.config.outputs:
            if output.path:
                path = workspace / output.path
                (path.parent if path.suffix else path).mkdir(parents=True, exist_ok=True)
        if not self.config.batch:
            return list(cases[0].visible.copy_to(workspace))
        entries = [entry for case in cases for entry in case.entries]
        order = [{"case_id": case.id, "entry_count": len(case.entries)} for case in cases]
        for name, data in (("batch.yaml", entries), ("case_order.yaml", order)):
            write_file(workspace / name, yaml.safe_dump(data, allow_unicode=True))
        return []

    def _name(self, name: str) -> str:
        declared = any(output.path and Path(name).is_relative_to(output.path) for output in self.config.outputs)
        return name if declared else f"{MODIFIED}/{name}"

    def _shares(self, files: Mapping[str, Content], cases: Sequence[Case]) -> dict[str, Mapping[str, Content]]:
        """Each case's files. With no `batch_pattern`, they are dealt out in order, by a prefix such as RFE-001."""
        if not self.config.batch:
            return {cases[0].id: files}
        shares: dict[str, dict[str, Content]] = {case.id: {} for case in cases}
        owners = [case.id for case in cases for _ in case.entries]
        for output in self.config.outputs:
            names = [name for name in files if output.path and Path(name).is_relative_to(output.path)]
            found = sorted({_prefix(name) for name in names}, key=_naturally)
            for number, owner in enumerate(owners, 1):
                if pattern := output.batch_pattern:
                    prefix = re.compile(
                        "" if pattern == "*" else re.escape(pattern.format(n=number)) + r"(?!(?<=\d)\d)"
                    )
                    own = [name for name in names if prefix.match(Path(name).name)]
                else:
                    own = [name for name in names if _prefix(name) in found[number - 1 : number]]
                shares[owner] |= {name: files[name] for name in own}
        return dict(shares)


def _prefix(name: str) -> str:
    return numbered[0] if (numbered := _NUMBERED.match(Path(name).name)) else name


def _naturally(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)


def _stamps(workspace: Path) -> dict[str, tuple[int, int]]:
    """The size and time of each plain file. Symlinks are not followed, so none can bring in a file from outside."""
    stamps = {}
    for folder, folders, names in os.walk(workspace):
        folders[:] = set(folders) - _NOT_OUTPUT
        for path in (Path(folder, name) for name in names):
            if path.is_file() and not path.is_symlink():
                stamps[path.relative_to(workspace).as_posix()] = (path.stat().st_size, path.stat().st_mtime_ns)
    return stamps


def _commit(workspace: Path) -> None:
    """Agents take the git root for the project's root, and skills often look at `git diff`."""
    if git := shutil.which("git"):
        env = {"PATH": os.environ.get("PATH", ""), "GIT_CONFIG_NOSYSTEM": "1"}
        author = ["-c", "user.name=apo", "-c", "user.email=apo@localhost"]
        for words in (["init", "-q"], ["add", "-A"], [*author, "commit", "-q", "-m", "Start"]):
            if run_program([git, *words], timeout=300, cwd=workspace, env=env).failure:
                return
