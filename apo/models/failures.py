"""What a model's error means: for one attempt, for one row, or for the run."""

import re
from collections.abc import Iterable
from enum import Enum, auto
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dspy import LMError

# Servers agree on no code for these, so their words decide.
_TOO_LONG = re.compile(
    r"context.(length|size|window)|(prompt|input|request) (is )?too (long|large)|maximum model length"
    r"|exceeds the maximum number of tokens|reduce the length",
    re.I,
)
_FILTERED = re.compile(r"content.?(filter|policy|management|exists risk)|usage polic|moderation|flagged|safety", re.I)
_NO_CREDIT = re.compile(r"credit balance|insufficient.(quota|balance|credit|funds)", re.I)
_BAD_SETUP = re.compile(
    r"unsupported|not support|unrecognized|unexpected field|unknown (param|field|name)|api.key|\bmodel\b", re.I
)
_ADVICE = re.compile(r"\n\s+(?:To fix|credential came from)")  # DSPy's own, about its Python API


class Failure(Enum):
    PASSING = auto()
    RATE_LIMITED = auto()
    UNREACHABLE = auto()
    TOO_LONG = auto()
    FILTERED = auto()
    REJECTED = auto()
    """The request was refused for a reason that may or may not be the row's own."""
    MISCONFIGURED = auto()
    """It was refused in words that point at the settings."""
    FATAL = auto()


def diagnose(error: "LMError", params: Iterable[str]) -> tuple[Failure, str]:
    """The kind of failure, and its cause in the server's words. `params` names the settings that were sent."""
    said = " ".join(_ADVICE.split(error.message)[0].split()) or type(error).__name__
    kind = _kind(error, f"{said} {error.provider_code}", params)
    if error.status == 404:
        said += " (Check the model's name, and its url: most end in /v1.)"
    return kind, f"HTTP {error.status}: {said}" if error.status else said


def _kind(error: "LMError", said: str, params: Iterable[str]) -> Failure:
    import dspy

    status = error.status or 0
    if isinstance(error, dspy.LMBillingError | dspy.LMUnsupportedModelError) or _NO_CREDIT.search(said):
        return Failure.FATAL
    if isinstance(error, dspy.LMRateLimitError) or status == 529:
        return Failure.RATE_LIMITED
    if (
        isinstance(error, dspy.ContextWindowExceededError)
        or status == 413
        or (status in (400, 422) and _TOO_LONG.search(said))
    ):
        return Failure.TOO_LONG
    if status in (400, 403, 422) and _FILTERED.search(said):
        return Failure.FILTERED
    if isinstance(error, dspy.LMAuthError) or 300 <= status < 400 or status in (404, 405, 407, 410, 501):
        return Failure.FATAL
    if isinstance(error, dspy.LMInvalidRequestError) and status != 409:
        about_setup = _BAD_SETUP.search(said) or any(re.search(rf"\b{name}\b", said) for name in params)
        return Failure.MISCONFIGURED if about_setup else Failure.REJECTED
    if isinstance(error, dspy.LMTransportError):
        return Failure.UNREACHABLE if error.message.startswith("cannot reach") else Failure.PASSING
    return Failure.PASSING if isinstance(error, dspy.LMProviderError) else Failure.FATAL
