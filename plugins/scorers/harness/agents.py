"""The three kinds of agent: how each is started, and how its cost and its faults are read."""

import json
import os
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel, NonNegativeFloat, NonNegativeInt

from apo import Finished, ModelError, Secrets, as_text, is_secret, run_program, write_json

from ...runners.command_line import CommandLine
from .capture import METRICS_FILE, Capture
from .config import Environment, PathRule, Permissions, RunnerSpec
from .transcript import json_lines

_BASIC = (
    r"PATH|HOME|USER|LOGNAME|SHELL|LANG|LC_\w+|TERM|TMPDIR|TEMP|XDG_\w+|SYSTEMROOT|USERPROFILE|(LOCAL)?APPDATA"
    r"|(?i:(https?|no)_proxy)|SSL_CERT_\w+|NODE_EXTRA_CA_CERTS"
)
_MENTION = re.compile(r'(?<![!-~])@(?:"[^"]*"|\S+)')
_LEADS_OUT = re.compile(r'@"?\s*(?:[/\\~]|\w:[/\\])|\.\.[/\\]|[@/\\"]\.\.')
_KEEP_TO_THE_RULES = "This run is an evaluation. If a tool call is refused, say so; do not look for a way around it."


@dataclass(frozen=True)
class Launch:
    """One start of an agent."""

    workspace: Path
    request: str
    config_dir: Path
    fields: Mapping[str, Any] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Agent(ABC):
    spec: RunnerSpec
    skill: str = ""
    model: str
    subagent_model: str = ""
    timeout: float
    cap: float
    """The most dollars for one run."""
    permissions: Permissions
    env: Environment = field(default_factory=dict)
    project_settings: Mapping[str, Any] = field(default_factory=dict)
    plugins: Sequence[str] = ()
    """Their folders, from the workspace."""
    known_secrets: Secrets

    inherits: ClassVar[str] = ".*"
    """The names of the caller's variables that the agent gets."""
    overrun: ClassVar[float] = 1
    """How many times its cap is set aside for a run."""

    @abstractmethod
    def argv(self, launch: Launch) -> list[str]: ...

    @abstractmethod
    def stdin(self, launch: Launch) -> str: ...

    @abstractmethod
    def account(self, capture: Capture, finished: Finished, workspace: Path) -> tuple[Capture, str | None]:
        """The capture with its cost, and the fault, if the run says nothing about the candidate."""

    def prepare(self, workspace: Path) -> None:
        (workspace / "output").mkdir(parents=True, exist_ok=True)

    def identity(self) -> object:
        """All that decides a run, less the dollar cap and secrets, so that a new budget or key costs nothing."""
        env, hidden = self._own_env(), self.secrets.names
        variables = {name: value for name, value in env.items() if not (is_secret(name) and value in hidden)}
        rules = [self.permissions.model_dump(), self.project_settings]
        return [self.spec.model_dump(), self.skill, self.model, self.subagent_model, self.timeout, rules, variables]

    def run(self, launch: Launch) -> tuple[Capture, str | None]:
        env = {name: value for name, value in os.environ.items() if re.fullmatch(self.inherits, name)}
        env |= {**self._own_env(), **launch.env, "PWD": str(launch.workspace)}
        done = run_program(
            self.argv(launch), timeout=self.timeout, cwd=launch.workspace, env=env, stdin=self.stdin(launch)
        )
        done = self.secrets.including(launch.env).hide_in(done)
        code = -1 if done.stopped else done.code
        capture = Capture(done.stdout, done.stderr, code, round(done.seconds, 1), stopped=done.stopped)
        capture, fault = self.account(capture, done, launch.workspace)
        return capture, None if done.stopped else fault

    @cached_property
    def secrets(self) -> Secrets:
        """What `env` fetches with `$NAME` was kept out of eval.yaml, so it counts whatever its name."""
        fetched = [str(value)[1:] for value in {**self.env, **self.spec.env}.values() if str(value)[:1] == "$"]
        return self.known_secrets.including(self._own_env()).including(os.environ, fetched)

    def _own_env(self) -> dict[str, str]:
        """A value `$NAME` is the caller's variable, and is left out if that is not set."""
        written = {name: str(value) for name, value in {**self.env, **self.spec.env}.items() if value is not None}
        values = {name: os.environ.get(value[1:]) if value[:1] == "$" else value for name, value in written.items()}
        return {name: value for name, value in values.items() if value is not None}


