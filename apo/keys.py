"""Keeping API keys out of what a run stores: its settings, and what a failing program says."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from apo.errors import UsageError

_NAME = re.compile(r"(.*[_-])?(api[_-]?key|(access|secret)[_-]key|secret|password|authorization)", re.I)
_VARIABLE = re.compile(rf"{_NAME.pattern}|.*_(key|token)", re.I)
_SHAPE = re.compile(
    r"\b(sk-|gsk_|xai-|hf_|AIza)(?=[\w-]*\d)[\w-]{20,}"
    r"|\bBearer +[\w.+/=~-]{16,}"
    r"|--(api[_-]?key|password)[ =]+[\w.+/=~-]{8,}"
    r"|://[^\s:/@]*:[^\s/@]+@"
)
_SHORTEST = 12  # a shorter value, such as EMPTY or ollama, is a word that other text may hold


def refuse_keys(settings: Mapping[str, Any]) -> None:
    """Raise UsageError if a value is a key, by its name, its shape, or a variable that holds the same."""
    for place, text in _texts(settings, ""):
        name = place.rpartition(".")[2]
        named = _NAME.fullmatch(name) or (name in ("key", "token") and place.count(".") == 1)
        if named or _SHAPE.search(text) or without_keys(text) != text:
            raise UsageError(
                f"{place}: apo takes no key or password as a value, since settings are stored. Put it in an "
                "environment variable: a program inherits it, and a model takes its name as api_key_env."
            )


def without_keys(text: str) -> str:
    """`text` with the value of each environment variable that is named like a key blanked."""
    for name, value in os.environ.items():
        is_key = _VARIABLE.fullmatch(name) and len(value) >= _SHORTEST and not value.startswith("/")  # a key's file
        if is_key:
            text = text.replace(value, "[secret]")
    return text


def _texts(value: Any, place: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _texts(item, f"{place}.{name}" if place else name)
    elif isinstance(value, list | tuple):
        yield place, " ".join(item for item in value if isinstance(item, str))  # a command's words
        yield from _texts({at: item for at, item in enumerate(value) if not isinstance(item, str)}, place)
    elif isinstance(value, str):
        yield place, value
