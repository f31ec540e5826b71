"""The shell commands that eval.yaml runs around an agent. They learn of a case through variables alone."""

import json
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from apo import ModelError, Secrets, UsageError, read_document, run_program

from .config import Hook

_HANDED_ON = ("env", "data")
log = logging.getLogger("apo")


@dataclass(frozen=True)
class Stage:
    """What hooks are told, and what earlier hooks have handed on in .hook-outputs.yaml."""

    secrets: Secrets
    variables: Mapping[str, str] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    """For the agent."""
    data: Mapping[str, Any] = field(default_factory=dict)
    """For the judges."""

    def told(self, **variables: object) -> "Stage":
        return replace(self, variables={**self.variables, **{name: str(value) for name, value in variables.items()}})

    def run(self, phase: str, hooks: Sequence[Hook], cwd: Path) -> None:
        """A hook that fails stops the run, unless it says `on_failure: continue` or comes after the agent."""
        env = {**os.environ, **self.variables, **self.env}
        for hook in hooks:
            if hook.condition and run_program(["bash", "-c", hook.condition], timeout=30, cwd=cwd, env=env).failure:
                continue
            done = run_program(["bash", "-c", hook.command], timeout=hook.timeout, cwd=cwd, env=env, keep_children=True)
            if failure := self.secrets.hide_in(done).failure:
                message = f"The {phase} hook `{hook.description or hook.command.strip()[:60]}` {failure}"
                if hook.on_failure == "fail" and phase.startswith("before"):
                    raise ModelError(message)
                log.warning("%s", message)

    @contextmanager
    def around(
        self, scope: str, before: Sequence[Hook], after: Sequence[Hook], cwd: Path, outbox: Path
    ) -> Iterator["Stage"]:
        """Run `before`, yield the stage with what those left in `outbox`, and run `after` whatever happens."""
        stage = self
        try:
            self.run(f"before_{scope}", before, cwd)
            for path in outbox.glob(".hook-outputs.*"):
                left = read_document(path) or {}
                path.unlink()
                if not isinstance(left, dict) or not all(isinstance(left.get(key) or {}, dict) for key in _HANDED_ON):
                    raise UsageError(f"{path.name} of a before_{scope} hook: write `env` and `data`, each a mapping.")
                env = {name: str(value) for name, value in (left.get("env") or {}).items()}
                secrets = stage.secrets.including(env)
                data = json.loads(secrets.hide(json.dumps(left.get("data") or {}, default=str)))
                stage = replace(stage, secrets=secrets, env={**stage.env, **env}, data={**stage.data, **data})
            yield stage
        finally:
            stage.run(f"after_{scope}", after, cwd)
