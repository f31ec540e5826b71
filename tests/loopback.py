"""An OpenAI-compatible server on loopback, whose answers and faults a test decides."""

import json
import socket
import socketserver
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Raw:
    """A response as given: `body` is text, bytes or JSON data. `fault` is "drop", "hang" or "drip"."""

    status: int = 200
    body: Any = ""
    headers: dict = field(default_factory=dict)
    fault: str | None = None


DROP, HANG, DRIP = Raw(fault="drop"), Raw(fault="hang"), Raw(fault="drip")


def completion(text, finish_reason="stop", usage=(10, 5), **message):
    """A chat completion. `usage` is the tokens in and out, or None for a server that reports none."""
    choice = {"index": 0, "message": {"role": "assistant", "content": text, **message}, "finish_reason": finish_reason}
    body = {"id": "chatcmpl-1", "object": "chat.completion", "model": "test", "choices": [choice]}
    if usage:
        body["usage"] = {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": sum(usage)}
    return Raw(body=body)


def error(status, message, code=None, headers=None):
    return Raw(status, {"error": {"message": message, "type": code, "code": code}}, headers or {})


class Server:
    """`with Server(answer) as server`, where `answer(body)` returns text or a Raw and runs in many threads at once."""

    def __init__(self, answer):
        self.answer = answer
        self.requests, self.headers, self.paths = [], [], []
        """Each request's body, its headers with lower-case names, and its path, in order of arrival."""
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._clients, self._errors = set(), []

    def __enter__(self):
        self._listener = _Listener(("127.0.0.1", 0), self._serve)
        self.url = f"http://127.0.0.1:{self._listener.server_address[1]}/v1"
        threading.Thread(target=self._listener.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._listener.shutdown()
        self._listener.server_close()
        for client in list(self._clients):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)
        if self._errors:
            raise self._errors[0]

    def _serve(self, client, *_):
        self._clients.add(client)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError), client.makefile("rb") as stream:
            while (body := self._receive(stream)) is not None and self._respond(client, self._decide(body)):
                pass
        self._clients.discard(client)

    def _receive(self, stream):
        start, headers = stream.readline(), {}
        while line := stream.readline().strip():
            name, _, value = line.decode().partition(":")
            headers[name.lower()] = value.strip()
        try:
            body = json.loads(stream.read(int(headers.get("content-length", 0))))
        except ValueError:
            return None  # the client has gone
        with self._lock:
            self.requests.append(body)
            self.headers.append(headers)
            self.paths.append(start.split()[1].decode())
        return body

    def _decide(self, body):
        try:
            answer = self.answer(body)
        except Exception as failure:
            self._errors.append(failure)
            return error(401, f"the test's answer function raised {failure!r}")
        return answer if isinstance(answer, Raw) else completion(answer)

    def _respond(self, client, raw):
        """Whether the connection stays open."""
        if raw.fault == "hang":
            self._closed.wait()
        if raw.fault == "drip":
            client.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 1000000\r\n\r\n")
            while not self._closed.wait(0.05):
                client.sendall(b" ")
        if raw.fault:
            return False
        body = raw.body if isinstance(raw.body, str | bytes) else json.dumps(raw.body)
        body = body.encode() if isinstance(body, str) else body
        headers = {"Content-Type": "application/json", "Content-Length": len(body), **raw.headers}
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        client.sendall(f"HTTP/1.1 {raw.status} Status\r\n{head}\r\n".encode() + body)
        return True


class _Listener(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024
