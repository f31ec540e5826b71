"""Why an eval that loads must not run here. A dry run only warns of these."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from apo import Model, UsageError

from .config import Config
from .judges import EvalJudge


def of_judges(asking: Sequence[EvalJudge], models: Mapping[str, Model]) -> Iterator[str]:
    fix = "Name a judge with judge_model=…, or leave these judges out with --no-llm-judges."
    if lacking := [judge.name for judge in asking if judge.name not in models]:
        yield f"No model that apo knows is named for {', '.join(lacking)}. {fix}"
    for model in {model.label: model for model in models.values()}.values():
        try:
            model.check()
        except UsageError as error:
            yield f"The judge {model.label} cannot be called: {error} {fix}"


def of_agents(config: Config, path: Path, judges: Sequence[EvalJudge], *, skip_interception: bool) -> Iterator[str]:
    kinds = {config.runner.type, *(judge.spec.agent.runner.type for judge in judges if judge.spec.agent)}
    for kind, program in (("claude-code", "claude"), ("codex", "codex")):
        if kind in kinds and not shutil.which(program):
            yield f"{path} needs the {kind} runner, and `{program}` is not on the PATH. Install it."
    if config.inputs.tools and config.runner.type != "cli" and not skip_interception:
        yield (
            f"{path}, at `inputs.tools`: apo does not intercept tool calls, so the agent could reach what these rules "
            "guard. To run all the same, with the tools that they name denied, "
            "add scorer=harness scorer.skip_interception=true."
        )
    personal = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude", "skills", config.target, "SKILL.md")
    if config.runner.type == "claude-code" and config.target and personal.is_file():
        yield f"Claude Code would read {personal} in place of the candidate. Move that skill away while apo runs."
