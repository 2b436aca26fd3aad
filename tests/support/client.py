"""A client of the coordinator's socket that shares no code with the product."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, Self

import zmq

Message = dict[str, Any]


class Client:
    """One connection: a DEALER, or with `kind=zmq.REQ` a REQ. A wait past `timeout` seconds raises."""

    def __init__(self, endpoint: str, kind: int = zmq.DEALER, timeout: float = 120) -> None:
        self.timeout = timeout
        self.socket: zmq.Socket[bytes] = zmq.Context.instance().socket(kind)
        self.socket.setsockopt(zmq.LINGER, 0)
        self.socket.setsockopt(zmq.SNDTIMEO, int(timeout * 1000))
        self.socket.connect(endpoint)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.socket.close()

    def send(self, message: Message | bytes) -> None:
        """Bytes go out as they are, so that a test can send what is not JSON."""
        self.socket.send(message if isinstance(message, bytes) else json.dumps(message).encode())

    def has_reply(self, seconds: float) -> bool:
        return bool(self.socket.poll(int(seconds * 1000)))

    def receive(self) -> Message:
        if not self.has_reply(self.timeout):
            raise TimeoutError(f"no reply within {self.timeout} s")
        return json.loads(self.socket.recv_multipart()[-1])

    def ask(self, message: Message | bytes) -> Message:
        """The next reply, of whatever type."""
        self.send(message)
        return self.receive()

    def status(self) -> Message:
        return self.ask({"type": "status"})

    def tokenize(self, prompt: str) -> list[int]:
        return self.ask({"type": "tokenize", "prompt": prompt})["token_ids"]

    def generate(self, **fields: Any) -> Message:
        """The `done` reply to one unstreamed request. Any other reply raises."""
        return _expect_done(self.ask(fields))

    def stream(self, **fields: Any) -> tuple[list[Message], Message]:
        """The deltas of one streamed request, and its `done` or `error`."""
        deltas = []
        reply = self.ask({**fields, "stream": True})
        while reply["type"] == "delta":
            deltas.append(reply)
            reply = self.receive()
        return deltas, reply

    def final_replies(self, ids: Iterable[str]) -> dict[str, Message]:
        """The `done` or `error` of each of these requests in flight. Deltas are dropped."""
        waiting = set(ids)
        replies = {}
        while waiting:
            reply = self.receive()
            if reply["type"] != "delta":
                waiting.remove(reply["id"])
                replies[reply["id"]] = reply
        return replies

    def ask_all(self, requests: Sequence[Message]) -> list[Message]:
        """Sends all the requests at once, and returns their final replies in the same order."""
        ids = [str(index) for index in range(len(requests))]
        for request_id, request in zip(ids, requests, strict=True):
            self.send({**request, "id": request_id})
        replies = self.final_replies(ids)
        return [replies[request_id] for request_id in ids]

    def generate_all(self, requests: Sequence[Message]) -> list[Message]:
        return [_expect_done(reply) for reply in self.ask_all(requests)]


def _expect_done(reply: Message) -> Message:
    if reply["type"] != "done":
        raise RuntimeError(f"expected a done reply, got {reply}")
    return reply
