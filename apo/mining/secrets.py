"""Removing secrets, by the detectors of detect-secrets.

Only their patterns are used. The library's scanners may send a secret to its issuer to verify it, and they report a
part of a secret, such as a private key's first line, where all of it has to go.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
from detect_secrets.plugins import keyword
from detect_secrets.plugins.base import RegexBasedDetector
from detect_secrets.plugins.high_entropy_strings import Base64HighEntropyString
from detect_secrets.plugins.ip_public import IPPublicDetector

REDACTED = "[REDACTED]"

Span = tuple[int, int]

_KEY_BLOCK = re.compile(
    r"BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY.*?(?:END [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?|\Z)"
    r"|PuTTY-User-Key-File-\d.*?(?:Private-MAC: *\w*|\Z)",
    re.S,
)
# Credentials that the library's list lacks, and those that only their place gives away.
_OTHERS = (
    r"\b((?:sk-|[sr]k_test_|github_pat_|hf_|npm_|AIza|gsk_|xai-)(?=[\w-]*[\dA-Z])[\w-]{20,})",
    r"(?i)(?:token|[_-]key)['\"]?\s*[:=]\s*['\"]?([\w.+/=~-]{16,})",
    r"(?i)\b(?:bearer|basic|token|key)(?: is)? +(?=\S*\d)([\w.+/=~-]{16,})",
    r"(?i)(?:--password[ =]|\bpassword (?:is )?(?=\S*\d))(\S+)",
    r"://[^\s:/@]*:([^\s/]+)@",
)
_SECRET_NAME = re.compile(rf"(?:{'|'.join(keyword.DENYLIST)}|token|api-key|authorization)$", re.I)
_WORD = re.compile(r"[\w+/.-]+=*", re.A)
_BASE64 = re.compile(r"[\w+/-]{24,}", re.A)
_PLAIN_WORD = re.compile(r".{,5}|[A-Z]?[a-z]{,11}", re.S)
_DEEPEST = 32
_WINDOW, _OVERLAP = 1000, 300  # some patterns take quadratic time, so a long text is read in pieces


def redacted(data: Any) -> Any:
    """JSON data with each secret replaced, also where it is repeated with nothing around it to give it away."""
    found: set[str] = set()

    def without_secrets(text: str, name: str) -> str:
        spans = [(0, len(text))] if _SECRET_NAME.search(name) else list(_spans(text))
        found.update(text[start:end] for start, end in spans)
        return _blanked(text, spans)

    def without_echoes(text: str, name: str) -> str:
        for secret in echoes:
            text = text.replace(secret, REDACTED)
        return text.encode(errors="replace").decode()

    cleaned = map_texts(data, without_secrets)
    echoes = sorted((secret for secret in found if not _PLAIN_WORD.fullmatch(secret)), key=len, reverse=True)
    return map_texts(cleaned, without_echoes)


def map_texts(data: Any, change: Callable[[str, str], str], name: str = "", depth: int = 0) -> Any:
    """JSON data with each text, keys too, put through `change`, which is also given the name that it stands under."""
    if depth > _DEEPEST:
        return "…"
    if isinstance(data, dict):
        return {change(key, ""): map_texts(value, change, key, depth + 1) for key, value in data.items()}
    if isinstance(data, list):
        return [map_texts(item, change, name, depth + 1) for item in data]
    return change(data, name) if isinstance(data, str) else data


def _spans(text: str) -> Iterator[Span]:
    yield from (match.span() for match in _KEY_BLOCK.finditer(text))
    entropy = Base64HighEntropyString()
    for match in _BASE64.finditer(text):
        if re.search(r"\d", match[0]) and entropy.calculate_shannon_entropy(match[0]) > entropy.entropy_limit:
            yield match.span()
    lines = text.replace("\n", "\v")  # the library's patterns end a value at this character alone
    for start in range(0, max(1, len(text) - _OVERLAP), _WINDOW - _OVERLAP):
        for pattern, group in _patterns().items():
            for match in pattern.finditer(lines, start, start + _WINDOW):
                begin, end = match.span(group)
                yield begin, end
                if group:  # an unquoted value runs to the end of its line, but its first word is what gets repeated
                    yield begin, begin + len(match[group].partition(" ")[0])


def _blanked(text: str, spans: list[Span]) -> str:
    """A word that a span touches goes whole."""
    if not spans:
        return text
    marks = bytearray(len(text))
    for start, end in spans:
        marks[start:end] = b"x" * (end - start)
    for word in _WORD.finditer(text):
        if any(marks[word.start() : word.end()]):
            marks[word.start() : word.end()] = b"x" * len(word[0])
    return "".join(REDACTED if run[1] else text[run.start() : run.end()] for run in re.finditer(b"(x+)|\0+", marks))


@cache
def _patterns() -> dict[re.Pattern[str], int]:
    """Each with the number of the group that is the secret."""
    kinds: dict[str, Any] = get_mapping_from_secret_type_to_class()
    detectors = [kind() for kind in kinds.values() if kind is not IPPublicDetector]
    listed = [pattern for one in detectors if isinstance(one, RegexBasedDetector) for pattern in one.denylist]
    return {
        **dict.fromkeys(listed, 0),
        **dict.fromkeys(map(re.compile, _OTHERS), 1),
        **keyword.QUOTES_REQUIRED_DENYLIST_REGEX_TO_GROUP,
        **keyword.CONFIG_DENYLIST_REGEX_TO_GROUP,
    }
