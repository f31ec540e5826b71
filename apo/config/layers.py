"""The user's own settings: the project file and the overrides, each put in one nested form and then stacked."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from apo.config.options import OBJECT, Typed, untyped
from apo.documents import read_document
from apo.errors import UsageError
from apo.plugin import Plugin

Plain = dict[str, Any]

_PACKAGE = Path(__file__).parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
ROLE_KEYS = ("model", "optimizer", "judge_model", "final_judge_model")
PLUGIN_KEYS = ("technique", "scorer", "judge", "metric", "runner", *ROLE_KEYS)
PRESET_KEYS = ("threshold", "budget")

_PATH_KEY = re.compile(r".*_(file|dir|suite)|config|history")
_SECRET_KEY = re.compile(r"(.*[_-])?(api[_-]?key|secret|password|authorization)|key|token", re.I)


@cache
def aliases() -> dict[str, dict[str, Any]]:
    """Other tools' names for settings. In what each stands for, `$` is the value."""
    return dict(yaml.safe_load((CONF / "aliases.yaml").read_bytes()))


def project_file(overrides: Mapping[str, Any]) -> Path | None:
    """The file that `project` names; without that key, apo.yaml if there is one."""
    if "project" not in overrides:
        return Path("apo.yaml") if Path("apo.yaml").is_file() else None
    return None if overrides["project"] in (None, "null") else Path(overrides["project"]).expanduser()


def read_project(path: Path | None) -> Plain:
    """Its paths are taken from its own folder."""
    if path is None:
        return {}
    document = read_document(path) or {}
    if not isinstance(document, dict):
        raise UsageError(f"{path}: expected settings, one `key: value` on each line.")
    return {"folder": str(path.parent), **_rooted(layer(document), path.parent)}


def layer(values: Mapping[str, Any]) -> Plain:
    """Nest dotted keys, resolve aliases, and spell each plugin as a mapping of `type` and options."""
    nested: Plain = {}
    for written, given in values.items():
        for key, value in aliases().get(written, {written: "$"}).items():
            head, *rest = str(key).split(".")
            value = given if value == "$" else value
            for name in reversed(rest):
                value = {name: value}
            nested = merge(nested, {head: _spelled_out(head, value) if not rest else value})
    for key in dotted_keys({key: nested[key] for key in (*ROLE_KEYS, "api_key") if key in nested}):
        if key.count(".") <= 1 and _SECRET_KEY.fullmatch(key.rpartition(".")[2]):
            raise UsageError(
                f"{key}: apo takes no key as a value, since settings are stored. Put it in an environment variable, "
                "and give that variable's name as model.api_key_env."
            )
    return nested


def stack(lower: Plain, upper: Plain) -> Plain:
    """`upper` over `lower`. Choosing another plugin or model drops the options of the one that it replaces."""
    kept = dict(lower)
    for key in PLUGIN_KEYS:
        old, new = lower.get(key), upper.get(key)
        if (
            old
            and new
            and "type" in new
            and (new["type"] != old.get("type", new["type"]) or OBJECT in new or _other_provider(old, new))
        ):
            kept[key] = {"params": old["params"]} if "params" in old else {}
        elif old and new and _other_provider(old, new):
            kept[key] = {name: old[name] for name in ("type", "params") if name in old}
    return merge(kept, upper)


def merge(lower: Plain, upper: Mapping[str, Any]) -> Plain:
    merged = dict(lower)
    for key, value in upper.items():
        both = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merge(merged[key], value) if both else value
    return merged


def dotted_keys(values: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in values.items():
        yield f"{prefix}{key}"
        if isinstance(value, Mapping):
            yield from dotted_keys(value, f"{prefix}{key}.")


def _other_provider(old: Plain, new: Plain) -> bool:
    """A key, an address and a price belong to the provider's model that they were given for."""
    return old.get("type") == "provider" and new.get("name", old.get("name")) != old.get("name")


def _spelled_out(key: str, value: Any) -> Any:
    if key not in (*PLUGIN_KEYS, *PRESET_KEYS) or value is None:
        return value
    if isinstance(value, Plugin):
        return {"type": value.type, OBJECT: value}
    if isinstance(value, Typed):
        value = untyped(value, key)
    if key == "judge" and isinstance(value, str) and "," in value:
        value = value.split(",")
    if key == "judge" and isinstance(value, list):
        return {"type": "all", "of": value}
    if isinstance(value, Mapping):
        named = "name" in value and key not in ROLE_KEYS and "type" not in value
        return {("type" if named and name == "name" else name): item for name, item in value.items()}
    if key in PRESET_KEYS and isinstance(value, int | float):
        return {"target" if key == "threshold" else "calls": value}
    if key in ROLE_KEYS and "/" in str(value):
        return {"type": "provider", "name": str(value)}
    return {"type": str(value)}


def _rooted(values: Plain, folder: Path) -> Plain:
    def root(key: str, value: Any) -> Any:
        if isinstance(value, dict) and key != "params":
            return _rooted(value, folder)
        return str(folder / Path(value).expanduser()) if isinstance(value, str) and _PATH_KEY.fullmatch(key) else value

    return {key: root(str(key), value) for key, value in values.items()}