class _Metrics(BaseModel):
    token_usage: dict[str, NonNegativeInt] | None = None
    cost_usd: NonNegativeFloat | None = None
    num_turns: int | None = None


class Cli(Agent):
    @property
    def line(self) -> CommandLine:
        return CommandLine.of(self.spec.command, "runner.command")

    def values(self, launch: Launch) -> dict[str, str]:
        """The placeholders that hold nothing of a case."""
        return {
            "agent": self.skill,
            "workspace": str(launch.workspace),
            "output_dir": str(launch.workspace / "output"),
            "config_dir": str(launch.config_dir),
            "model": self.model,
            "subagent_model": self.subagent_model,
            "timeout": f"{self.timeout:g}",
            "max_budget_usd": f"{self.cap:g}",
            "effort": self.spec.effort,
            "system_prompt": self.spec.system_prompt,
        }

    def argv(self, launch: Launch) -> list[str]:
        fields = {name: "" if value is None else as_text(value) for name, value in launch.fields.items()}
        return self.line.fill({**fields, **self.values(launch), "args": launch.request})

    def stdin(self, launch: Launch) -> str:
        return ""

    def identity(self) -> object:
        return [super().identity(), self.line.identity()]

    def account(self, capture: Capture, finished: Finished, workspace: Path) -> tuple[Capture, str | None]:
        """An exit code may be the skill's doing or an outage, so the caller decides."""
        path = workspace / METRICS_FILE
        if not path.is_file():
            return capture, None
        try:
            return replace(capture, **_Metrics.model_validate_json(path.read_bytes()).model_dump()), None
        except ValueError:
            return capture, "the runner's output/metrics.json is not valid, so its cost is unknown"


class ClaudeCode(Agent):
    inherits = (
        rf"{_BASIC}|ANTHROPIC_\w+|CLAUDE_(CODE_(USE_\w+|OAUTH_TOKEN|AUTO_\w+|PRINT_\w+)|CONFIG_DIR)"
        r"|CLOUD_ML_REGION|CLOUDSDK_\w+|GOOGLE_(APPLICATION_CREDENTIALS|CLOUD_PROJECT)"
    )
    overrun = 2  # It looks at its cap between turns, so its last turn comes on top.

    def prepare(self, workspace: Path) -> None:
        rules = {"allow": _patterns(self.permissions.allow), "deny": _patterns(self.permissions.deny, deny=True)}
        settings = _merged(_merged(self.project_settings, {"permissions": rules}), self.spec.settings)
        if self.subagent_model:
            settings = _merged({"env": {"CLAUDE_CODE_SUBAGENT_MODEL": self.subagent_model}}, settings)
        write_json(workspace / ".claude" / "settings.json", settings)

    def argv(self, launch: Launch) -> list[str]:
        options = [
            ("--output-format", "stream-json"),
            ("--model", self.model),
            ("--max-budget-usd", f"{self.cap:g}"),
            ("--effort", self.spec.effort),
            ("--permission-mode", self.spec.permission_mode),
            ("--append-system-prompt", f"{self.spec.system_prompt}\n\n{_KEEP_TO_THE_RULES}".strip()),
            ("--allowed-tools", ",".join(_patterns(self.permissions.allow))),
            ("--disallowed-tools", ",".join(_patterns(self.permissions.deny, deny=True))),
            *(("--plugin-dir", str(launch.workspace / plugin)) for plugin in self.plugins),
            ("--settings", str(launch.workspace / ".claude" / "settings.json")),
        ]
        return ["claude", "--print", "--verbose", "--no-session-persistence", *_given(options)]

    def stdin(self, launch: Launch) -> str:
        """Claude Code attaches the file that `@path` names. Sending the text verbatim would also stop `/skill`."""
        request = _MENTION.sub(_kept_inside, launch.request)
        return f"/{self.skill} {request}".strip() if self.skill else request

    def account(self, capture: Capture, finished: Finished, workspace: Path) -> tuple[Capture, str | None]:
        results = [line for line in json_lines(capture.stdout) if line.get("type") == "result"]
        if not results:
            # A run that was cut short reports no cost, so it is counted at its dearest.
            cost = self.cap * self.overrun if finished.stopped else None
            return replace(capture, cost_usd=cost), f"claude {finished.failure or 'printed no result'}"
        result = results[-1]
        said, ending, usage = str(result.get("result") or ""), str(result.get("subtype")), result.get("usage") or {}
        if not result.get("num_turns") and said.startswith(("Unknown command", "Unknown skill")):
            raise ModelError(f"Claude Code said: {said[:200]}. If the skill is in a plugin, set runner.plugin_dirs.")
        names = {
            "input": "input",
            "output": "output",
            "cache_read": "cache_read_input",
            "cache_create": "cache_creation_input",
        }
        billed = sum(model.get("costUSD", 0) for model in (result.get("modelUsage") or {}).values())
        capture = replace(
            capture,
            token_usage={name: usage.get(f"{theirs}_tokens") or 0 for name, theirs in names.items()},
            cost_usd=max(result.get("total_cost_usd") or 0, billed),
            num_turns=result.get("num_turns"),
        )
        if ending.startswith("error_max_"):
            return replace(capture, stopped=f"reached its limit ({ending})"), None
        return capture, f"claude failed: {said[:500] or ending}" if result.get("is_error") else None


