"""What the back ends behind a URL share: their key, and DSPy's clients held to a deadline and a size."""

import json
import logging
import os
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import urlsplit

from apo import Model, ModelError, UsageError

if TYPE_CHECKING:
    from dspy.lm15 import Request, Response

_BODY_LIMIT = 16 << 20
_CONNECT_SECONDS = 10.0
_LEAST_THINKING = 1024  # tokens that Anthropic takes as a thinking budget
_NO_KEY = "apo-sends-no-key"  # DSPy insists on a key, so it is given this one, which the transport takes out
_URL = r"https?://([\w.-]+|\[[\da-fA-F:.]+\])(:\d{1,5})?(/[^\s?#]*)?"
_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|0\.0\.0\.0|::1")

log = logging.getLogger("apo")


class HttpModel(Model):
    name: str = ""
    """The model's name."""
    url: str | None = None
    """The API's base address, such as http://localhost:8000/v1."""
    api_key_env: str | None = None
    """The name of the environment variable that holds the key."""

    respelled: ClassVar[tuple[str, ...]] = ("max_tokens",)
    """The names of a token limit that are sent under the name that DSPy knows the server to take."""

    @property
    def label(self) -> str:
        return self.name or self.type

    def endpoint(self) -> Any:
        return [self._base_url(), self.name]

    def engine(self, run_dir: Path, concurrency: int) -> "HttpEngine":
        return HttpEngine(self, concurrency)

    def route(self) -> tuple[str, str]:
        """DSPy's name for the provider, and the provider's name for the model."""
        return "vllm", self.name  # the plainest dialect of the chat API

    def speaks_chat(self) -> bool:
        """Whether it takes OpenAI's chat API, so that `params` can be sent exactly as written."""
        return True

    def key_variable(self) -> str | None:
        return self.api_key_env

    def secrets(self) -> tuple[str, ...]:
        variable = self.key_variable() or ""
        key = os.environ.get(variable, "").strip() if variable.isascii() else ""
        return (key,) if key else ()

    def own_limit(self) -> int | None:
        """One in `extra_body` is what the server sees."""
        extra = self.params.get("extra_body", {})
        limits = [extra.get(name) for name in ("max_tokens", "max_completion_tokens", "max_output_tokens")]
        limits.append(extra.get("generationConfig", {}).get("maxOutputTokens"))
        return next(filter(None, limits), super().own_limit())

    def blank_request(self) -> "Request":
        if not self.speaks_chat():
            return super().blank_request()
        verbatim = {name: value for name, value in self.params.items() if name not in (*self.respelled, "extra_body")}
        verbatim |= self.params.get("extra_body", {})
        translated = {name: value for name, value in self.params.items() if name != "tools"}
        return Model.blank_request(replace(self, params={**translated, "extra_body": verbatim}))

    def check(self) -> None:
        if not self.name:
            raise UsageError(f"`model={self.type}` needs `model.name=NAME`.")
        if self.url is not None and not re.fullmatch(_URL, self.url):
            raise UsageError(
                f"The url of {self.label} must look like http://localhost:8000/v1, with no password and no query. "
                "A key goes in an environment variable that `api_key_env` names."
            )
        if (variable := self.key_variable()) and not self.secrets():
            # What does not look like a variable's name may be the key itself.
            if not re.fullmatch(r"[A-Z]{1,12}|[A-Z0-9]{0,16}(_[A-Z0-9]{1,16})+", variable):
                raise UsageError(f"`api_key_env` of {self.label} must be the name of a set variable, not a key.")
            raise UsageError(f"{self.label} needs a key: set the environment variable {variable}.")
        if not all(key.isascii() and key.isprintable() for key in self.secrets()):
            raise UsageError(f"The key in {variable} holds a line break or a character outside ASCII.")
        super().check()

    def _base_url(self) -> str | None:
        return self.url and self.url.rstrip("/").removesuffix("/chat/completions")


