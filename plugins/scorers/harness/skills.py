"""Finding the file under test, and what of the project an agent's workspace holds."""

import re
from collections.abc import Iterator
from pathlib import Path

from apo import UsageError, did_you_mean, read_document, read_text

from .config import Config

_INSTRUCTIONS = ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md")
_RESOURCES = ("scripts", "skills", ".context", ".agents", *_INSTRUCTIONS)
_PLUGIN_PARTS = (".claude-plugin", "commands", "agents", "hooks", "scripts")
_NAME = re.compile(r"\A---\n(?:(?!---).*\n)*?name: *[\"']?([^\"'\n]+)")

WORKSPACE, MIRROR, PLUGINS = "workspace", "project", ".staged-plugins"


def find_skill(config: Config, root: Path) -> Path | None:
    """By its folder's name, or else by the name in its front matter."""
    name = config.target.rpartition(":")[2]
    files = [folder / "SKILL.md" for folder in _skill_folders(config, root)]
    by_folder = (file for file in files if file.parent.name in (config.target, name))
    by_front_matter = (file for file in files if (own := _NAME.match(read_text(file))) and own[1].strip() == name)
    return next(by_folder, None) or next(by_front_matter, None)


def file_under_test(config: Config, root: Path, source: Path) -> Path:
    """The skill, or else the instruction file. To a cli runner, a skill's name may be no more than a label."""
    if config.target and (skill := find_skill(config, root)):
        return skill
    names = reversed(_INSTRUCTIONS) if config.runner.type == "codex" else _INSTRUCTIONS
    instructions = next((root / name for name in names if (root / name).is_file()), None)
    if instructions and (not config.target or config.runner.type == "cli"):
        return instructions
    if not config.target:
        raise UsageError(f"{source} names no skill, and {root} has no CLAUDE.md or AGENTS.md. Give prompt_file=FILE.")
    known = [folder.name for folder in _skill_folders(config, root)]
    raise UsageError(
        f"{source}: there is no skill `{config.target}` in .claude/skills, skills or a plugin of {root}. "
        f"Give prompt_file=FILE, or {did_you_mean(config.target, known)}"
    )


def mounts(config: Config, root: Path, prompt: Path, *, mirror: bool) -> dict[str, Path]:
    """Where each part of the project goes: in the workspace or, for `{config_dir}`, in a mirror beside it."""
    own = [root / name for name in _RESOURCES] + [path for path in root.glob(".claude/*") if path.is_dir()]
    if config.runner.workspace_mode == "repo":
        own = [root]
    elif prompt.is_relative_to(root) and prompt.parent not in (root, root / ".claude"):
        own.append(prompt.parent)
    places = {path.relative_to(root).as_posix(): path for path in own}
    if config.runner.type == "codex":
        places |= {f".agents/skills/{folder.name}": folder for folder in reversed([*_skill_folders(config, root)])}
    else:
        for plugin in plugin_dirs(config, root):
            parts = [*(plugin / name for name in _PLUGIN_PARTS), *_skill_roots(plugin)]
            places |= {f"{PLUGINS}/{plugin.name}/{part.relative_to(plugin).as_posix()}": part for part in parts}
    return {f"{WORKSPACE}/{place}": path for place, path in places.items()} | ({MIRROR: root} if mirror else {})


def plugin_dirs(config: Config, root: Path) -> list[Path]:
    folders = [(root / Path(name).expanduser()).resolve() for name in config.runner.plugin_dirs]
    for folder in folders:
        if not folder.is_dir() or sum(other.name == folder.name for other in folders) > 1:
            raise UsageError(f"runner.plugin_dirs: {folder} must be a folder, and the only one with its name.")
    return folders


def _skill_folders(config: Config, root: Path) -> Iterator[Path]:
    roots = [root / ".claude/skills", root / ".agents/skills", root / "skills", *_skill_roots(root)]
    from_plugins = [skills for plugin in plugin_dirs(config, root) for skills in _skill_roots(plugin)]
    for skills in dict.fromkeys(from_plugins + roots if ":" in config.target else roots + from_plugins):
        yield from (file.parent for file in sorted(skills.glob("*/SKILL.md")))


def _skill_roots(plugin: Path) -> list[Path]:
    manifest = plugin / ".claude-plugin" / "plugin.json"
    document = read_document(manifest) if manifest.is_file() else {}
    named = (document.get("skills") if isinstance(document, dict) else None) or "skills"
    roots = [plugin / str(name) for name in (named if isinstance(named, list) else [named])]
    if not all(path.is_relative_to(plugin) and ".." not in path.relative_to(plugin).parts for path in roots):
        raise UsageError(f"{manifest}, at `skills`: give folders inside the plugin.")
    return roots