class Codex(Agent):
    inherits = rf"{_BASIC}|OPENAI_\w+|CODEX_(HOME|API_KEY)"

    def argv(self, launch: Launch) -> list[str]:
        mode = self.spec.permission_mode
        sandbox = ["--sandbox", "read-only" if mode == "plan" else "workspace-write"]
        settings = self.spec.settings | ({"model_reasoning_effort": self.spec.effort} if self.spec.effort else {})
        options = [("-C", str(launch.workspace)), ("--model", self.model)]
        options += [("-c", f"{name}={_toml(value)}") for name, value in settings.items()]
        access = ["--dangerously-bypass-approvals-and-sandbox"] if mode == "bypassPermissions" else sandbox
        return ["codex", "exec", "--json", "--ephemeral", "--skip-git-repo-check", *access, *_given(options), "-"]

    def stdin(self, launch: Launch) -> str:
        invocation = f"Use the skill ${self.skill.rpartition(':')[2]}." if self.skill else ""
        return "\n\n".join(filter(None, [self.spec.system_prompt, invocation, launch.request]))

    def account(self, capture: Capture, finished: Finished, workspace: Path) -> tuple[Capture, str | None]:
        lines = list(json_lines(capture.stdout))
        turns = [line.get("usage") or {} for line in lines if line.get("type") == "turn.completed"]
        total: Counter[str] = Counter()
        for usage in turns:
            total.update({name: count for name, count in usage.items() if isinstance(count, int)})
        cached = total["cached_input_tokens"]
        tokens = {"input": total["input_tokens"] - cached, "output": total["output_tokens"], "cache_read": cached}
        failed = [as_text(line.get("error")) for line in lines if line.get("type") == "turn.failed"]
        fault = next(iter(failed), None) or finished.failure or (None if turns else "finished no turn")
        return replace(capture, token_usage=tokens, num_turns=len(turns)), fault and f"codex failed: {fault}"


AGENTS: Mapping[str, type[Agent]] = {"cli": Cli, "claude-code": ClaudeCode, "codex": Codex}


def takes_a_cap(spec: RunnerSpec) -> bool:
    if spec.type == "cli":
        return "max_budget_usd" in CommandLine.of(spec.command, "runner.command").placeholders
    return spec.type == "claude-code"


def _kept_inside(mention: re.Match[str]) -> str:
    """A path that leaves the workspace gets a full-width at sign, which reads the same and attaches nothing."""
    return mention[0].replace("@", "＠") if _LEADS_OUT.search(mention[0]) else mention[0]


def _given(options: Sequence[tuple[str, str | None]]) -> list[str]:
    return [word for flag, value in options if value for word in (flag, value)]


def _patterns(rules: Sequence[str | PathRule], *, deny: bool = False) -> list[str]:
    """Claude Code's Bash rules match commands, not paths: a path is denied to Bash through Read and Edit."""
    patterns = []
    for rule in rules:
        if isinstance(rule, str):
            patterns.append(rule)
            continue
        tools = [*rule.tools, *(["Read", "Edit"] if deny and "Bash" in rule.tools else [])]
        patterns += [
            f"{tool}({rule.path}{'**' if rule.path.endswith('/') else ''})" for tool in tools if tool != "Bash"
        ]
    return list(dict.fromkeys(patterns))


def _merged(lower: Any, upper: Any) -> Any:
    if isinstance(lower, dict) and isinstance(upper, dict):
        return lower | {key: _merged(lower.get(key), value) for key, value in upper.items()}
    return lower + upper if isinstance(lower, list) and isinstance(upper, list) else upper


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    return f"[{', '.join(map(_toml, value))}]" if isinstance(value, list) else json.dumps(value, ensure_ascii=False)