class HttpEngine:
    """Its router sees no environment, so it can pick no endpoint, key or stored login by itself."""

    def __init__(self, model: HttpModel, concurrency: int) -> None:
        from dspy.lm15 import AnthropicLM, LMRouter, RouterConfig

        (provider, self._name), (url, _) = model.route(), model.endpoint()
        self._label, self._chat = model.label, model.speaks_chat()
        self._transport = _Transport(url, model.timeout, concurrency)
        config = RouterConfig(
            env={},
            api_keys={provider: next(iter(model.secrets()), _NO_KEY)},
            base_urls={provider: url} if url else None,
            transport=self._transport,
        )
        self._client = LMRouter(config).lm(f"{provider}:{self._name}")
        self._anthropic = isinstance(self._client, AnthropicLM)
        self._warned: set[str] = set()

    def complete(self, request: "Request") -> "Response":
        from dspy.lm15 import Config, ServerError

        request, config = replace(request, model=self._name), request.config
        if self._chat:
            sent = config.extensions or {}
            limit = None if "max_completion_tokens" in sent else config.max_tokens
            config = Config(max_tokens=limit, extensions=config.extensions)
        elif self._anthropic and config.reasoning and config.max_tokens:
            fields = self._thinking_within(config.max_tokens, request)
            config = replace(config, extensions=fields | (config.extensions or {}))
        elif own := (config.extensions or {}).get("generationConfig"):
            # Gemini keeps every setting here, the token limit too, and DSPy would replace them all.
            merged = self._translated(request).get("generationConfig", {}) | own
            config = replace(config, extensions={**(config.extensions or {}), "generationConfig": merged})
        response: Response = self._client.complete(replace(request, config=config))
        if self._chat and not (response.provider_data or {}).get("choices"):
            raise ServerError("the reply is not a chat completion")
        for change in response.adaptations:
            if change.action != "defaulted":
                self._warn(change.field, f"{change.action}: {change.reason}")
        return response

    def close(self) -> None:
        self._transport.pool.close()

    def _translated(self, request: "Request") -> Any:
        """The body that DSPy would send, without `extra_body`."""
        plain = replace(request, config=replace(request.config, extensions=None))
        return json.loads(self._client.build_request(plain, stream=False).body)

    def _thinking_within(self, limit: int, request: "Request") -> dict[str, Any]:
        """DSPy would add Anthropic's thinking budget to the limit, past what the run's budget has set aside."""
        thinking = self._translated(request).get("thinking", {})
        if thinking.get("budget_tokens", 0) < limit:
            return {"max_tokens": limit}
        if limit <= _LEAST_THINKING:
            raise ModelError(f"{self._label}: `reasoning_effort` needs a `max_tokens` above {_LEAST_THINKING}.")
        budget = max(_LEAST_THINKING, limit // 2)
        self._warn("the thinking budget", f"lowered to {budget} tokens: it must be less than max_tokens")
        return {"max_tokens": limit, "thinking": thinking | {"budget_tokens": budget}}

    def _warn(self, setting: str, change: str) -> None:
        if setting not in self._warned:
            self._warned.add(setting)
            log.warning("%s: %s was %s", self._label, setting, change)


class _Transport:
    """DSPy's own time-out starts again at each byte, and it reads a body of any size."""

    def __init__(self, url: str | None, timeout: float, concurrency: int) -> None:
        from dspy._vendor.lm15.transports import StdlibTransport

        self._timeout = timeout
        self.pool = StdlibTransport(
            connect_timeout=min(timeout, _CONNECT_SECONDS),
            read_timeout=timeout,
            write_timeout=timeout,
            max_connections=4 * concurrency,  # an abandoned attempt may still hold one
            trust_env=not _LOOPBACK.fullmatch(urlsplit(url or "").hostname or ""),  # no proxy for this machine
        )

    def stream(self, request: Any) -> Any:
        from dspy._vendor.lm15 import transports
        from dspy.lm15 import TransportError

        deadline = time.monotonic() + self._timeout
        headers = [(name, value) for name, value in request.headers if _NO_KEY not in value]
        try:
            response = self.pool.stream(replace(request, headers=headers))
        except (transports.ConnectError, transports.ConnectTimeout) as error:
            raise TransportError(f"cannot reach {urlsplit(request.url).netloc} ({error})") from None
        except transports.ReadTimeout:
            raise self._late() from None
        chunks = self._bounded(response, deadline)
        return transports.TransportResponse(
            status=response.status,
            reason=response.reason,
            headers=response.headers,
            http_version=response.http_version,
            chunks=_as_error(chunks) if response.status >= 400 else chunks,
            release=lambda _: response.close(),
        )

    def _bounded(self, response: Any, deadline: float) -> Iterator[bytes]:
        from dspy.lm15 import InvalidRequestError

        size, late = 0, False
        for chunk in response:
            if late:  # not at once, so that a whole reply that is a moment late is kept
                raise self._late()
            size, late = size + len(chunk), time.monotonic() > deadline
            if size > _BODY_LIMIT:
                raise InvalidRequestError(f"the reply is larger than the limit of {_BODY_LIMIT >> 20} MB")
            yield chunk

    def _late(self) -> Exception:
        from dspy.lm15 import TimeoutError

        return TimeoutError(f"no reply in {self._timeout:g} seconds")


def _as_error(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """DSPy finds the cause only under `error`, and servers built on FastAPI put it elsewhere."""
    body = b"".join(chunks)
    wrapped = json.dumps({"error": {"message": body[:2000].decode(errors="replace")}}).encode()
    yield body if body.lstrip().startswith(b"{") and re.search(rb'"error"\s*:\s*{', body) else wrapped
