"""Markdown in which a user's or a model's text stays text."""

import re
import textwrap
from collections.abc import Iterable, Sequence


def page(*paragraphs: str) -> str:
    """Empty paragraphs are left out."""
    return "\n\n".join(paragraph.strip("\n") for paragraph in paragraphs if paragraph.strip()) + "\n"


def inline(value: object, longest: int = 400) -> str:
    text = " ".join(str(value).split())
    clipped = text if len(text) <= longest else f"{text[:longest]}…"
    return re.sub(r"[\\|<\[]", r"\\\g<0>", clipped)


def bullets(lines: Iterable[str]) -> str:
    return "\n".join("-" + textwrap.indent(line, "  ")[1:] for line in lines)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Empty if there are no rows. A float gets one decimal, and None a dash."""
    body = [[_cell(value) for value in row] for row in rows]
    lines = [[inline(name) for name in header], ["---"] * len(header), *body]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if body else ""


def _cell(value: object) -> str:
    if value is None:
        return "–"
    return f"{value:.1f}" if isinstance(value, float) else inline(value)
